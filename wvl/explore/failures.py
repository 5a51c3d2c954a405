"""The kinds of failure, and the slices in which there are most."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from wvl.explore.posts import Places, Posts
from wvl.post import MODALITIES
from wvl.results.intervals import Estimate, proportion
from wvl.results.verdicts import FALSE_ALARM, MISS, Verdicts

MIN_SLICE = 10
UNLIKELY, WEAK = 0.05, 0.6
KINDS = {
    "confident error": f"The model is surer than usual, and gives the label under {UNLIKELY:.0%}.",
    "modalities disagree": "Two modalities, each given alone, get different labels.",
    "brief cue": "Some words are on screen for about a second or less.",
    "no words in media": "Nothing was read or heard in the image or the clip.",
    "weak signal": f"The model's confidence is under {WEAK:.0%}.",
}


@dataclass(frozen=True)
class WeakSlice:
    name: str
    posts: int  # on which this error is possible
    errors: int
    rate: Estimate
    p: float  # Fisher's one-sided, against the other such posts, times the number of tests


@dataclass(frozen=True)
class WeakSlices:
    """For one kind of error."""

    rate: float  # over all the posts on which it is possible
    tried: int
    slices: list[WeakSlice]


def kinds(answers: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """For each of these posts, which of KINDS hold. `verdicts` are those of the whole run."""
    alone = [answers[f"alone_{modality}"] for modality in MODALITIES]
    differ = [(a != b) & (a != "") & (b != "") for a, b in combinations(alone, 2)]
    has_media = (answers.image != "") | (answers.video != "")
    wordless = (answers.image_text == "") & (answers.video_text == "") & (answers.speech == "")
    flags = [
        _confident_errors(verdicts).reindex(answers.index, fill_value=False),
        differ[0] | differ[1] | differ[2],
        answers.brief != "",
        has_media & wordless,
        answers.confidence < WEAK,
    ]
    return pd.DataFrame(dict(zip(KINDS, flags, strict=True)))


def _confident_errors(verdicts: Verdicts) -> "pd.Series[bool]":
    """Usual is the model's mean probability for the class it names, on posts of that class."""
    table, scored = verdicts.table, verdicts.scored
    given = (scored.probabilities * scored.possible).sum(1)
    usual = pd.Series(given).groupby(scored.truth).mean()
    usual = usual.reindex(range(len(scored.classes)), fill_value=1)
    is_sure = table.confidence >= usual.to_numpy()[scored.predicted]
    return table.wrong & (given < UNLIKELY) & is_sure


def weakest_slices(posts: Posts, verdicts: Verdicts, count: int = 5) -> dict[str, WeakSlices]:
    """For false alarms and for misses, the slices whose errors are least likely to be chance."""
    scored = verdicts.scored
    places = posts.table.index.get_indexer(verdicts.table.index)
    outcomes = verdicts.table.outcome
    positive = scored.possible[:, 0] & scored.single
    errors = {
        "false alarms": (places[~scored.possible[:, 0]], places[outcomes == FALSE_ALARM]),
        "misses": (places[positive], places[outcomes == MISS]),
    }
    return {
        name: _weakest(posts, possible, made, count)
        for name, (possible, made) in errors.items()
        if len(made)
    }


def _weakest(posts: Posts, possible: Places, made: Places, count: int) -> WeakSlices:
    is_possible, is_made = np.zeros((2, len(posts.table)), bool)
    is_possible[possible], is_made[made] = True, True
    counts = {name: (is_possible[at].sum(), is_made[at].sum()) for name, at in posts.slices.items()}
    table = pd.DataFrame.from_dict(counts, orient="index", columns=["posts", "errors"], dtype=int)
    tried = table[table.posts.between(MIN_SLICE, len(possible) - 1)]
    rate = len(made) / len(possible)
    worse = tried[tried.errors > rate * tried.posts]
    chances = hypergeom.sf(worse.errors - 1, len(possible), len(made), worse.posts)
    ranked = worse.assign(chance=chances).sort_values("chance", kind="stable").head(count)
    slices = [
        WeakSlice(name, size, errors, proportion(errors, size), min(1, chance * len(tried)))
        for name, size, errors, chance in ranked.itertuples()
    ]
    return WeakSlices(rate, len(tried), slices)
