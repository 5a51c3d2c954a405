"""The one way to open a table: a file, a folder, a Hub data set's id or a DataFrame."""

from pathlib import Path

import pandas as pd

from wvl.files import atomic_write, fingerprint
from wvl.paths import home
from wvl.tables.hub_datasets import locate
from wvl.tables.options import TableOptions
from wvl.tables.table import UTF8, Table


def open_table(
    source: str | Path | pd.DataFrame,
    options: TableOptions | None = None,
    inside: Path | None = None,
) -> Table:
    """Goes through the table once, so that a fault in it is found before any model loads.

    For an upload, `inside` is the folder outside of which no file is read.
    """
    options = options or TableOptions()
    title = ""
    if isinstance(source, pd.DataFrame):
        lines = source.to_json(orient="records", lines=True)
        path, title = home() / "frames" / f"{fingerprint([lines])}.jsonl", "DataFrame"
        with atomic_write(path) as part:
            part.write_text(lines, "utf-8")
    else:
        path = locate(str(source))
    encoding = options.encoding or UTF8
    table = Table(
        path,
        options.text_column,
        encoding,
        options.labels,
        options.label_column,
        inside,
        options,
        title,
    )
    len(table)
    return table
