"""Notes and decisions whose post is gone: its run was made again without it, or is not shipped now.

They stay in their journals, and can be downloaded.
"""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from wvl.explore.journal import PostKey, entries
from wvl.explore.library import Library, Run
from wvl.explore.notes import Note
from wvl.explore.review.decisions import CAPTIONS, Reviews

COLUMNS = ["run", "id", "tags", "note", "label", *CAPTIONS]
Cells = dict[str, str]


def orphans_of(run: Run) -> list[Cells]:
    written = _written(run.key, run.notes, run.reviews)
    if not written:
        return []
    ids = [post for post, _ in written]
    table = run.table[run.table.id.isin(ids) | run.table.link_id.isin(ids)]
    present = set(zip(table.id, table.fingerprint, strict=True))
    present |= {(link_id, "") for link_id in table.link_id}
    return [cells for key, cells in written.items() if key not in present]


def all_orphans(library: Library) -> pd.DataFrame:
    """An upload is never made again, so it has none."""
    found = []
    for run in library.runs.values():
        if not run.is_upload:
            found += orphans_of(run)
    folders = [library.annotations / kind for kind in ("notes", "reviews")]
    keys = {
        journal.relative_to(folder).as_posix().removesuffix(".jsonl")
        for folder in folders
        for journal in folder.rglob("*.jsonl")
    }
    for key in sorted(keys - set(library.runs)):
        if not key.endswith((".samples", ".slices")):
            notes, reviews = (folder / f"{key}.jsonl" for folder in folders)
            found += _written(key, notes, reviews).values()
    return pd.DataFrame(found, columns=COLUMNS, dtype=object).fillna("")


def _written(run: str, notes: Path, reviews: Path) -> dict[PostKey, Cells]:
    """The last that a person wrote on each post."""
    written: defaultdict[PostKey, Cells] = defaultdict(dict)
    for note in entries(notes, Note):
        written[note.post, note.fingerprint] = {"tags": ", ".join(note.tags), "note": note.text}
    for step in Reviews.read(reviews).steps:
        for column in ("label", *CAPTIONS):
            if getattr(step, column):
                written[step.key][column] = getattr(step, column)
    return {
        key: cells | {"run": run, "id": key[0]}
        for key, cells in written.items()
        if any(cells.values())
    }
