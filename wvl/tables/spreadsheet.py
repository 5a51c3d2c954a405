"""Writing tables that a spreadsheet opens as text.

In CSV, a cell that would run as a formula gets a leading `'`. In a workbook it is typed as text.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from wvl.errors import InputError
from wvl.files import atomic_write

Write = Callable[[pd.DataFrame], object]
DIGITS = 6
WORKBOOK_ROWS = 1_048_575  # under the header
WORKBOOK_CELL_CHARACTERS = 32_767
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".zip")
_FIRST_SIGNS = tuple("'=+-@\t\r")  # of a cell that is risky or guarded
_RISKY = r"^(?![+-]?[\d.]+(?:e[+-]?\d+)?$)(?='*[=+\-@\t\r])"
_GUARDED = r"^'(?='*[=+\-@\t\r])"
# What XML cannot hold, and what would be taken for the escape `_x0001_` that stands for it.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def to_csv(
    table: pd.DataFrame, digits: int = DIGITS, header: bool = True, separator: str = ","
) -> str:
    guarded = _replaced(table, _RISKY, "'").round(digits)
    guarded.columns = pd.Index(table.columns.astype(str).str.replace(_RISKY, "'", regex=True))
    return str(guarded.to_csv(index=False, header=header, sep=separator, lineterminator="\r\n"))


def _replaced(table: pd.DataFrame, pattern: str, new: str) -> pd.DataFrame:
    """The pattern is slow, so it is tried only on the few cells that begin with such a sign."""
    table = table.copy(deep=False)
    for at, (_, column) in enumerate(table.items()):
        if pd.api.types.is_numeric_dtype(column):
            continue
        chosen = column.astype(str).str.startswith(_FIRST_SIGNS).to_numpy(bool)
        if chosen.any():
            cells = column.copy()
            cells[chosen] = column[chosen].replace(pattern, new, regex=True).array
            table.isetitem(at, cells)
    return table


@contextmanager
def csv_writer(path: Path, digits: int = DIGITS) -> Iterator[Write]:
    """Takes a table in pieces. The file appears whole or not at all."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with atomic_write(path) as part, part.open("wb") as file:

        def write(rows: pd.DataFrame) -> None:
            is_first = file.tell() == 0
            file.write(to_csv(rows, digits, is_first, separator).encode())

        yield write


def write_csv(path: Path, table: pd.DataFrame, digits: int = DIGITS) -> None:
    with csv_writer(path, digits) as write:
        write(table)


def check_format(path: Path, rows: int) -> None:
    """Refuse a name that promises what `table_writer` cannot write."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path.name} cannot be written. Name a .csv, .tsv or .xlsx file.")
    if path.suffix.lower() == ".xlsx" and rows > WORKBOOK_ROWS:
        raise InputError(f"A workbook holds at most {WORKBOOK_ROWS:,} rows. Name a .csv file.")


def table_writer(path: Path) -> AbstractContextManager[Write]:
    """As `csv_writer`, in the format that the file's name gives."""
    return _workbook_writer(path) if path.suffix.lower() == ".xlsx" else csv_writer(path)


@contextmanager
def _workbook_writer(path: Path) -> Iterator[Write]:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("posts")
    has_header = False

    def write(rows: pd.DataFrame) -> None:
        nonlocal has_header
        if not has_header:
            sheet.append([_cell(sheet, str(name)) for name in rows.columns])
            has_header = True
        for row in rows.round(DIGITS).itertuples(index=False, name=None):
            sheet.append([_cell(sheet, value) for value in row])

    try:
        yield write
    finally:
        sheet.close()
    with atomic_write(path) as part:
        book.save(part)


def _cell(sheet: Any, value: Any) -> Any:
    if pd.isna(value) or value == "":
        return None
    if not isinstance(value, str):
        return value
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(escaped) > WORKBOOK_CELL_CHARACTERS:
        raise InputError(
            f"A workbook's cell holds at most {WORKBOOK_CELL_CHARACTERS:,} characters, and one "
            f"here has {len(escaped):,}. Name a .csv file."
        )
    cell = WriteOnlyCell(sheet, escaped)
    cell.data_type = "s"  # or `=1+1` would be a formula
    return cell


def unguarded(cell: str) -> str:
    return re.sub(_GUARDED, "", cell) if cell.startswith("'") else cell


def read_csv(path: Path) -> pd.DataFrame:
    """What `write_csv` was given, every cell as text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    table.columns = table.columns.map(unguarded)
    return _replaced(table, _GUARDED, "")
