"""CSV that a spreadsheet opens as text: a cell that would run as a formula gets a leading `'`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from wvl.files import atomic_write

_RISKY = r"^(?![+-]?[\d.]+(?:e[+-]?\d+)?$)(?='*[=+\-@\t\r])"
_GUARDED = r"^'(?='*[=+\-@\t\r])"


def to_csv(table: pd.DataFrame, digits: int = 6, header: bool = True) -> str:
    guarded = table.replace(_RISKY, "'", regex=True)
    guarded.columns = pd.Index(table.columns.astype(str).str.replace(_RISKY, "'", regex=True))
    return str(guarded.round(digits).to_csv(index=False, header=header, lineterminator="\r\n"))


@contextmanager
def csv_writer(path: Path, digits: int = 6) -> Iterator[Callable[[pd.DataFrame], object]]:
    """Takes a table in pieces. The file appears whole or not at all."""
    with atomic_write(path) as part, part.open("wb") as file:
        yield lambda rows: file.write(to_csv(rows, digits, file.tell() == 0).encode())


def write_csv(path: Path, table: pd.DataFrame, digits: int = 6) -> None:
    with csv_writer(path, digits) as write:
        write(table)


def unguarded(cell: str) -> str:
    return re.sub(_GUARDED, "", cell) if cell[:1] == "'" else cell


def read_csv(path: Path) -> pd.DataFrame:
    """What `write_csv` was given, every cell as text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    table.columns = table.columns.map(unguarded)
    return table.replace(_GUARDED, "", regex=True)
