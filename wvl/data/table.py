"""Reading a post table as people save it: every cell as text, under our column names."""

import csv
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from wvl.errors import InputError
from wvl.labels import LABELS
from wvl.post import CHANNELS, Post

CONTENT = ["image", "video", *CHANNELS]
KNOWN = ["id", *CONTENT, "label", "split", "group", "source", "image_caption", "video_caption"]
_COLUMN_NAMES = {name: name for name in KNOWN} | {"teks": "text", "gambar": "image"}
_LABEL_NAMES = {label.replace("-", ""): label for label in LABELS} | {
    "toksik": "toxic",
    "netral": "neutral",
    "nontoksik": "non-toxic",
    "tidaktoksik": "non-toxic",
    "nottoxic": "non-toxic",
}
HEADER_SEARCH_ROWS = 30


def read_table(
    path: Path,
    text_column: str | None = None,
    encoding: str = "utf-8-sig",
    label_map: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Media paths come back absolute and `id` is filled. A label not ours stays as typed."""
    names = _COLUMN_NAMES
    if text_column:
        names = {k: v for k, v in names.items() if v != "text"} | {_key(text_column): "text"}
    try:
        rows = _cells(path, encoding, names)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding.removesuffix('-sig').upper()} text. Save it as CSV "
            "UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except (OSError, ValueError, LookupError, BadZipFile, csv.Error) as error:
        raise InputError(f"{path} could not be read as a table: {error}") from error
    table = _under_header(path, rows, names, text_column)
    for column in set(table) - set(CHANNELS):
        table[column] = table[column].str.strip()
    for column in {"image", "video"} & set(table):
        folder = path.absolute().parent
        table[column] = [str(folder / f.replace("\\", "/")) if f else "" for f in table[column]]
    if "label" in table:
        own = {key.strip().lower(): value for key, value in (label_map or {}).items()}
        table["label"] = table.label.map(lambda text: parse_label(own.get(text.lower()) or text))
    numbers = pd.Series([str(row + 1) for row in table.index], dtype=str)
    table["id"] = table.id.where(table.id != "", numbers) if "id" in table else numbers
    return table


def to_posts(table: pd.DataFrame) -> list[Post]:
    """An empty cell is no value, so the words are read from the file."""
    records = table[[column for column in CONTENT if column in table]].to_dict("records")
    return [Post(**{str(k): v for k, v in record.items() if v.strip()}) for record in records]


def parse_label(text: str) -> str:
    """`Non toxic` as `non-toxic`, `neutral | TOXIC` as `toxic|neutral`."""
    parts = {_LABEL_NAMES.get(re.sub(r"[\W_]", "", part.lower())) for part in text.split("|")}
    return text if None in parts else "|".join(label for label in LABELS if label in parts)


def check_labels(table: pd.DataFrame, name: str) -> None:
    """Refuse a table whose labels cannot be scored. An empty label is allowed."""
    if "label" not in table or not (table.label != "").any():
        raise InputError(f"{name} has no labels: it needs a column named label.")
    if foreign := [
        text for text in table.label.unique() if text and not set(text.split("|")) <= set(LABELS)
    ]:
        first = table.id[table.label == foreign[0]].iloc[0]
        raise InputError(
            f"{name}: the label {foreign[0]!r} (id {first}) is not toxic, neutral or non-toxic. "
            f"Say what each of your labels means, as in --label '{foreign[0]}=toxic'."
        )


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _is_header(cells: list[str], names: Mapping[str, str]) -> bool:
    return any(names.get(_key(cell)) in CONTENT for cell in cells)


def _cells(path: Path, encoding: str, names: Mapping[str, str]) -> list[list[str]]:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False)
        grids: list[list[list[str]]] = [s.fillna("").to_numpy().tolist() for s in sheets.values()]
        posts = (g for g in grids if any(_is_header(row, names) for row in g[:HEADER_SEARCH_ROWS]))
        return next(posts, grids[0])
    if suffix == ".parquet":
        frame = pd.read_parquet(path, dtype_backend="pyarrow").astype(object)
    elif suffix in (".jsonl", ".ndjson"):
        lines = path.read_text(encoding).split("\n")
        frame = pd.DataFrame([json.loads(line) for line in lines if line.strip()], dtype=object)
    else:
        text = path.read_bytes().decode(encoding)
        # The separator is the one in the line that names our columns. A lone column has none.
        lines = text.splitlines()[:HEADER_SEARCH_ROWS] or [""]
        header = next((x for x in lines if _is_header(re.split(r'[,;\t|"]', x), names)), lines[0])
        csv.field_size_limit(2**31 - 1)  # an overlong post is refused later, in its own row
        separator = max("\x1f,;\t|", key=header.count)
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            return list(reader)
        except csv.Error as error:
            raise csv.Error(f"line {reader.line_num} has a stray or unclosed quote") from error
    return [list(map(str, frame.columns)), *frame.fillna("").map(str).to_numpy().tolist()]


def _under_header(
    path: Path, rows: list[list[str]], names: Mapping[str, str], text_column: str | None
) -> pd.DataFrame:
    top = rows[:HEADER_SEARCH_ROWS]
    at = next((number for number, row in enumerate(top) if _is_header(row, names)), None)
    if at is None or (text_column and _key(text_column) not in map(_key, rows[at])):
        found = ", ".join(cell[:30] for cell in max(top, key=len, default=[]) if cell) or "nothing"
        raise InputError(
            f"{path.name} has no column named {text_column or 'text, image or video'} (found: "
            f"{found}). Name the column that holds the posts with --text-column."
        )
    header = [names.get(_key(cell), cell.strip()) for cell in rows[at]]
    if text_column:  # a column that is really called "text" is then one more slice
        header = [
            f"input_{h}" if h == "text" and _key(c) != _key(text_column) else h
            for h, c in zip(header, rows[at], strict=True)
        ]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path.name} has two columns that both mean {twice[0]}. Rename one.")
    body = []
    for number, row in enumerate(rows[at + 1 :], at + 2):
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path.name}: row {number} has {len(row)} cells but the header has {len(header)}. "
                "Put quotes around text that contains the separator."
            )
        if any(cell.strip() for cell in row) and row != rows[at]:
            body.append((row + [""] * len(header))[: len(header)])
    if not body:
        raise InputError(f"{path.name} has a header but no posts.")
    table = pd.DataFrame(body, columns=header, dtype=str)
    return table.loc[:, table.columns != ""].copy()
