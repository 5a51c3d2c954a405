"""A run's posts as a labelled post table that says who set each label."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from wvl.errors import InputError
from wvl.explore.library import Run
from wvl.explore.posts import Posts
from wvl.explore.review.decisions import CAPTIONS, Reviews
from wvl.explore.review.queue import confidence, review_queue
from wvl.post import MODALITIES, READ_CHANNELS
from wvl.predictions import free_name

SETTERS = ["person", "table", "model"]  # in the order in which they are believed


def run_labels(run: Run, balance: bool = False) -> pd.DataFrame:
    return labelled_table(Posts(run.results), Reviews.read(run.reviews), balance)


def labelled_table(posts: Posts, reviews: Reviews, balance: bool = False) -> pd.DataFrame:
    """A person's decision stands over the table's own label, and that over the model's."""
    table = posts.results.table
    out = table[["id", "text", "image", "video"]].copy()
    for channel in READ_CHANNELS:  # words that were read stay out: a filled cell replaces reading
        out[channel] = table[channel].where(table.given.str.contains(channel), "")
    decided = {row: step.label for row, step in reviews.decided(table).items()}
    out["label"], out["label_by"] = _chosen(table, "label", decided, table.predicted)
    for column in CAPTIONS:
        written, drafts = reviews.captions(table, column), table[f"draft_{column}"]
        out[column], out[f"{column}_by"] = _chosen(table, column, written, drafts)
    out = out.assign(
        proposed=table.predicted,
        confidence=confidence(table),
        **{f"proposed_from_{modality}": _alone(posts, modality) for modality in MODALITIES},
        queued=np.where(table.index.isin(review_queue(posts, reviews)), "yes", "no"),
        unreadable=table.error,
    )
    slices = table[posts.own_columns]
    slices = slices.rename(columns={name: free_name(name, list(slices)) for name in out})
    out = pd.concat([out, slices], axis=1)
    return _balanced(out, posts) if balance else out


def _chosen(
    table: pd.DataFrame, column: str, persons: Mapping[int, str], models: "pd.Series[str]"
) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Each post's value in this column, and who set it."""
    blank = pd.Series("", table.index)
    earlier = table.get(f"{column}_by", blank)  # an export that is labelled again says who set it
    in_table = table[column] != ""
    values = table[column].where(in_table, models)
    setters = earlier.where(earlier.isin(SETTERS), "table").where(in_table, "model")
    values.loc[list(persons)] = list(persons.values())
    setters.loc[list(persons)] = "person"
    return values, setters.where(values != "", "")


def _alone(posts: Posts, modality: str) -> "pd.Series[str]":
    """A post with one modality has no label apart from its whole's."""
    table = posts.results.table
    only = posts.modalities.reindex(table.index) == modality
    return table.predicted.where(only, table[f"alone_{modality}"])


def _balanced(out: pd.DataFrame, posts: Posts) -> pd.DataFrame:
    """As many posts for each class and mix of modalities as the rarest has, checked ones first."""
    if posts.table.empty:
        raise InputError("No post could be read, so there is nothing to balance.")
    rows = out.loc[posts.table.index].sample(frac=1, random_state=0)
    rows = rows.sort_values("label_by", key=lambda by: by.map(SETTERS.index), kind="stable")
    cells = rows.groupby([rows.label, posts.modalities])
    return cells.head(int(cells.size().min())).sort_index()
