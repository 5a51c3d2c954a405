"""Classification metrics with bootstrap intervals. One that is undefined is None, never 0.

They are scikit-learn's definitions, which the tests check, computed here from weights so that a
resample needs no sorting.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.labels import FLAGGED, LABELS, NEUTRAL, NOT_TOXIC, allowed

Floats = NDArray[np.float64]
Task = Literal["three classes", "flagged or clean", "toxic or not"]
# For a two-way task: its class names, and how many of LABELS the first one covers.
TWO_WAY = {
    "flagged or clean": (("flagged", "clean"), 2),
    "toxic or not": (("toxic", "not toxic"), 1),
}
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "roc_auc": "ROC-AUC",
    "calibration_error": "Calibration error",
}
RESAMPLES = 500
BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None  # a 95% interval
    high: float | None = None
    sd: float | None = None


@dataclass(frozen=True)
class Scored:
    """Posts as one task sees them."""

    classes: tuple[str, ...]
    possible: NDArray[np.bool_]  # [posts, classes], what each label allows
    probabilities: Floats  # [posts, classes]
    predicted: NDArray[np.intp]
    kept: NDArray[np.bool_]  # which of the given posts these are

    @cached_property
    def truth(self) -> NDArray[np.intp]:
        """A set of classes counts as its likeliest, so it is right when it holds the prediction."""
        truth: NDArray[np.intp] = np.where(self.possible, self.probabilities, -1).argmax(1)
        return truth

    @cached_property
    def _ranks(self) -> list[NDArray[np.intp]]:
        return [np.unique(column, return_inverse=True)[1] for column in self.probabilities.T]

    def measure(self, weights: Floats | None = None) -> dict[str, float]:
        """Every metric, NaN where undefined. Per-class ones are named like `toxic/recall`."""
        size = len(self.classes)
        weights = np.ones(len(self.truth)) if weights is None else weights
        right, support, called = self._margins(weights)
        accuracy, macro_f1 = self.accuracy_and_f1(weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_class = {
                "precision": right / called,
                "recall": right / support,
                "f1": 2 * right / (support + called),
                "roc_auc": np.array([self._auc(index, weights) for index in range(size)]),
            }
            gaps = self.reliability(weights)
            overall = {
                "accuracy": accuracy,
                "macro_f1": macro_f1,
                "micro_f1": accuracy,  # one number, for one label a post
                "roc_auc": _mean(by_class["roc_auc"]),
                "calibration_error": abs(gaps[1] - gaps[2]).sum() / gaps[0].sum(),
            }
        return {name: float(value) for name, value in overall.items()} | {
            f"{name}/{metric}": float(values[index])
            for metric, values in by_class.items()
            for index, name in enumerate(self.classes)
        }

    def accuracy_and_f1(self, weights: Floats) -> tuple[float, float]:
        """Macro-F1 is over the classes that are true or predicted at least once."""
        right, support, called = self._margins(weights)
        with np.errstate(invalid="ignore"):
            return float(right.sum() / support.sum()), _mean(2 * right / (support + called))

    def _margins(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each class: right, true and predicted."""
        size = len(self.classes)
        cells = np.bincount(self.truth * size + self.predicted, weights, size * size)
        matrix = cells.astype(float).reshape(size, size)
        return matrix.diagonal(), matrix.sum(1), matrix.sum(0)

    def reliability(self, weights: Floats | None = None) -> Floats:
        """For each bin of confidence: posts, summed confidence, posts that were right."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        best = self.probabilities.argmax(1)
        # With a set label, the confidence is that of landing on the same side of the set.
        holds = self.possible[np.arange(len(best)), best]
        inside = (self.probabilities * self.possible).sum(1)
        confidence = np.where(holds, inside, self.probabilities.max(1, initial=0))
        bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
        return np.array(
            [np.bincount(bins, weights * x, BINS) for x in (1, confidence, holds)], float
        )

    def decided(self, index: int) -> NDArray[np.bool_]:
        """The posts whose label settles whether they are of this class."""
        decided: NDArray[np.bool_] = ~self.possible[:, index] | (self.possible.sum(1) == 1)
        return decided

    def _auc(self, index: int, weights: Floats) -> float:
        ranks, inside = self._ranks[index], self.possible[:, index]
        positive = np.bincount(ranks, weights * (inside & self.decided(index)))
        negative = np.bincount(ranks, weights * ~inside)
        pairs = np.float64(positive.sum() * negative.sum())
        return float((positive * (negative.cumsum() - negative / 2)).sum() / pairs)


def natural_task(labels: Sequence[str] | pd.Series) -> Task:
    """Two-way where the labels never tell neutral from one of its neighbours."""
    used = set(pd.unique(pd.Series(labels))) & {NEUTRAL, FLAGGED, NOT_TOXIC}
    if used == {FLAGGED}:
        return "flagged or clean"
    return "toxic or not" if used == {NOT_TOXIC} else "three classes"


def score(
    labels: Sequence[str] | pd.Series,
    probabilities: Any,
    task: Task | None = None,
    threshold: float = 0.5,
) -> Scored:
    """A two-way task sums probabilities, and leaves out posts whose label allows both sides."""
    task = task or natural_task(labels)
    codes, names = pd.factorize(pd.Series(labels))
    possible = np.array([allowed(name) for name in names], bool).reshape(-1, len(LABELS))[codes]
    p = np.asarray(probabilities, float).reshape(-1, len(LABELS))
    if task == "three classes":
        return Scored(LABELS, possible, p, p.argmax(1), np.ones(len(p), bool))
    classes, cut = TWO_WAY[task]
    sides = np.stack([possible[:, :cut].any(1), possible[:, cut:].any(1)], 1)
    kept = sides.sum(1) == 1
    first = p[kept, :cut].sum(1)
    predicted = (first < threshold).astype(np.intp)
    return Scored(classes, sides[kept], np.stack([first, 1 - first], 1), predicted, kept)


def resamples(groups: Sequence[object] | pd.Series | NDArray[Any]) -> Iterator[Floats]:
    """Each post's weight in each bootstrap resample of whole groups."""
    codes, names = pd.factorize(pd.Series(groups))
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES if len(names) > 1 else 0):
        drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        yield drawn[codes].astype(float)


def bootstrap(
    measure: Callable[[Floats], dict[str, float]],
    groups: Sequence[object] | pd.Series | NDArray[Any],
) -> dict[str, Estimate]:
    """`measure` at weights of 1, with percentile intervals."""
    whole = measure(np.ones(len(groups)))
    draws = pd.DataFrame([measure(weights) for weights in resamples(groups)], columns=list(whole))
    bounds = draws.astype(float).quantile([0.025, 0.975])
    return {
        name: Estimate(
            *(None if np.isnan(x) else round(float(x), 6) for x in (value, *bounds[name]))
        )
        for name, value in whole.items()
    }


def estimates(scored: Scored, groups: "pd.Series | None" = None) -> dict[str, Estimate]:
    chosen = np.flatnonzero(scored.kept)
    return bootstrap(scored.measure, chosen if groups is None else groups.to_numpy()[chosen])


def share(hits: Sequence[bool] | pd.Series | NDArray[np.bool_]) -> Estimate:
    """A proportion with its Wilson interval, which stays honest at 0 and at 1."""
    return proportion(int(np.sum(hits)), len(hits))


def proportion(hits: int, count: int) -> Estimate:
    if not count:
        return Estimate(None)
    from scipy.stats import binomtest  # a second of the app's start otherwise

    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return Estimate(hits / count, float(low), float(high))


def _mean(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
