"""Reading a post table as people save it: every cell as text, under our column names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile

import pandas as pd

from wvl.errors import InputError
from wvl.files import file_digest, fingerprint
from wvl.labels import is_label, parse_label
from wvl.post import CHANNELS, Post
from wvl.predictions import free_name
from wvl.tables.grid import HEADER_SEARCH_ROWS, Unreadable, rows_of
from wvl.tables.importers import Importer, Record, importer_for
from wvl.tables.options import TableOptions

CONTENT = ["image", "video", *CHANNELS]
KNOWN = ["id", *CONTENT, "label", "split", "group", "source", "image_caption", "video_caption"]
_NAMES = {name: name for name in KNOWN} | {"teks": "text", "gambar": "image"}
UTF8 = "utf-8-sig"


@dataclass(frozen=True)
class Survey:
    rows: int
    labels: dict[str, str]  # each label, and the id of the first post that has it


@dataclass(frozen=True)
class Table:
    """A table file, or a folder of media. Going through it never holds it whole.

    Each row is a record with `id` filled, media paths absolute, and in `error` the reason if the
    row is bad. A label that is not ours stays as typed.
    """

    path: Path
    text_column: str | None = None
    encoding: str = UTF8
    label_map: Mapping[str, str] = field(default_factory=dict)
    label_column: str | None = None
    inside: Path | None = None  # for an upload: the folder outside of which no file is read
    options: TableOptions = field(default_factory=TableOptions)
    title: str = ""

    @property
    def name(self) -> str:
        return self.title or self.path.resolve().name

    @property
    def is_folder(self) -> bool:
        return self.path.is_dir()

    @property
    def notes(self) -> list[str]:
        """Sentences that say how the table was read."""
        chosen = {"text": self.text_column, "label": self.label_column}
        used = [f"{ours} = {theirs}" for ours, theirs in chosen.items() if theirs]
        return [f"Columns used: {', '.join(used)}."] if used else []

    @property
    def label_names(self) -> dict[str, list[str]]:
        """Each of our labels that the table has, and what the table calls it."""
        return {
            ours: [name for name, to in self.label_map.items() if parse_label(to) == ours] or [ours]
            for ours in self.survey.labels
        }

    def __iter__(self) -> Iterator[Record]:
        try:
            yield from self._records()
        except UnicodeError as error:
            raise InputError(
                f"{self.path.name} is not {self.encoding.removesuffix('-sig').upper()} text. Save "
                "it as CSV UTF-8, or name its encoding, as in --encoding cp1252 or "
                "--encoding utf-16."
            ) from error
        except InputError:
            raise
        except (OSError, ValueError, LookupError, SyntaxError, BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path.name} could not be read as a table: {reason}.") from error

    def __len__(self) -> int:
        return self.survey.rows

    @cached_property
    def survey(self) -> Survey:
        """One pass, so that a fault in the last row is found before the first is scored."""
        rows, labels = 0, dict[str, str]()
        for record in self:
            rows += 1
            if record.get("label") and len(labels) < 20:
                labels.setdefault(record["label"], record["id"])
        if not rows:
            raise InputError(f"{self.path.name} has a header but no posts.")
        return Survey(rows, labels)

    @cached_property
    def digest(self) -> str:
        """Of the file; for a folder, of its files' names."""
        return (
            fingerprint(row["id"] for row in self) if self.path.is_dir() else file_digest(self.path)
        )

    def read(self) -> pd.DataFrame:
        return pd.DataFrame(list(self), dtype=str)

    def check_labels(self, needed: bool = True) -> None:
        """Refuse a table whose labels cannot be scored. An empty label is allowed."""
        labels = self.survey.labels
        if needed and not labels:
            raise InputError(
                f"{self.path.name} has no labels. Name their column with --label-column. To browse "
                "posts that have none, run `wvl evaluate` with --unlabelled."
            )
        if foreign := [text for text in labels if not is_label(text)]:
            raise InputError(
                f"{self.path.name}: the label {foreign[0]!r} (id {labels[foreign[0]]}) is not "
                "toxic, neutral or non-toxic. Say what each of your labels means, as in "
                f"--label '{foreign[0]}=toxic'. Yours: {', '.join(text[:30] for text in foreign)}."
            )

    def _likeness(self, cells: list[str]) -> int:
        """A title such as "Teks" may stand above the header, which names more of our columns."""
        keys = set(map(_key, cells))
        if self.text_column:
            has_posts = _key(self.text_column) in keys
        else:
            has_posts = "comment_text" in keys or any(_NAMES.get(key) in CONTENT for key in keys)
        return has_posts * (1 + len(keys & _NAMES.keys()))

    def _records(self) -> Iterator[Record]:
        rows = rows_of(self.path, self.encoding, self._likeness)
        top = list(islice(rows, HEADER_SEARCH_ROWS))
        at, typed = self._find_header([[] if isinstance(r, Unreadable) else r for r in top])
        keys = [_key(cell) for cell in typed]
        importer = (not self.text_column and importer_for(self.path, keys)) or Importer({}, {})
        header = self._named(typed, importer.columns)
        theirs = {} if self.label_column else importer.labels
        meanings = theirs | {_label_key(key): value for key, value in self.label_map.items()}
        count = 0
        for number, row in enumerate(chain(top[at + 1 :], rows), at + 2):
            cells, error = ([], row.reason) if isinstance(row, Unreadable) else (row, "")
            if any(cell.strip() for cell in cells[len(header) :]):
                cells, error = (
                    cells[: int(header[0] == "id")],
                    (
                        f"Row {number} has {len(cells)} cells but the header has {len(header)}. "
                        "Put quotes around text that contains the separator."
                    ),
                )
            if not error and (cells == typed or not any(cell.strip() for cell in cells)):
                continue
            count += 1
            record = importer.complete(
                {
                    name: cell if name in CHANNELS else cell.strip()
                    for name, cell in zip(header, cells + [""] * len(header), strict=False)
                    if name
                }
            )
            record["id"] = record.get("id") or str(count)
            if "label" in record:
                record["label"] = parse_label(
                    meanings.get(_label_key(record["label"]), record["label"])
                )
            for column in ("image", "video"):
                if record.get(column):
                    record[column], refusal = self._locate(record[column])
                    error = error or refusal
            yield record | {"error": error}

    def _find_header(self, top: list[list[str]]) -> tuple[int, list[str]]:
        found = [(at, row) for at, row in enumerate(top) if self._likeness(row)]
        if not found:
            names = ", ".join(cell[:30] for cell in max(top, key=len, default=[]) if cell)
            raise InputError(
                f"{self.path.name} has no column named "
                f"{self.text_column or 'text, image or video'} "
                f"(found: {names or 'nothing'}). Name the column that holds the posts with "
                "--text-column."
            )
        return max(found, key=lambda one: self._likeness(one[1]))

    def _named(self, typed: list[str], imported: dict[str, str]) -> list[str]:
        """A column whose name is needed for another is one more slice, `input_<name>`."""
        chosen = {
            "text": self.text_column,
            "label": self.label_column,
            "image": self.options.image_column,
            "video": self.options.video_column,
        }
        asked = {_key(theirs): ours for ours, theirs in chosen.items() if theirs}
        if self.label_column and _key(self.label_column) not in map(_key, typed):
            raise InputError(f"{self.path.name} has no column named {self.label_column}.")
        given = {key: ours for key, ours in imported.items() if ours not in asked.values()} | asked
        header = []
        for cell in typed:
            name = given.get(_key(cell)) or _NAMES.get(_key(cell), cell.strip())
            taken = name == "error" or (name in given.values() and _key(cell) not in given)
            header.append(free_name(name, typed) if taken else name)
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise InputError(
                f"{self.path.name} has two columns that both mean {twice[0]}. Rename one."
            )
        return header

    def _locate(self, cell: str) -> tuple[str, str]:
        """The file's path, or else the reason why it will not be read."""
        if re.match(r"\w\w+://", cell) or "\0" in cell:
            return "", f"{cell[:200]!r} is not a file. Download it, and give its path."
        folder = self.path if self.path.is_dir() else self.path.parent
        if self.options.media:
            folder = (self.inside or Path()) / self.options.media
        path = folder.absolute() / cell.replace("\\", "/")
        if self.inside and not (
            not PureWindowsPath(cell).anchor
            and len(cell) < 250
            and path.resolve().is_relative_to(self.inside.resolve())
            and path.is_file()
        ):
            return "", f"{cell[:200]} is not a file inside the uploaded zip."
        return str(path), ""


def read_table(path: Path) -> pd.DataFrame:
    return Table(path).read()


def to_post(record: Mapping[str, str]) -> Post:
    """An empty cell is no value, so the words are read from the file. A bad row has no post."""
    cells = {name: record[name] for name in CONTENT if record.get(name, "").strip()}
    return Post() if record.get("error") else Post(**cells)


def to_posts(table: pd.DataFrame) -> list[Post]:
    return [to_post(record) for record in records_of(table)]


def records_of(table: pd.DataFrame) -> list[Record]:
    return [dict(zip(map(str, table.columns), row, strict=True)) for row in table.to_numpy()]


def parse_label_map(pairs: list[str]) -> dict[str, str]:
    """From `YOURS=OURS`. With nothing after the sign, those posts count as unlabelled."""
    found = {}
    for yours, sign, ours in (pair.rpartition("=") for pair in pairs):
        if not (sign and yours.strip()) or (ours.strip() and not is_label(parse_label(ours))):
            raise InputError(
                f"--label takes YOURS=OURS, as in --label 1=toxic, not {yours + sign + ours!r}. "
                "Ours are toxic, neutral and non-toxic, or a set such as toxic|neutral."
            )
        found[yours] = ours.strip()
    return found


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _label_key(text: str) -> str:
    """`Not_Hate` as `not hate`, and a spreadsheet's `1.0` as `1`."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", re.sub(r"(?<=\w)[\s_-]+", " ", text.strip().lower()))
