"""The rows of a table file or of a folder of media, one at a time, every cell as text."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl
from pyarrow.parquet import ParquetFile

from wvl.labels import is_label, parse_label
from wvl.media.image import is_picture
from wvl.tables.spreadsheet import unguarded

HEADER_SEARCH_ROWS = 30
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".parquet")
_PICTURES = "jpg jpeg jfif png apng webp gif avif avifs heic heif bmp tif tiff mpo"
_CLIPS = (
    "mp4 m4v mov webm mkv avi 3gp flv wmv mpg mpeg ts mts ogv mp3 m4a wav ogg opus flac aac amr"
)
Likeness = Callable[[list[str]], int]  # of a row to a header; 0 if it cannot be one


@dataclass(frozen=True)
class Unreadable:
    """Stands for a row that could not be parsed."""

    reason: str


def rows_of(path: Path, encoding: str, likeness: Likeness) -> Iterator[list[str] | Unreadable]:
    """The header is among the first rows. `likeness` picks the sheet and the separator."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return _files(path)
    if suffix in (".xls", ".ods", ".numbers", ".json", ".zip"):
        raise ValueError("save it as CSV, xlsx, JSON Lines or Parquet, or unpack it")
    if suffix == ".xlsx":
        return _sheet(path, likeness)
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in (".jsonl", ".ndjson"):
        return _json_lines(path, encoding)
    return _separated(path, encoding, likeness)


def visible_files(folder: Path) -> list[Path]:
    """Without what macOS and editors leave behind."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in files
        if not any(
            part.startswith((".", "__MACOSX", "~$")) for part in path.relative_to(folder).parts
        )
    )


def _text(value: Any) -> str:
    if value is None or value != value:  # NaN
        return ""
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value).encode(errors="replace").decode()


def _separated(path: Path, encoding: str, likeness: Likeness) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)  # an overlong post is refused later, in its own row
    with path.open(encoding=encoding, newline="") as file:
        top = list(islice(file, HEADER_SEARCH_ROWS))
        # The separator is the one in the line that names our columns. A lone column has none.
        header = max(top, key=lambda line: likeness(re.split(r'[,;\t|"]', line)), default="")
        separator = max("\x1f,;\t|", key=header.count)
        reader = csv.reader(
            chain(top, file), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            yield from (list(map(unguarded, row)) for row in reader)
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num} has a stray or unclosed quote") from error


def _sheet(path: Path, likeness: Likeness) -> Iterator[list[str]]:
    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # many programs state them wrongly
        return (list(map(_text, row)) for row in sheet.values)

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheets = book.worksheets
        found = (s for s in sheets if any(map(likeness, islice(rows(s), HEADER_SEARCH_ROWS))))
        yield from rows(next(found, sheets[0]))


def _parquet(path: Path) -> Iterator[list[str]]:
    with ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        yield names
        for batch in file.iter_batches(1024, columns=names):
            yield from (list(map(_text, row.values())) for row in batch.to_pylist())


def _json_lines(path: Path, encoding: str) -> Iterator[list[str] | Unreadable]:
    def objects() -> Iterator[dict[str, Any] | Unreadable]:
        with path.open(encoding=encoding) as file:
            for number, line in enumerate(file, 1):
                try:
                    yield {**json.loads(line)} if line.strip() else {}
                except (ValueError, TypeError):
                    yield Unreadable(f"Line {number} is not a JSON object.")

    names = list(dict.fromkeys(key for one in objects() if isinstance(one, dict) for key in one))
    yield names
    for one in objects():
        yield one if isinstance(one, Unreadable) else [_text(one.get(name)) for name in names]


def _files(folder: Path) -> Iterator[list[str]]:
    """One post a file. A top folder named `toxic`, `neutral` or `non-toxic` gives its label."""
    found = []
    for path in visible_files(folder):
        suffix, name = path.suffix.lower()[1:], path.relative_to(folder)
        pictured = is_picture(path)
        if pictured or suffix in f"{_PICTURES} {_CLIPS}".split():
            files = [name.as_posix(), ""] if pictured else ["", name.as_posix()]
            found.append([name.as_posix(), *files, name.parts[0] if name.parent.name else ""])
    if not found:
        raise ValueError("the folder holds no image or clip. If it holds a table, name that")
    labelled = any(is_label(parse_label(row[-1])) for row in found)
    yield ["id", "image", "video", "label" if labelled else "folder"]
    yield from found
