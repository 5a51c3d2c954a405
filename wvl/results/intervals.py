"""95% intervals: by resampling for any metric, and Wilson's for a proportion."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Measure = Callable[[Floats], dict[str, float]]  # from each post's weight to named figures
Groups: TypeAlias = Sequence[object] | pd.Series | NDArray[Any]
SIGNIFICANCE = 0.05  # a p-value below it counts as a finding
RESAMPLES = 500
# Above this many groups the bootstrap takes seconds, and the jackknife gives the same interval.
MAX_BOOTSTRAPPED = 5000
JACKKNIFE_BLOCKS = 40
JACKKNIFE_T = 2.023  # Student's t at 97.5%, with JACKKNIFE_BLOCKS - 1 degrees of freedom
Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None  # a 95% interval
    high: float | None = None
    sd: float | None = None


def bootstrap(
    measure: Measure, groups: Groups, biased: Collection[str] = ()
) -> dict[str, Estimate]:
    """`measure` at weights of 1, with intervals that always hold the estimate.

    Resampling inflates the figures named in `biased`, so their draws are moved until their median
    is the estimate.
    """
    whole = pd.Series(measure(np.ones(len(groups))), dtype=float)
    codes, names = pd.factorize(pd.Series(groups))
    if len(names) > MAX_BOOTSTRAPPED:
        margin = _jackknife_margin(measure, codes)
        low, high = whole - margin, whole + margin
    else:
        figures = [measure(weights) for weights in resamples(codes)]
        draws = pd.DataFrame(figures, columns=whole.index, dtype=float)
        for name in biased:
            draws[name] += whole[name] - draws[name].quantile(0.5)
        low, high = draws.quantile(0.025), draws.quantile(0.975)
    low, high = np.minimum(low, whole), np.maximum(high, whole)
    return {
        str(name): Estimate(_rounded(whole[name]), _rounded(low[name]), _rounded(high[name]))
        for name in whole.index
    }


def resamples(groups: Groups) -> Iterator[Floats]:
    """Each post's weight in each bootstrap resample of whole groups."""
    codes, names = pd.factorize(pd.Series(groups))
    if len(names) < 2:
        return
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        yield drawn[codes].astype(float)


def interval_note(groups: "pd.Series") -> str:
    """How `bootstrap` treats these posts, for a caption."""
    count = groups.nunique()
    units = "posts" if count == len(groups) else "whole groups"
    if count > MAX_BOOTSTRAPPED:
        return f"Intervals are 95%, by jackknife over {JACKKNIFE_BLOCKS} random blocks of {units}."
    return f"Intervals are 95%, from {RESAMPLES} bootstrap resamples of {units}."


def share(hits: Sequence[bool] | pd.Series | NDArray[np.bool_]) -> Estimate:
    return proportion(int(np.sum(hits)), len(hits))


def proportion(hits: int, count: int) -> Estimate:
    """With Wilson's interval, which keeps a width at 0 and at 1."""
    if not count:
        return Estimate(None)
    low, high = wilson(np.array(hits), np.array(count))
    return Estimate(hits / count, float(low), float(high))


def wilson(hits: NDArray[Any], counts: NDArray[Any]) -> tuple[Floats, Floats]:
    """The bounds for many proportions at once; NaN where the count is 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = hits / counts
        centre = (hits + Z**2 / 2) / (counts + Z**2)
        margin = Z * np.sqrt(counts * rate * (1 - rate) + Z**2 / 4) / (counts + Z**2)
    return np.clip(centre - margin, 0, rate), np.clip(centre + margin, rate, 1)


def _jackknife_margin(measure: Measure, codes: NDArray[np.intp]) -> "pd.Series[float]":
    """Half the interval's width, from leaving out each random block of groups in turn."""
    blocks = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % JACKKNIFE_BLOCKS
    figures = [measure((blocks != block).astype(float)) for block in range(JACKKNIFE_BLOCKS)]
    spread = pd.DataFrame(figures, dtype=float).std(ddof=0)
    return spread * JACKKNIFE_T * float(np.sqrt(JACKKNIFE_BLOCKS - 1))


def _rounded(number: float) -> float | None:
    return None if np.isnan(number) else round(float(number), 6)
