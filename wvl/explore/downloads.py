"""The tables that the page offers. Each is made when it is asked for, from what is stored then."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.explore.library import Run
from wvl.explore.notes import note_columns
from wvl.explore.orphans import all_orphans
from wvl.explore.query import Query
from wvl.explore.review.decisions import Reviews
from wvl.explore.review.export import labelled_table
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.labels import PROBABILITY_COLUMNS
from wvl.post import READ_CHANNELS
from wvl.predictions import free_name
from wvl.results.runs import UPLOADED
from wvl.tables.spreadsheet import to_csv

POST_COLUMNS = ["id", "text", "image", "video", *READ_CHANNELS, "label"]
ANSWER_COLUMNS = ["said", "confidence", "outcome", *PROBABILITY_COLUMNS]


def csv_file(workspace: Workspace, query: Query, name: str) -> bytes:
    library = workspace.library
    if name == "orphans":
        return to_csv(all_orphans(library)).encode()
    run = library.run(query.run)
    if name == "predictions":
        return (run.folder / "predictions.csv").read_bytes()
    if name in ("labels", "balanced-labels"):
        table = labelled_table(library.posts(run)[0], Reviews.read(run.reviews), name != "labels")
    elif name == "posts":
        selection = Selection(library, query)
        table = _posts(selection, selection.found)
    elif name == "notes":
        selection = Selection(library, replace(query, source=""))
        table = _posts(selection, pd.Index(sorted(selection.notes)))
    else:
        raise InputError(f"There is no download named {name}.")
    for modality in ("image", "video"):
        table[modality] = [_short(file, run, workspace.shared) for file in table[modality]]
    return to_csv(table).encode()


def _posts(selection: Selection, rows: pd.Index) -> pd.DataFrame:
    """A post table, with the model's answers and the user's notes."""
    answers = selection.answers.loc[rows]
    ours = answers[POST_COLUMNS + ANSWER_COLUMNS].join(note_columns(selection.notes, rows))
    theirs = answers[selection.posts.own_columns]
    return ours.join(theirs.rename(columns={name: free_name(name, list(theirs)) for name in ours}))


def _short(file: str, run: Run, shared: bool) -> str:
    """An upload's media paths are given as in its zip; on a shared app, others by name only."""
    if file and Path(file).is_relative_to(run.folder / UPLOADED):
        return Path(file).relative_to(run.folder / UPLOADED).as_posix()
    return Path(file).name if shared else file
