"""A run's posts as a labelled post table that says who set each label."""

import numpy as np
import pandas as pd

from wvl.errors import InputError
from wvl.explore.posts import Posts
from wvl.explore.review.decisions import Reviews
from wvl.explore.review.queue import confidence, queue_order
from wvl.post import MODALITIES, READ_CHANNELS
from wvl.predictions import COLUMNS, INPUT_COLUMNS, free_name
from wvl.results.runs import SIGNAL_COLUMNS

SETTERS = ["person", "table", "model"]  # in the order in which they are believed


def labelled_table(
    posts: Posts, reviews: Reviews, share: float, balance: bool = False
) -> pd.DataFrame:
    """A person's decision stands over the table's own label, and that over the model's."""
    table, decided = posts.everything, reviews.decided
    out = table[["id", "text", "image", "video"]].copy()
    for channel in READ_CHANNELS:  # words that were read stay out: a filled cell replaces reading
        out[channel] = table[channel].where(table.given.str.contains(channel), "")
    drafts = {"label": table.predicted}
    drafts |= {f"{m}_caption": table[f"draft_{m}_caption"] for m in ("image", "video")}
    for column, draft in drafts.items():
        person = table.id.map(
            {post: getattr(step, column) for post, step in decided.items()}
        ).astype(str)
        has = [person.notna(), table[column] != "", draft != ""]
        out[column] = person.fillna(table[column].where(has[1], draft))
        earlier = table.get(f"{column}_by", pd.Series("", table.index))  # an export, labelled again
        setters = ["person", earlier.where(earlier.isin(SETTERS), "table"), "model"]
        out[f"{column}_by"] = np.where(out[column] != "", np.select(has, setters, ""), "")
    queued = posts.table.id[queue_order(posts.table, share)]
    out = out.assign(
        proposed=table.predicted,
        confidence=confidence(table),
        **{f"proposed_from_{m}": _alone(posts, m) for m in MODALITIES},
        queued=np.where(table.id.isin([*queued, *reviews.sent]), "yes", "no"),
        unreadable=table.error,
    )
    ours = {*COLUMNS, *INPUT_COLUMNS, *SIGNAL_COLUMNS, "label"}
    slices = table[[column for column in table if column not in ours]]
    slices = slices.rename(columns={name: free_name(name, list(slices)) for name in out})
    out = pd.concat([out, slices], axis=1)
    return _balanced(out, posts) if balance else out


def _alone(posts: Posts, modality: str) -> "pd.Series[str]":
    """A post with one modality has no label apart from its whole's."""
    table = posts.everything
    only = table.id.isin(posts.table.id[posts.modalities == modality])
    return table.predicted.where(only, table[f"alone_{modality}"])


def _balanced(out: pd.DataFrame, posts: Posts) -> pd.DataFrame:
    """As many posts for each class and mix of modalities as the rarest has, checked ones first."""
    mix = out.id.map(dict(zip(posts.table.id, posts.modalities, strict=True))).dropna()
    if mix.empty:
        raise InputError("No post could be read, so there is nothing to balance.")
    rows = out.loc[mix.index].sample(frac=1, random_state=0)
    rows = rows.sort_values("label_by", key=lambda by: by.map(SETTERS.index), kind="stable")
    cells = rows.groupby([rows.label, mix])
    return cells.head(int(cells.size().min())).sort_index()
