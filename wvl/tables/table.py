"""Reading a post table as people save it: every cell as text, under our column names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from wvl.errors import InputError, OptionError
from wvl.files import file_digest, fingerprint
from wvl.labels import is_label
from wvl.paths import home
from wvl.post import CHANNELS, Post
from wvl.predictions import free_name
from wvl.tables.cells import Row, Unreadable, filled, modality_of
from wvl.tables.columns import MEDIA, SAMPLE_VALUES, Chooser, Column, Layout
from wvl.tables.grid import Grid, Sheet, open_grid, reading
from wvl.tables.importers import Importer, Record, importer_for
from wvl.tables.meanings import Meanings, Survey
from wvl.tables.media_files import EMBEDDED, MediaFolder, names_no_file
from wvl.tables.names import CONTENT, name_key
from wvl.tables.options import TableOptions

MAX_LABELS_SHOWN = 20


@dataclass(frozen=True)
class _Line:
    """One row of any sheet, with its cells in the order of the first sheet's header."""

    cells: list[str]
    default_id: str
    sheet: str
    error: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table file, a folder of media or a DataFrame. Going through a file never holds it whole.

    Each row is a record with `id` filled, media paths absolute, and in `error` the reason if the
    row is bad.
    """

    source: Path | pd.DataFrame
    options: TableOptions = field(default_factory=TableOptions)
    inside: Path | None = None  # for an upload: the folder outside of which no file is read
    any_label: bool = False  # a label that is not ours stays as typed, and does not cost its row

    def __iter__(self) -> Iterator[Record]:
        return (record for record, _ in self._records())

    def __len__(self) -> int:
        return self.survey.rows

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def name(self) -> str:
        if self.path is None:
            return "DataFrame"
        return self.path.resolve().name if self.is_folder else self.path.name

    @property
    def is_folder(self) -> bool:
        return self.path is not None and self.path.is_dir()

    @cached_property
    def survey(self) -> Survey:
        """One pass, so that a fault in the last row is found before the first is scored."""
        survey = Survey()
        for record, typed in self._records():
            survey.add(record["id"], typed, self._meanings.of(typed))
        return survey

    @cached_property
    def digest(self) -> str:
        """Of the file; for a folder, of its files' names; for a DataFrame, of its cells."""
        if self.path is None:
            return fingerprint(line.cells for line in self._lines())
        if self.is_folder:
            return fingerprint(record["id"] for record in self)
        return file_digest(self.path)

    @property
    def notes(self) -> list[str]:
        """Sentences that say how the table was read."""
        notes = [*self._layout.notes, *self.unread, *self._grid.notes]
        unknown = self.survey.unknown
        if unknown and not self.any_label and not self.survey.has_unknown_classes:
            notes.append(
                f"Rows that fail, as their label is not known: {unknown.total():,} "
                f"({self._unknown_labels})."
            )
        return notes

    @property
    def unread(self) -> list[str]:
        """Those of the notes that tell of a column of media that is not read."""
        return self._layout.unread

    @property
    def label_names(self) -> dict[str, list[str]]:
        """Each of our labels that the table has, and what the table calls it."""
        return self.survey.labels

    def read(self) -> pd.DataFrame:
        return pd.DataFrame(list(self), dtype=str)

    def check_labels(self, needed: bool = True) -> None:
        """Refuse a table whose labels cannot be scored. An empty or mistyped label is allowed."""
        survey, options = self.survey, self.options
        if survey.has_unknown_classes:
            label, post = next(iter(survey.first_ids.items()))
            form = "YOURS=OURS" if options.interface != "python" else "{YOURS: OURS}"
            raise OptionError(
                f"{self.name}: the label {label[:30]!r} (id {post}) is not toxic, neutral or "
                f"non-toxic. Say what each of your labels means with {options.name('labels')}, "
                f"as {form}, where OURS is one of those three. Yours: {self._unknown_labels}."
            )
        if needed and not survey.labels:
            candidates = ", ".join(self._layout.label_candidates)
            hint = f" (these have few values: {candidates})" if candidates else ""
            browse = " To browse posts that have none, run `wvl evaluate` with --unlabelled."
            raise OptionError(
                f"{self.name} has no labels. Name their column with "
                f"{options.name('label_column')}{hint}."
                + (browse if options.interface == "command" else "")
            )

    @property
    def _unknown_labels(self) -> str:
        commonest = self.survey.unknown.most_common(MAX_LABELS_SHOWN)
        return ", ".join(label[:30] for label, _ in commonest)

    @cached_property
    def _grid(self) -> Grid:
        embedded = self.inside / EMBEDDED if self.inside else home() / "media"
        with reading(self.name, self.options):
            return open_grid(self.source, self.options, embedded)

    @property
    def _header(self) -> list[str]:
        return [name.strip() for name in self._grid.sheets[0].header.names]

    @cached_property
    def _importer(self) -> Importer:
        if self.path is None or self.options.text_column:
            return Importer()
        return importer_for(self.path, [name_key(name) for name in self._header])

    @cached_property
    def _meanings(self) -> Meanings:
        published = {} if self.options.label_column else self._importer.labels
        return Meanings({**published, **self.options.labels})

    @cached_property
    def _layout(self) -> Layout:
        if next(self._lines(), None) is None:
            lack = "has a header but no posts" if self._header else "is empty"
            raise InputError(f"{self.name} {lack}.")
        chooser = Chooser(self.name, self._columns(), self.options, self._meanings, self._media())
        return chooser.choose(self._importer.columns)

    def _media(self) -> MediaFolder:
        if self.is_folder or not self.options.media:
            beside = self.path or Path()
            return MediaFolder(beside if beside.is_dir() else beside.parent, self.inside)
        name = str(self.options.media)
        if self.inside and self.path:
            folders = [self.path.parent / name, self.inside / name]
            folders = [
                one for one in folders if one.resolve().is_relative_to(self.inside.resolve())
            ]
        else:
            folders = [Path(name).expanduser(), (self.path or Path()).parent / name]
        for folder in folders:
            if folder.is_dir():
                return MediaFolder(folder, self.inside)
        raise OptionError(f"There is no folder {name}. Correct {self.options.name('media')}.")

    def _columns(self) -> list[Column]:
        """The named columns, with their first values. A sparse one takes the whole table."""
        samples: dict[int, dict[str, None]] = {
            at: {} for at, name in enumerate(self._header) if name
        }
        repeating, open_samples = set(), dict(samples)
        for line in self._lines():
            for at, sample in list(open_samples.items()):
                value = line.cells[at].strip()
                if value in sample:
                    repeating.add(at)
                elif value:
                    sample[value] = None
                if len(sample) == SAMPLE_VALUES:
                    del open_samples[at]
            if not open_samples:
                break
        header = self._header
        return [Column(at, header[at], list(samples[at]), at in repeating) for at in samples]

    def _lines(self) -> Iterator[_Line]:
        """A blank row is left out but counted, so that default ids line up with the sheet."""
        keys = [name_key(name) for name in self._header]
        for index, sheet in enumerate(self._grid.sheets):
            own_keys = [name_key(name) for name in sheet.header.names]
            order = range(len(keys)) if own_keys == keys else _positions(keys, own_keys)
            prefix = f"{sheet.name}:" if index else ""
            with reading(self.name, self.options):
                for number, row in enumerate(sheet.rows(), 1):
                    if self.path and _is_no_post(row, sheet):
                        continue
                    cells, error = _fitted(row, sheet, number)
                    ordered = [cells[at] if at >= 0 else "" for at in order]
                    yield _Line(ordered, f"{prefix}{number}", sheet.name, error)

    def _records(self) -> Iterator[tuple[Record, str]]:
        """Each with its label as the table has it."""
        layout = self._layout
        columns = sorted((layout.ours | layout.slices).items(), key=lambda pair: pair[1].at)
        sheet_column = "sheet"
        if sheet_column in layout.slices:
            sheet_column = free_name(sheet_column, list(layout.slices))
        for line in self._lines():
            record = {}
            for name, column in columns:
                cell = line.cells[column.at]
                record[name] = cell if name in CHANNELS else cell.strip()
            if len(self._grid.sheets) > 1:
                record[sheet_column] = line.sheet
            if "id" not in record:
                record["id"] = line.default_id
            elif not record["id"]:  # a bare number could be another row's id
                record["id"] = f"row {line.default_id}"
            record = self._importer.complete(record)
            typed = record.get("label", "")
            errors = [line.error, *self._locate_media(record), self._translate_label(record)]
            record["error"] = next(filter(None, errors), "")
            yield record, typed

    def _locate_media(self, record: Record) -> list[str]:
        """Turns names into paths, and returns the reasons why any will not be read."""
        ours, errors = self._layout.ours, []
        is_mixed = ours.get("image") is ours.get("video")  # one column names both kinds
        for modality in MEDIA:
            cell = record.get(modality)
            if cell is None:
                continue
            is_the_other_kind = is_mixed and (modality_of(cell) or "image") != modality
            if names_no_file(cell) or is_the_other_kind:
                record[modality] = ""
            else:
                record[modality], error = self._layout.folders[modality].locate(cell)
                errors.append(error)
        return errors

    def _translate_label(self, record: Record) -> str:
        """Turns the label into ours, or returns the reason why it cannot be."""
        if "label" not in record:
            return ""
        label = self._meanings.of(record["label"])
        if self.any_label or not label or is_label(label):
            record["label"] = label
            return ""
        record["label"] = ""
        return f"The label {label[:30]!r} is not toxic, neutral or non-toxic."


def _positions(keys: list[str], own_keys: list[str]) -> list[int]:
    return [own_keys.index(key) if key else -1 for key in keys]


def _is_no_post(row: Row, sheet: Sheet) -> bool:
    """A blank row, or the header again where files were joined."""
    if isinstance(row, Unreadable):
        return False
    return not filled(row) or (len(row) > 1 and row == sheet.header.names)


def _fitted(row: Row, sheet: Sheet, number: int) -> tuple[list[str], str]:
    """As many cells as the header has, and the reason if they could not be told."""
    names = sheet.header.names
    blank = [""] * len(names)
    if isinstance(row, Unreadable):
        return blank, row.reason
    if not filled(row[len(names) :]):
        return (row + blank)[: len(names)], ""
    if name_key(names[0]) == "id":  # the first cell is still in its place
        blank[0] = row[0]
    return blank, (
        f"Row {sheet.header.rows + number} has {len(row)} cells but the header has {len(names)}. "
        "Put quotes around text that contains the separator."
    )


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
