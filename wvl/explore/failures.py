"""Finding failures: filters, kinds, the weakest slices, comparisons and samples to code."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from wvl.explore.posts import Posts, Verdicts
from wvl.explore.query import Query
from wvl.post import MODALITIES
from wvl.results.metrics import Estimate, proportion

MIN_SLICE = 10
KINDS = {
    "likely label error": "The model is surer than usual, and gives the label under 5%.",
    "modalities disagree": "Two modalities, each given alone, get different labels.",
    "brief cue": "Some words are on screen for about a second or less.",
    "no words in media": "Nothing was read or heard in the image or the clip.",
    "weak signal": "The model's confidence is under 60%.",
}


@dataclass(frozen=True)
class WeakSlice:
    name: str
    posts: int
    errors: Estimate
    p: float  # Fisher's one-sided, against all other posts, times the number of slices tried


def kinds(verdicts: Verdicts) -> pd.DataFrame:
    """For each post, which of KINDS hold."""
    table, scored = verdicts.table, verdicts.scored
    given = (scored.probabilities * scored.possible).sum(1)
    usual = (
        pd.Series(given)
        .groupby(scored.truth)
        .mean()
        .reindex(range(len(scored.classes)), fill_value=1)
    )
    alone = [table[f"alone_{modality}"] for modality in MODALITIES]
    differ = [(a != b) & (a != "") & (b != "") for a, b in combinations(alone, 2)]
    has_media = (table.image != "") | (table.video != "")
    wordless = (table.image_text == "") & (table.video_text == "") & (table.speech == "")
    flags = [
        table.wrong & (given < 0.05) & (table.confidence >= usual.to_numpy()[scored.predicted]),
        differ[0] | differ[1] | differ[2],
        table.brief != "",
        has_media & wordless,
        table.confidence < 0.6,
    ]
    return pd.DataFrame(dict(zip(KINDS, flags, strict=True)))


def compare(verdicts: Verdicts, other: Verdicts) -> dict[str, "pd.Series[bool]"]:
    """What this run `fixes` and `breaks`, of the posts `shared` by id and label."""
    table, theirs = verdicts.table, other.table.set_index("id")
    shared = table.id.map(theirs.label) == table.label
    wrong_there = table.id.map(theirs.wrong) == True  # noqa: E712 (it has gaps)
    return {
        "shared": shared,
        "fixes": shared & wrong_there & ~table.wrong,
        "breaks": shared & ~wrong_there & table.wrong,
    }


def select(
    posts: Posts, verdicts: Verdicts, query: Query, other: Verdicts | None = None
) -> pd.DataFrame:
    """The posts that pass every filter, most confident errors first."""
    table = verdicts.table
    shown = {"wrong": table.wrong, "right": ~table.wrong} | (
        compare(verdicts, other) if other else {}
    )
    keep = table.confidence.between(query.least, query.most) & shown.get(query.show, True)
    for wanted, column in [
        (query.true, table.true),
        (query.predicted, table.said),
        (query.modalities, posts.modalities),
        (query.gate, posts.gate),
    ]:
        if wanted:
            keep &= column.loc[table.index] == wanted
    if query.kind in KINDS:
        keep &= kinds(verdicts)[query.kind]
    if search := query.search.strip().lower():
        keep &= posts.words.loc[table.index].str.contains(search, regex=False) | (
            table.id == query.search.strip()
        )
    return table[keep].sort_values(["wrong", "confidence"], ascending=False, kind="stable")


def weakest_slices(posts: Posts, verdicts: Verdicts, count: int = 6) -> tuple[list[WeakSlice], int]:
    """The slices whose errors are least likely to be chance, and how many were tried."""
    judged, wrong = np.zeros((2, len(posts.table)), bool)
    judged[verdicts.table.index], wrong[verdicts.table.index] = True, verdicts.table.wrong
    total, errors = int(judged.sum()), int(wrong.sum())
    counts = {
        name: (int(judged[rows].sum()), int(wrong[rows].sum()))
        for name, rows in posts.slices.items()
    }
    tried = {name: pair for name, pair in counts.items() if MIN_SLICE <= pair[0] < total}
    worse = {
        name: (size, bad) for name, (size, bad) in tried.items() if bad * total > errors * size
    }
    sizes, bad = np.array(list(worse.values()), int).reshape(-1, 2).T
    chances = dict(zip(worse, hypergeom.sf(bad - 1, total, errors, sizes).tolist(), strict=True))
    return [
        WeakSlice(
            name, worse[name][0], proportion(*worse[name][::-1]), min(1, chances[name] * len(tried))
        )
        for name in sorted(chances, key=chances.__getitem__)[:count]
    ], len(tried)


def sample_failures(verdicts: Verdicts, size: int, seed: int) -> pd.DataFrame:
    """Failures in proportion to the confusion matrix's cells. A larger sample holds the smaller."""
    wrong = verdicts.table[verdicts.table.wrong].sample(frac=1, random_state=seed)
    cells = wrong.groupby(["true", "said"])
    turn = (cells.cumcount() + 0.5) / cells.id.transform("size")
    return wrong.loc[turn.sort_values(kind="stable").index[:size]]
