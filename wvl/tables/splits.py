"""Splitting a user's posts, never parting a group or two copies of one post."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from wvl.errors import InputError
from wvl.files import file_digest
from wvl.media.text import text_key
from wvl.post import CHANNELS
from wvl.predictions import sources_of

HELD_OUT = 0.15  # for val, and again for test
Indices = NDArray[np.intp]
_SPLITS = {
    "train": "train training latih",
    "val": "val valid validation dev validasi",
    "test": "test testing uji",
}
_NAMES = {name: split for split, names in _SPLITS.items() for name in names.split()}


def groups_of(table: pd.DataFrame) -> pd.Series:
    """What is resampled together: a `group`, or else the single post."""
    own = pd.Series([f"\0{row}" for row in range(len(table))], table.index)
    return table.group.where(table.group.fillna("") != "", own) if "group" in table else own


def with_copies_grouped(rows: pd.DataFrame) -> pd.Series:
    """Each post's group, with the groups joined that hold the same words and files."""
    parts = [rows[c].map(text_key) for c in CHANNELS if c in rows]
    parts += [
        rows[m].map(lambda file: file and file_digest(Path(file)))
        for m in ("image", "video")
        if m in rows
    ]
    groups = pd.factorize(groups_of(rows))[0]
    contents = len(rows) + pd.factorize(pd.Series(list(zip(*parts, strict=True))))[0]
    links = coo_matrix((np.ones(len(rows)), (groups, contents)), (2 * len(rows),) * 2)
    return pd.Series(connected_components(links, directed=False)[1][groups], rows.index)


def splits_of(rows: pd.DataFrame) -> "pd.Series[str]":
    """`train`, `val` or `test`: as the table says, and what it leaves out cut from train at 15%."""
    typed = rows.split.str.lower() if "split" in rows else pd.Series("", rows.index)
    splits = typed.map(_NAMES if (typed != "").any() else {"": "train"})
    if splits.isna().any():
        row = rows[splits.isna()].iloc[0]
        raise InputError(
            f"The split {row.split!r} (id {row.id}) is not train, val or test. Fill the column in "
            "every row, or remove it."
        )
    free, missing = rows[splits == "train"], sorted({"val", "test"} - set(splits))
    if missing and len(free):
        groups = with_copies_grouped(free)
        summary = free.groupby(groups).label.agg(["first", "size"]).sample(frac=1, random_state=0)
        by_label = summary.groupby("first")["size"]
        # In this order every label's groups are spread evenly, so any stretch is stratified.
        turn = (by_label.cumsum() - summary["size"] / 2) / by_label.transform("sum")
        sizes = summary["size"][turn.sort_values(kind="stable").index]
        place = (sizes.cumsum() - sizes / 2) // (HELD_OUT * len(free))
        splits[free.index] = groups.map(place).map(dict(enumerate(missing))).fillna("train")
    if lacking := set(_SPLITS) - set(splits):
        raise InputError(
            f"No post is left for {min(lacking)}: the table has too few groups of distinct posts."
        )
    return splits


def folds_of(rows: pd.DataFrame, count: int, groups: pd.Series) -> list[Indices]:
    """Row numbers in folds that are stratified by source and label."""
    strata = rows.label + (rows.source if sources_of(rows) else "")
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare stratum
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
            folds = [fold for _, fold in splitter.split(rows, strata, groups)]
    except ValueError as error:
        raise InputError(f"The posts cannot be split into {count} parts: {error}") from error
    if not all(map(len, folds)):
        raise InputError(f"The table has too few groups to be split into {count} parts.")
    return folds
