"""How to read a table: the options that the commands, the page and Python share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wvl.errors import OptionError
from wvl.labels import is_label, parse_label

Interface = Literal["command", "page", "python"]


@dataclass(frozen=True)
class Field:
    """One option, as each interface shows it."""

    name: str  # the keyword in Python
    flag: str
    title: str  # in the page
    help: str
    metavar: str = "NAME"
    repeatable: bool = False  # in the page, one value to a line


_FIELDS = [
    Field("text_column", "--text-column", "Text column", "The column of posts."),
    Field("label_column", "--label-column", "Label column", "The column of labels."),
    Field("image_column", "--image-column", "Image column", "The column that names images."),
    Field("video_column", "--video-column", "Video column", "The column that names videos."),
    Field(
        "media",
        "--media",
        "Media folder",
        "The folder of the images and videos, if they are not beside the table.",
        metavar="DIR",
    ),
    Field(
        "encoding",
        "--encoding",
        "Encoding",
        "The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252.",
    ),
    Field(
        "labels",
        "--label",
        "What your labels mean",
        "YOURS=OURS for each of your labels, as in hate=toxic.",
        metavar="YOURS=OURS",
        repeatable=True,
    ),
]
FIELDS = {one.name: one for one in _FIELDS}


@dataclass(frozen=True)
class TableOptions:
    """What the user said about a table. An option that is None is worked out from the table."""

    text_column: str | None = None
    label_column: str | None = None
    image_column: str | None = None
    video_column: str | None = None
    media: str | Path | None = None
    encoding: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # the user's, to ours or to ""
    interface: Interface = "python"  # where they were given, which decides how messages name them

    @classmethod
    def parse(cls, given: Mapping[str, Any], interface: Interface = "python") -> "TableOptions":
        """From values as typed. A blank one is left out.

        `labels`, or `label` as in the commands, is a mapping, a list of `YOURS=OURS`, or lines of
        them.
        """
        values = {name: value for name, value in given.items() if value is not None}
        meanings = values.pop("labels", None) or values.pop("label", None) or {}
        if unknown := [name for name in values if name not in FIELDS]:
            raise OptionError(f"There is no option {unknown[0]}. There are: {', '.join(FIELDS)}.")
        texts = {name: str(value).strip() or None for name, value in values.items()}
        labels = _parse_meanings(meanings, cls(interface=interface).name("labels"))
        return cls(**texts, labels=labels, interface=interface)

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user named, by ours."""
        named = {
            "text": self.text_column,
            "label": self.label_column,
            "image": self.image_column,
            "video": self.video_column,
        }
        return {ours: theirs for ours, theirs in named.items() if theirs}

    def name(self, option: str) -> str:
        """What a message calls an option, as in "Name the column with ..."."""
        if self.interface == "command":
            return FIELDS[option].flag
        if self.interface == "page":
            return f"the field “{FIELDS[option].title}”"
        return f"the argument `{option}`"


def _parse_meanings(given: Mapping[Any, Any] | Iterable[str] | str, option: str) -> dict[str, str]:
    """With nothing after the sign, the posts with that label count as unlabelled."""
    if isinstance(given, Mapping):
        pairs = [f"{yours}={ours or ''}" for yours, ours in given.items()]
    elif isinstance(given, str):
        pairs = [line for line in given.splitlines() if line.strip()]
    else:
        pairs = [str(pair) for pair in given]
    meanings = {}
    for pair in pairs:
        yours, _, ours = (part.strip() for part in pair.rpartition("="))
        if not yours or (ours and not is_label(parse_label(ours))):
            raise OptionError(
                f"{pair!r} is not YOURS=OURS, which {option} takes. Ours are toxic, neutral and "
                "non-toxic, or a set such as toxic|neutral."
            )
        meanings[yours] = ours
    return meanings
