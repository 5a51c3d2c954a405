"""A researcher's tags and notes on posts. Each change is a new line; a post's last counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wvl.explore.journal import FORMAT_VERSION, check_typed, entries
from wvl.results.metrics import proportion
from wvl.results.reports import Cell, Report


@dataclass(frozen=True)
class Note:
    post: str
    tags: tuple[str, ...] = ()
    text: str = ""
    format_version: int = FORMAT_VERSION

    @classmethod
    def typed(cls, post: str, tags: str, text: str) -> "Note":
        """Tags are separated by commas; case and spacing do not tell them apart."""
        check_typed(tags, text)
        names = (" ".join(tag.lower().split()) for tag in tags.split(","))
        return cls(post, tuple(dict.fromkeys(filter(None, names))), text)


def read_notes(path: Path) -> dict[str, Note]:
    return {note.post: note for note in entries(path, Note)}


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
