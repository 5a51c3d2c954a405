"""The one way to open a table: a file, a folder, a Hub data set's id or a DataFrame."""

import os
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.paths import home
from wvl.tables.cells import Unreadable, filled
from wvl.tables.grid import open_grid, reading
from wvl.tables.hub_datasets import locate
from wvl.tables.options import TableOptions
from wvl.tables.table import Table


def open_table(
    source: str | Path | pd.DataFrame,
    options: TableOptions | None = None,
    inside: Path | None = None,
    any_label: bool = False,
) -> Table:
    """Goes through the table once, so that a fault in it is found before any model loads.

    For an upload, `inside` is the folder outside of which no file is read. With `any_label`,
    labels that are not ours are passed through.
    """
    options = options or TableOptions()
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"A table is a path, a Hub data set's id or a DataFrame, not {type(source).__name__}."
        )
    if not isinstance(source, pd.DataFrame):
        source = Path(source) if inside else locate(os.fspath(source), options)
    table = Table(source, options, inside, any_label)
    len(table)
    return table


def read_cells(path: Path, options: TableOptions | None = None) -> pd.DataFrame:
    """Any table file under its own column names, with every cell as text. It needs no posts."""
    options = options or TableOptions()
    with reading(path.name, options):
        sheet = open_grid(path, options, home() / "media").sheets[0]
        names = [name.strip() for name in sheet.header.names]
        rows = []
        for number, row in enumerate(sheet.rows(), sheet.header.rows + 1):
            if isinstance(row, Unreadable):
                raise InputError(f"{path.name}: {row.reason}")
            if filled(row[len(names) :]):
                raise InputError(f"{path.name}: row {number} has more cells than the header.")
            if filled(row):
                rows.append((row + [""] * len(names))[: len(names)])
    table = pd.DataFrame(rows, columns=names, dtype=str)
    return table.loc[:, table.columns != ""]
