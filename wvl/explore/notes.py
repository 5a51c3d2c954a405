"""A researcher's tags and notes on posts. Each change is a new line; a post's last counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from wvl.explore.journal import (
    FORMAT_VERSION,
    append,
    by_row,
    check_typed,
    editing,
    entries,
    merged,
    merged_text,
)
from wvl.results.intervals import proportion
from wvl.results.reports import Cell, Report


@dataclass(frozen=True)
class Note:
    post: str
    tags: tuple[str, ...] = ()
    text: str = ""
    fingerprint: str = ""
    format_version: int = FORMAT_VERSION


def parse_tags(text: str) -> list[str]:
    """Tags are separated by commas; case and spacing do not tell them apart."""
    names = (" ".join(tag.lower().split()) for tag in text.split(","))
    return list(dict.fromkeys(name for name in names if name))


def read_notes(path: Path, table: pd.DataFrame) -> dict[int, Note]:
    """The notes on the table's posts, by its index."""
    latest = {(note.post, note.fingerprint): note for note in entries(path, Note)}
    return {row: note for row, note in by_row(table, latest).items() if note.tags or note.text}


def edit_tags(path: Path, posts: pd.DataFrame, typed: str, seen: Sequence[str] = ()) -> None:
    """Give the posts the typed tags. Those in `seen` and not typed go; all others stay."""
    check_typed(typed)
    added, known = parse_tags(typed), parse_tags(",".join(seen))
    with editing:
        notes = _current(path, posts)
        append(path, *(replace(n, tags=tuple(merged(n.tags, known, added))) for n in notes))


def edit_text(path: Path, posts: pd.DataFrame, typed: str, seen: Sequence[str] = ()) -> None:
    check_typed(typed)
    with editing:
        notes = _current(path, posts)
        append(path, *(replace(n, text=merged_text(n.text, seen, typed)) for n in notes))


def _current(path: Path, posts: pd.DataFrame) -> list[Note]:
    """Each post's note in today's format, blank if it has none."""
    stored, blank = read_notes(path, posts), Note("")
    keys = zip(posts.index, posts.id.tolist(), posts.fingerprint.tolist(), strict=True)
    return [
        Note(post, stored.get(row, blank).tags, stored.get(row, blank).text, fingerprint)
        for row, post, fingerprint in keys
    ]


def tag_counts(notes: dict[int, Note], sample: Sequence[int]) -> Report:
    coded = [notes[row].tags for row in sample if row in notes and notes[row].tags]
    counts = Counter(tag for tags in coded for tag in tags)
    rows: list[list[Cell]] = [
        [tag, count, len(coded), proportion(count, len(coded))]
        for tag, count in counts.most_common()
    ]
    return Report(
        "Your tags",
        f"{len(coded)} of the {len(sample)} sampled failures are tagged. A post may have several "
        "tags. Intervals are Wilson's, 95%.",
        ["Tag", "Posts", "Of", "Share"],
        rows,
    )


def note_columns(notes: dict[int, Note], index: pd.Index) -> pd.DataFrame:
    """`tags` and `note` for these rows, for a download."""
    cells = {row: (", ".join(note.tags), note.text) for row, note in notes.items()}
    table = pd.DataFrame.from_dict(cells, orient="index", columns=["tags", "note"])
    return table.reindex(index, fill_value="")
