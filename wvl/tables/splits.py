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
from wvl.tables.folders import SPLIT_NAMES

HELD_OUT = 0.15  # for val, and again for test
Indices = NDArray[np.intp]


def groups_of(table: pd.DataFrame) -> pd.Series:
    """What is resampled together: a `group`, or else the single post."""
    own = pd.Series([f"\0{row}" for row in range(len(table))], table.index)
    return table.group.where(table.group.fillna("") != "", own) if "group" in table else own


def with_copies_grouped(rows: pd.DataFrame) -> pd.Series:
    """Each post's group, with the groups joined that hold the same words and files."""
    words = [rows[channel].map(text_key) for channel in CHANNELS if channel in rows]
    files = [rows[modality].map(_digest) for modality in ("image", "video") if modality in rows]
    contents = pd.Series(list(zip(*words, *files, strict=True)))
    # A graph whose first nodes are the groups, and whose others are the contents. A post joins two.
    group_nodes = pd.factorize(groups_of(rows))[0]
    content_nodes = len(rows) + pd.factorize(contents)[0]
    nodes = 2 * len(rows)
    graph = coo_matrix((np.ones(len(rows)), (group_nodes, content_nodes)), (nodes, nodes))
    _, components = connected_components(graph, directed=False)
    return pd.Series(components[group_nodes], rows.index)


def _digest(file: str) -> str:
    return file_digest(Path(file)) if file else ""


def splits_of(rows: pd.DataFrame) -> "pd.Series[str]":
    """`train`, `val` or `test`: as the table says, and what it leaves out cut from train at 15%."""
    if "split" in rows and (rows.split != "").any():
        splits = rows.split.str.lower().map(SPLIT_NAMES)
    else:
        splits = pd.Series("train", rows.index)
    if splits.isna().any():
        row = rows[splits.isna()].iloc[0]
        raise InputError(
            f"The split {row.split!r} (id {row.id}) is not train, val or test. Fill the column in "
            "every row, or remove it."
        )
    free = rows[splits == "train"]
    missing = sorted({"val", "test"} - set(splits))
    if missing and len(free):
        splits[free.index] = _hold_out(free, missing)
    if lacking := {"train", "val", "test"} - set(splits):
        raise InputError(
            f"No post is left for {min(lacking)}: the table has too few groups of distinct posts."
        )
    return splits


def _hold_out(rows: pd.DataFrame, splits: list[str]) -> "pd.Series[str]":
    """Gives each of these splits a stratified share of whole groups, and the rest to train."""
    groups = with_copies_grouped(rows)
    summary = rows.groupby(groups).label.agg(["first", "size"]).sample(frac=1, random_state=0)
    by_label = summary.groupby("first")["size"]
    # In this order every label's groups are spread evenly, so any stretch is stratified.
    position = (by_label.cumsum() - summary["size"] / 2) / by_label.transform("sum")
    sizes = summary["size"][position.sort_values(kind="stable").index]
    stretch = (sizes.cumsum() - sizes / 2) // (HELD_OUT * len(rows))
    return groups.map(stretch).map(dict(enumerate(splits))).fillna("train")


def folds_of(rows: pd.DataFrame, count: int, groups: pd.Series) -> list[Indices]:
    """Row numbers in folds that are stratified by source and label."""
    strata = rows.label + rows.source if sources_of(rows) else rows.label
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare stratum
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
            folds = [fold for _, fold in splitter.split(rows, strata, groups)]
    except ValueError as error:
        raise InputError(f"The posts cannot be split into {count} parts: {error}") from error
    if not all(map(len, folds)):
        raise InputError(f"The table has too few groups to be split into {count} parts.")
    return folds
