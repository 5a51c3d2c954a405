"""Which proposed labels a person should check."""

import math

import pandas as pd

from wvl.explore.posts import Posts
from wvl.explore.review.decisions import Reviews
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import MODALITIES

REVIEW_SHARE = 0.3  # the paper's


def confidence(table: pd.DataFrame) -> "pd.Series[float]":
    return table[PROBABILITY_COLUMNS].max(axis=1)


def disagreement(table: pd.DataFrame) -> "pd.Series[int]":
    """How many classes lie between the modalities' own labels: 2 from toxic to non-toxic."""
    ranks = {label: rank for rank, label in enumerate(LABELS)}
    alone = pd.DataFrame({m: table[f"alone_{m}"].map(ranks) for m in MODALITIES}, dtype=float)
    return (alone.max(axis=1) - alone.min(axis=1)).fillna(0).astype(int)


def queue_order(table: pd.DataFrame, share: float) -> pd.Index:
    """The rows to check, taken by turns from the least confident and the most disputed."""
    sure, apart = confidence(table), disagreement(table)
    doubtful = sure.rank(method="first")
    disputed = (sure - apart)[apart > 0].rank(method="first").reindex(table.index)
    turn = pd.concat([doubtful, disputed], axis=1).min(axis=1)
    return turn.sort_values(kind="stable").index[: math.ceil(round(share * len(table), 6))]


def review_queue(posts: Posts, reviews: Reviews) -> list[int]:
    """The run's own queue, then the rows that a person sent to it."""
    queued = queue_order(posts.table, posts.results.manifest.review_share).tolist()
    return list(dict.fromkeys([*queued, *reviews.sent(posts.table)]))


def reviewable(posts: Posts, reviews: Reviews) -> list[int]:
    """The queue, then the rows with a decision that it no longer holds, as after a new model."""
    return list(dict.fromkeys([*review_queue(posts, reviews), *reviews.decided(posts.table)]))
