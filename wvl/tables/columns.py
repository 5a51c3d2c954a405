"""Deciding which of a table's columns hold the post, its id and its label.

The user's word comes first, then a known data set's layout, then our own names. A column with
another usual name is taken only where its values fit, and no other column's do.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import mean

from wvl.errors import InputError, OptionError
from wvl.labels import NEUTRAL, is_label
from wvl.predictions import free_name
from wvl.tables.cells import is_link, is_number, is_our_label, modality_of
from wvl.tables.meanings import Meanings
from wvl.tables.media_files import MediaFolder, names_no_file
from wvl.tables.names import CONTENT, EXACT, LAST_RESORT, USUAL, mentions_text, name_key
from wvl.tables.options import TableOptions

MEDIA = ("image", "video")
SAMPLE_VALUES = 200
PROSE_WORDS = 2  # the least mean length of the posts in a column whose name is no sure sign
MAX_CLASSES = 10
MAX_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Column:
    at: int
    name: str
    values: list[str]  # the first distinct ones
    repeats: bool  # whether one of those occurs twice

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def file_names(self) -> list[str]:
        return [value for value in self.values if not names_no_file(value)]

    @property
    def modalities(self) -> list[str]:
        """Those of the files that it names, if most of its values end as media files do."""
        found = [modality_of(name) for name in self.file_names]
        if 2 * found.count("") >= len(found):
            return []
        return [modality for modality in MEDIA if modality in found]

    @property
    def links_to_media(self) -> bool:
        paths = [
            value.partition("://")[2].partition("?")[0] for value in self.values if is_link(value)
        ]
        return any(map(modality_of, paths))

    @property
    def holds_words(self) -> bool:
        others = [v for v in self.values if is_number(v) or is_link(v) or is_our_label(v)]
        return 2 * len(others) < len(self.values) and not self.modalities

    @property
    def holds_prose(self) -> bool:
        if not self.holds_words:
            return False
        return mean(len(value.split()) for value in self.values) >= PROSE_WORDS


@dataclass
class Layout:
    """Where each column of a record comes from."""

    ours: dict[str, Column] = field(default_factory=dict)
    slices: dict[str, Column] = field(default_factory=dict)
    folders: dict[str, MediaFolder] = field(default_factory=dict)  # by modality
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # notes on media that is not read
    label_candidates: list[str] = field(default_factory=list)  # columns with few values


@dataclass
class Chooser:
    table: str  # its name, for messages
    columns: list[Column]
    options: TableOptions
    meanings: Meanings
    media: MediaFolder
    layout: Layout = field(default_factory=Layout)

    def choose(self, imported: dict[str, str]) -> Layout:
        """`imported` is a known data set's names for our columns."""
        self._take_asked()
        for column in self._free():
            if column.key in imported:
                self.layout.ours.setdefault(imported[column.key], column)
        self._take_exact()
        self._find_named_files()
        self._guess_media()
        self._guess_words()
        self._guess_id_and_label()
        if not self._has(*CONTENT):
            raise OptionError(
                f"{self.table} has no column named text, image or video (found: "
                f"{_listed(self.columns)}). Name the column that holds the posts with "
                f"{self.options.name('text_column')}."
            )
        self._name_slices()
        used = [f"{role} = {column.name}" for role, column in self._in_order()]
        self.layout.notes.insert(0, f"Columns used: {', '.join(used)}.")
        return self.layout

    def _in_order(self) -> list[tuple[str, Column]]:
        return sorted(self.layout.ours.items(), key=lambda pair: pair[1].at)

    def _has(self, *roles: str) -> bool:
        return any(role in self.layout.ours for role in roles)

    def _free(self) -> list[Column]:
        return [column for column in self.columns if column not in self.layout.ours.values()]

    def _take_asked(self) -> None:
        for role, name in self.options.columns.items():
            same = [column for column in self.columns if column.name == name]
            alike = [column for column in self.columns if column.key == name_key(name)]
            found = same or alike
            if not found:
                raise OptionError(
                    f"{self.table} has no column named {name} (found: {_listed(self.columns)}). "
                    f"Correct {self.options.name(f'{role}_column')}."
                )
            if len(found) > 1:
                raise InputError(f"{self.table} has two columns named {name}. Rename one.")
            self.layout.ours[role] = found[0]

    def _take_exact(self) -> None:
        settled = set(self.layout.ours)
        for column in self._free():
            role = EXACT.get(column.key)
            if role is None or role in settled:
                continue
            if role in self.layout.ours:
                raise InputError(f"{self.table} has two columns that both mean {role}. Rename one.")
            self.layout.ours[role] = column

    def _find_named_files(self) -> None:
        """A column called `video` may hold ids or links, and is then only a slice."""
        for modality in MEDIA:
            column = self.layout.ours.get(modality)
            if column is None:
                continue
            names = column.file_names
            folder = self.media.search(names, self.options) if names else self.media
            if folder is None and (modality in self.options.columns or self._expects(column)):
                raise self._no_files(column)
            is_all_there_is = not any(other.holds_words for other in self._word_columns())
            if folder or column.modalities or is_all_there_is:
                self._use_folder(modality, column, folder or self.media)
            else:
                del self.layout.ours[modality]
                self.layout.unread.append(
                    f"The column {column.name} names no file, so it is only a slice."
                )

    def _word_columns(self) -> list[Column]:
        taken = [c for role, c in self.layout.ours.items() if role in CONTENT and role not in MEDIA]
        return taken + [column for column in self._free() if mentions_text(column.name)]

    def _guess_media(self) -> None:
        """By the values, whatever the name. The id may be a file's name too."""
        id_column = [column for role, column in self.layout.ours.items() if role == "id"]
        candidates = [column for column in [*self._free(), *id_column] if column.modalities]
        folders = {
            column.at: self.media.search(column.file_names, self.options)
            for column in candidates
            if not self._has(*column.modalities)
        }
        for modality in MEDIA:
            fitting = [c for c in candidates if folders.get(c.at) and modality in c.modalities]
            fitting = [column for column in fitting if column not in id_column] or fitting
            column = self._only(fitting, f"{modality}_column", f"{modality}s")
            if column is not None:
                self._use_folder(modality, column, folders[column.at] or self.media)
        for column in self._free():
            self._say_if_unread(column, was_sought=column.at in folders)
        if id_column and id_column[0].at in folders and not self._has(*MEDIA):
            self._say_if_unread(id_column[0], was_sought=True)

    def _say_if_unread(self, column: Column, was_sought: bool) -> None:
        if was_sought and self._expects(column) and not self._has(*MEDIA):
            raise self._no_files(column)
        if was_sought:
            self.layout.unread.append(
                f"The column {column.name} names files that were not found, such as "
                f"{column.file_names[0][:200]}, so the posts are scored without them. Name their "
                f"folder with {self.options.name('media')}."
            )
        elif column.modalities:
            option = self.options.name(f"{column.modalities[0]}_column")
            self.layout.unread.append(
                f"The column {column.name} also names files. They are not read, unless you name "
                f"it with {option}."
            )
        elif column.links_to_media and not self._has(*MEDIA):
            self.layout.unread.append(
                f"The column {column.name} holds links to media, which are not downloaded."
            )

    def _expects(self, column: Column) -> bool:
        """Whether the user gave a folder for the files that this column names."""
        return bool(self.options.media and column.modalities)

    def _no_files(self, column: Column) -> OptionError:
        return OptionError(
            f"{self.table}: none of the files in the column {column.name} was found, such as "
            f"{column.file_names[0][:200]}. Name their folder with {self.options.name('media')}."
        )

    def _use_folder(self, modality: str, column: Column, folder: MediaFolder) -> None:
        self.layout.ours[modality] = column
        self.layout.folders[modality] = folder
        if folder.path != self.media.path:
            self.layout.notes.append(f"The {modality}s are in the folder {folder.path.name}.")
        if folder.by_stem:
            self.layout.notes.append(f"The {modality}s were matched by name, without the suffix.")

    def _guess_words(self) -> None:
        for channel, modality in {"image_text": "image", "speech": "video"}.items():
            if not self._has(channel, modality):
                self._take_if_single(channel, lambda column: column.holds_words)
        if self._has("text"):
            return
        free = [column for column in self._free() if column.key not in USUAL["image_text"]]
        fitting = [column for column in free if _may_be_text(column)]
        if not fitting and not self._has("image", "video", "image_text"):
            last = [c for c in free if c.key in LAST_RESORT or c.key.startswith("column_")]
            fitting = [column for column in last if column.holds_prose]
        column = self._only(fitting, "text_column", "posts")
        if column is not None:
            self.layout.ours["text"] = column

    def _guess_id_and_label(self) -> None:
        if not self._has("id"):
            self._take_if_single("id", lambda column: bool(column.values) and not column.repeats)
        if not self._has("label"):
            self._take_if_single("label", self._holds_labels)
        few = [column for column in self._free() if 1 < len(column.values) <= MAX_CLASSES]
        self.layout.label_candidates = [column.name for column in few[:MAX_NAMES_SHOWN]]

    def _holds_labels(self, column: Column) -> bool:
        """`neutral` alone is no sign, since sentiment has that class too."""
        labels = {self.meanings.of(value) for value in column.values} - {""}
        return labels == {NEUTRAL} or any(is_label(label) for label in labels - {NEUTRAL})

    def _take_if_single(self, role: str, fits: Callable[[Column], bool]) -> None:
        named = [column for column in self._free() if column.key in USUAL[role]]
        if role == "label":  # a table with no header
            named += [column for column in self._free() if column.key.startswith("column_")]
        fitting = list(filter(fits, named))
        if len(fitting) == 1:
            self.layout.ours[role] = fitting[0]

    def _only(self, fitting: list[Column], option: str, what: str) -> Column | None:
        if len(fitting) > 1:
            raise OptionError(
                f"{self.table} has several columns that may hold the {what}: {_listed(fitting)}. "
                f"Name the right one with {self.options.name(option)}."
            )
        return fitting[0] if fitting else None

    def _name_slices(self) -> None:
        """A slice whose name is needed for another column becomes `input_<name>`."""
        slices = self._free()
        guessed_id = self.layout.ours.get("id")
        if guessed_id is not None and guessed_id.key != "id":
            slices.append(guessed_id)  # so that results can be joined on the table's own name
        names = [column.name for column in self.columns]
        for column in slices:
            name = EXACT.get(column.key, column.name)
            if column.key in EXACT or name == "error" or name in self.layout.slices:
                name = free_name(name, [*names, *self.layout.slices])
            self.layout.slices[name] = column


def _may_be_text(column: Column) -> bool:
    if column.key in USUAL["text"]:
        return column.holds_words
    is_about_the_post = column.key.endswith(("_at", "_date", "_time", "_name", "_author", "_type"))
    return mentions_text(column.name) and column.holds_prose and not is_about_the_post


def _listed(columns: list[Column]) -> str:
    names = [column.name[:30] + ("" if column.values else " (empty)") for column in columns]
    return ", ".join(names[:MAX_NAMES_SHOWN]) or "nothing"
