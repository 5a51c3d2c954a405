"""A file, a folder of media or a DataFrame as sheets: a header, and rows whose cells are text."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import chardet
import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape
from pyarrow.parquet import ParquetFile

from wvl.errors import InputError, OptionError
from wvl.tables import json_records
from wvl.tables.cells import Row, Unreadable, cell_text, filled
from wvl.tables.folders import media_rows
from wvl.tables.header import TOP_ROWS, Header, find_header
from wvl.tables.names import name_key, role_of
from wvl.tables.options import TableOptions
from wvl.tables.separated import ONE_COLUMN, SEPARATORS, Dialect

_JSON = (".json", ".jsonl", ".ndjson")
_UNREAD = (".xls", ".ods", ".numbers", ".zip", ".docx", ".pdf")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".parquet")
MAYBE_TABLE_SUFFIXES = (".json", ".txt")  # which are as often settings or a read-me
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
DETECTION_BYTES = 32 * 10**6
SAMPLE_LINES = 2000
PARQUET_BATCH = 256
_FENCE = re.compile(r"```(csv|tsv|jsonl?|te?xt)?\s*")  # around a table copied from a chat
_FAULTS = (OSError, ValueError, LookupError, SyntaxError, EOFError, BadZipFile, zlib.error)


@dataclass(frozen=True)
class Sheet:
    header: Header
    all_rows: Callable[[], Iterable[Row]]  # from the top, anew at each call
    name: str = ""

    def rows(self) -> Iterator[Row]:
        """Those under the header."""
        return islice(self.all_rows(), self.header.rows, None)


@dataclass(frozen=True)
class Grid:
    sheets: list[Sheet]  # all with the same columns, in any order
    notes: list[str] = field(default_factory=list)


@contextmanager
def reading(name: str, options: TableOptions) -> Iterator[None]:
    """Turns what a file's reader raises into a message."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise OptionError(
            f"{name} is not {options.encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Save it as "
            f"CSV UTF-8, or name its encoding with {options.name('encoding')}."
        ) from error
    except _FAULTS as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{name} could not be read as a table: {reason}.") from error


def format_of(path: Path) -> str:
    """Its suffix, under any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_grid(source: Path | pd.DataFrame, options: TableOptions, embedded: Path) -> Grid:
    """Media that the cells themselves hold is saved in the folder `embedded`."""
    as_text = partial(cell_text, embedded=embedded)
    if isinstance(source, pd.DataFrame):
        return _frame(source, as_text)
    if source.is_dir():
        return _folder(source)
    if source.stat().st_size == 0:
        raise InputError(f"{source.name} is empty.")
    suffix = format_of(source)
    is_packed_twice = suffix in (".xlsx", ".xlsm", ".parquet") and source.suffix.lower() == ".gz"
    if suffix in _UNREAD or is_packed_twice:
        raise ValueError("save it as CSV, xlsx, JSON or Parquet, or unpack it")
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(source, options, as_text)
    if suffix == ".parquet":
        return _parquet(source, as_text)
    encoding = options.encoding or _encoding_of(source)
    lines = partial(_lines, source, encoding)
    if suffix in _JSON:
        opens_array = next(lines(), "").lstrip().startswith("[")
        sheet = _json(lines, options, as_text, may_be_document=suffix == ".json" or opens_array)
    else:
        sheet = _separated(lines, options, may_be_plain=suffix not in (".csv", ".tsv"))
    is_guess = not options.encoding and not encoding.lower().startswith("utf")
    return Grid([sheet], [f"The file was read as {encoding} text."] if is_guess else [])


def _folder(folder: Path) -> Grid:
    names, rows = media_rows(folder)
    tables = [
        path.name for path in sorted(folder.glob("[!.]*")) if format_of(path) in TABLE_SUFFIXES
    ]
    notes = [f"Only the folder's media is read. To read {name}, name that file." for name in tables]
    return Grid([Sheet(Header(names, 0), lambda: rows)], notes[:1])


def _opener(path: Path) -> Callable[..., Any]:
    return gzip.open if path.suffix.lower() == ".gz" else open


def _encoding_of(path: Path) -> str:
    with _opener(path)(path, "rb") as file:
        start = file.read(DETECTION_BYTES)
    found = chardet.detect(start, max_bytes=DETECTION_BYTES, include_encodings=ENCODINGS)
    name = found["encoding"]
    return "utf-8" if name is None or name == "ascii" else name


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with _opener(path)(path, "rt", encoding=encoding, newline="") as file:
        for line in file:  # files that were joined have a byte order mark at each seam
            if not _FENCE.fullmatch(line):
                yield line.removeprefix("\ufeff") or "\n"


def _separated(
    lines: Callable[[], Iterator[str]], options: TableOptions, may_be_plain: bool
) -> Sheet:
    """The separator is the one that gives the best header."""
    sample = list(islice(lines(), SAMPLE_LINES))
    readings = []
    for separator in SEPARATORS:
        dialect = Dialect(separator, sample)
        top = list(islice(dialect.rows(sample), TOP_ROWS))
        header = find_header(top, options)
        regularity = _regularity(top, header)
        if not may_be_plain or _is_table(header, regularity, dialect, options):
            width = len(header.names)
            is_regular = width > 1 and regularity > 0.5
            rank = (header.known, is_regular, width if header.known or is_regular else 0)
            readings.append((rank, header, replace(dialect, width=width)))
    if not readings:
        return Sheet(Header(["text"], 0), lambda: ([line.rstrip("\r\n")] for line in lines()))
    _, header, dialect = max(readings, key=lambda reading: reading[0])
    if dialect.width == 1:
        dialect = replace(dialect, separator=ONE_COLUMN)
    return Sheet(header, lambda: dialect.rows(lines()))


def _regularity(top: list[list[str]], header: Header) -> float:
    """The share of rows that are as wide as the header."""
    widths = Counter(len(row) for row in top[header.rows :] if filled(row))
    return widths[len(header.names)] / widths.total() if widths else 1.0


def _is_table(header: Header, regularity: float, dialect: Dialect, options: TableOptions) -> bool:
    """Of a text file, which may also hold one post to a line, with no header."""
    if len(header.names) == 1:
        return header.rows == 1 and role_of(header.names[0], options) == "text"
    return regularity > 0.5 and (header.known > 0 or dialect.separator == "\t")


def _workbook(path: Path, options: TableOptions, as_text: Callable[[Any], str]) -> Grid:
    def rows(name: str) -> Iterator[list[str]]:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            book[name].reset_dimensions()  # many programs state them wrongly
            for row in book[name].values:
                yield [as_text(unescape(v) if isinstance(v, str) else v) for v in row]

    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        names = [sheet.title for sheet in book.worksheets]
    sheets = []
    for name in names:
        header = find_header(list(islice(rows(name), TOP_ROWS)), options)
        sheets.append(Sheet(header, partial(rows, name), name))
    sheets = [sheet for sheet in sheets if sheet.header.names] or sheets[:1]
    # A sheet that explains the columns names one of them in a row, and the table names more.
    main = max(sheets, key=lambda sheet: min(sheet.header.known, 2))
    read = [sheet for sheet in sheets if _keys(sheet) == _keys(main)]
    notes = []
    if len(read) > 1:
        notes.append(f"Sheets read: {', '.join(sheet.name for sheet in read)}.")
    if others := [sheet.name for sheet in sheets if sheet not in read]:
        notes.append(f"Sheets not read, as their columns differ: {', '.join(others)}.")
    return Grid(read, notes)


def _keys(sheet: Sheet) -> list[str]:
    return sorted(name_key(name) for name in sheet.header.names if name.strip())


def _parquet(path: Path, as_text: Callable[[Any], str]) -> Grid:
    with ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]

    def rows() -> Iterator[Row]:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(PARQUET_BATCH, columns=names):
                for record in batch.to_pylist():
                    yield [as_text(record[name]) for name in names]

    return Grid([Sheet(Header(names, 0), rows)])


def _json(
    lines: Callable[[], Iterator[str]],
    options: TableOptions,
    as_text: Callable[[Any], str],
    may_be_document: bool,
) -> Sheet:
    whole = json_records.of_document("".join(lines()), options) if may_be_document else None

    def records() -> Iterable[json_records.Item]:
        return json_records.of_lines(lines()) if whole is None else whole

    keys = (key for record in records() if isinstance(record, dict) for key in record)
    names = list(dict.fromkeys(keys))

    def rows() -> Iterator[Row]:
        for record in records():
            if isinstance(record, Unreadable):
                yield record
            else:
                yield [as_text(record.get(name)) for name in names]

    return Sheet(Header(names, 0), rows)


def _frame(frame: pd.DataFrame, as_text: Callable[[Any], str]) -> Grid:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    rows = [list(map(as_text, row)) for row in frame.itertuples(index=False, name=None)]
    return Grid([Sheet(Header(list(map(str, frame.columns)), 0), lambda: rows)])
