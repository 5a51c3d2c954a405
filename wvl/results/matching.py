"""Which posts of two runs are the same posts."""

from dataclasses import dataclass

import pandas as pd

from wvl.errors import InputError
from wvl.results.fingerprints import plain_text
from wvl.results.folder import Results
from wvl.results.metrics import classes_allowed

# Unrelated tables share a few short posts by chance. Posts under other ids count as the same only
# where they are at least this share of the smaller run.
MIN_RENUMBERED = 0.1


@dataclass(frozen=True, eq=False)
class Match:
    first: pd.Index  # rows of the first run's table, in its order
    second: pd.Index  # the same posts in the second's
    by_id_alone: bool


def match(first: Results, second: Results) -> Match:
    """By content. Where a file holds none, by id, if nothing says that the ids mean other posts."""
    contents = _contents(first, second)
    if contents is None:
        pairs = _pairs(first.table[["id"]], second.table[["id"]])
        _check_ids(first, second, pairs)
        return Match(pd.Index(pairs["first"]), pd.Index(pairs["second"]), by_id_alone=True)

    left = first.table[["id"]].assign(content=contents[0])
    right = second.table[["id"]].assign(content=contents[1])
    pairs = _pairs(left, right)
    left, right = left.drop(pairs["first"]), right.drop(pairs["second"])
    renumbered = _pairs(
        left.loc[left.content != "", ["content"]], right.loc[right.content != "", ["content"]]
    )
    if len(pairs) + len(renumbered) >= MIN_RENUMBERED * min(len(first.table), len(second.table)):
        pairs = pd.concat([pairs, renumbered]).sort_values("first")
    if not (contents[0].loc[pairs["first"]] != "").any():
        raise InputError(
            f"{_titles(first, second)} do not hold the same posts. Posts are matched by their "
            "content, not by their ids."
        )
    return Match(pd.Index(pairs["first"]), pd.Index(pairs["second"]), by_id_alone=False)


def _contents(first: Results, second: Results) -> tuple[pd.Series, pd.Series] | None:
    """The most that both runs know of each post's content."""
    runs = (first, second)
    if all(map(_knows_posts, runs)):
        return first.table.origin, second.table.origin
    if all((run.table.text != "").any() for run in runs):
        return first.table.text.map(plain_text), second.table.text.map(plain_text)
    return None


def _knows_posts(run: Results) -> bool:
    """Another model's file may hold the texts and leave out the media."""
    if run.manifest.model.kind == "file" and not run.manifest.provenance.data_sha256:
        return bool((run.table[["image", "video"]] != "").any(axis=None))
    return bool((run.table.origin != "").any())


def _pairs(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The index of rows that are equal, in `first` and `second`. Repeats pair up in order."""
    keys = list(map(str, left.columns))
    left = left.assign(repeat=left.groupby(keys).cumcount(), first=left.index)
    right = right.assign(repeat=right.groupby(keys).cumcount(), second=right.index)
    return left.merge(right, on=[*keys, "repeat"])[["first", "second"]]


def _check_ids(first: Results, second: Results, pairs: pd.DataFrame) -> None:
    smaller, larger = sorted((first.table.id, second.table.id), key=len)
    advice = "Give the predictions a `text` column, or the ids of the run's posts."
    if len(pairs) < len(smaller):
        strays = smaller[~smaller.isin(larger)]
        example = f", such as {strays.iloc[0]}" if len(strays) else ""
        raise InputError(
            f"{_titles(first, second)} can be matched only by id, and "
            f"{len(smaller) - len(pairs):,} ids are in one and not the other{example}. {advice}"
        )
    if len(smaller) < len(larger) and _are_row_numbers(larger):
        raise InputError(
            f"{_titles(first, second)} can be matched only by id, but the ids are row numbers, "
            f"and there are {len(first.table):,} and {len(second.table):,} rows. {advice}"
        )
    ours = classes_allowed(first.table.label.loc[pairs["first"]], "three classes")
    theirs = classes_allowed(second.table.label.loc[pairs["second"]], "three classes")
    # Neutral falls on either side in a file of two classes, so only opposite labels conflict.
    opposite = (ours[:, 0] & ~ours[:, 2] & theirs[:, 2] & ~theirs[:, 0]) | (
        ours[:, 2] & ~ours[:, 0] & theirs[:, 0] & ~theirs[:, 2]
    )
    if opposite.any():
        raise InputError(
            f"{_titles(first, second)} can be matched only by id, and {opposite.sum():,} ids have "
            f"opposite labels in the two, so they may be other posts. {advice}"
        )


def _are_row_numbers(ids: "pd.Series[str]") -> bool:
    numbers = set(pd.to_numeric(ids, errors="coerce"))
    return numbers in (set(range(len(ids))), set(range(1, len(ids) + 1)))


def _titles(first: Results, second: Results) -> str:
    return f"“{first.manifest.title}” and “{second.manifest.title}”"
