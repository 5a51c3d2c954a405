"""A researcher's tags and notes on posts. Each change is a new line; a post's last counts."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter, ValidationError

from wvl.errors import InputError
from wvl.evaluation.metrics import proportion
from wvl.evaluation.reports import Cell, Report

FORMAT_VERSION = 1
MAX_CHARACTERS = 2000
_writing = Lock()


@dataclass(frozen=True)
class Note:
    post: str
    tags: tuple[str, ...] = ()
    text: str = ""
    format_version: int = FORMAT_VERSION

    @classmethod
    def typed(cls, post: str, tags: str, text: str) -> "Note":
        """Tags are separated by commas; case and spacing do not tell them apart."""
        if max(len(tags), len(text)) > MAX_CHARACTERS:
            raise InputError(
                f"Not saved: tags and notes hold at most {MAX_CHARACTERS:,} characters."
            )
        names = (" ".join(tag.lower().split()) for tag in tags.split(","))
        return cls(post, tuple(dict.fromkeys(filter(None, names))), text)


def append_note(path: Path, note: Note) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _writing, path.open("ab") as file:
            # The newline comes first, so that a line cut short by a kill spoils no later one.
            file.write(b"\n" + TypeAdapter(Note).dump_json(note))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Not saved: {path} could not be written ({error.strerror}).") from error


def read_notes(path: Path) -> dict[str, Note]:
    notes, reader = {}, TypeAdapter(Note)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValidationError):
            note = reader.validate_json(line)
            notes[note.post] = note
    if any(note.format_version != FORMAT_VERSION for note in notes.values()):
        raise InputError(f"{path}: format_version: it was written by a later release. Upgrade wvl.")
    return notes


def tag_counts(notes: dict[str, Note], sample: Iterable[str]) -> Report:
    posts = list(sample)
    coded = [notes[post].tags for post in posts if post in notes and notes[post].tags]
    counts = Counter(tag for tags in coded for tag in tags)
    rows: list[list[Cell]] = [
        [tag, n, len(coded), proportion(n, len(coded))] for tag, n in counts.most_common()
    ]
    return Report(
        "Your tags",
        f"{len(coded)} of the {len(posts)} sampled failures are tagged. A post may have several "
        "tags. Intervals are Wilson's, 95%.",
        ["Tag", "Posts", "Of", "Share"],
        rows,
    )
