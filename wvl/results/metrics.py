"""Classification metrics. One that is undefined is NaN or None, never 0.

They are scikit-learn's definitions, which the tests check, computed here from weights so that a
resample needs no sorting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.labels import FLAGGED, LABELS, NEUTRAL, NON_TOXIC, NOT_TOXIC, TOXIC, allowed
from wvl.results.intervals import Estimate, Floats, bootstrap, proportion, share

__all__ = ["Estimate", "Floats", "bootstrap", "proportion", "share"]

Task = Literal["three classes", "flagged or clean", "toxic or not"]
# For a two-class task: its class names, and how many of LABELS the first one covers.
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
THRESHOLD = 0.5
BINS = 10


@dataclass(frozen=True)
class Scored:
    """Posts as one task sees them.

    A post whose label is a set of classes counts in accuracy and calibration. It has no one true
    class, so the figures by class, and their means, leave it out.
    """

    classes: tuple[str, ...]
    possible: NDArray[np.bool_]  # [posts, classes], what each label allows
    probabilities: Floats  # [posts, classes]
    predicted: NDArray[np.intp]
    kept: NDArray[np.bool_]  # which of the given posts these are

    @cached_property
    def single(self) -> NDArray[np.bool_]:
        """The posts whose label is one class."""
        single: NDArray[np.bool_] = self.possible.sum(1) == 1
        return single

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return self.possible[np.arange(len(self.predicted)), self.predicted]

    @cached_property
    def truth(self) -> NDArray[np.intp]:
        """For a set label: the predicted class if the set holds it, else the set's likeliest."""
        likeliest = np.where(self.possible, self.probabilities, -1).argmax(1)
        return np.where(self.right, self.predicted, likeliest)

    def measure(self, weights: Floats | None = None) -> dict[str, float]:
        """Every metric, NaN where undefined. Per-class ones are named like `toxic/recall`."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        matrix = self.matrix(weights)
        by_class = _by_class(matrix)
        posts, confidence, right = self.reliability(weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_class["roc_auc"] = self._areas(weights)
            overall = {
                "accuracy": weights @ self.right / weights.sum(),
                "macro_f1": _mean(by_class["f1"]),
                "micro_f1": matrix.trace() / matrix.sum(),
                "roc_auc": _mean(by_class["roc_auc"]),
                "calibration_error": abs(confidence - right).sum() / posts.sum(),
            }
        figures = {name: float(value) for name, value in overall.items()}
        for metric, values in by_class.items():
            for name, value in zip(self.classes, values, strict=True):
                figures[f"{name}/{metric}"] = float(value)
        return figures

    def accuracy_and_f1(self, weights: Floats) -> tuple[float, float]:
        with np.errstate(invalid="ignore"):
            accuracy = float(weights @ self.right / weights.sum())
        return accuracy, float(macro_f1(self.matrix(weights)))

    def matrix(self, weights: Floats | None = None) -> Floats:
        """[true, predicted], of the posts whose label is one class."""
        size = len(self.classes)
        counted = self.single if weights is None else weights * self.single
        cells = np.bincount(self._cells, counted, size * size)
        return cells.astype(float).reshape(size, size)

    def reliability(self, weights: Floats | None = None) -> Floats:
        """For each bin of confidence: posts, summed confidence, posts that were right."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        bins, confidence, holds = self._calibration
        sums = [np.bincount(bins, weights * x, BINS) for x in (1, confidence, holds)]
        return np.array(sums, float)

    @cached_property
    def _cells(self) -> NDArray[np.intp]:
        return self.truth * len(self.classes) + self.predicted

    @cached_property
    def _calibration(self) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
        """Each post's bin, its confidence in the likeliest class, and whether that is right."""
        best = self.probabilities.argmax(1)
        holds = self.possible[np.arange(len(best)), best]
        # Where a set label holds that class, the confidence is the whole set's probability.
        inside = (self.probabilities * self.possible).sum(1)
        confidence = np.where(holds, inside, self.probabilities.max(1, initial=0))
        return np.minimum(confidence * BINS, BINS - 1).astype(np.intp), confidence, holds

    @cached_property
    def _score_cells(self) -> list[NDArray[np.intp]]:
        """By class: twice the rank of each post's probability, plus 1 if it is in the class."""
        ranks = [np.unique(column, return_inverse=True)[1] for column in self.probabilities.T]
        return [2 * rank + inside for rank, inside in zip(ranks, self.possible.T, strict=True)]

    def _areas(self, weights: Floats) -> Floats:
        """Each class's ROC-AUC against the rest. Two classes have the same one."""
        counted = weights * self.single
        if len(self.classes) == 2:
            return np.full(2, _area(self._score_cells[0], counted))
        return np.array([_area(cells, counted) for cells in self._score_cells])


def natural_task(labels: Sequence[str] | pd.Series) -> Task:
    """Two classes where the labels tell only two apart. Neutral is not toxic unless they say so."""
    used = set(pd.unique(pd.Series(labels))) - {""}
    if used <= {TOXIC, NON_TOXIC, NOT_TOXIC} or used <= {TOXIC, NEUTRAL, NOT_TOXIC}:
        return "toxic or not"
    if used <= {TOXIC, FLAGGED, NON_TOXIC} or used <= {NEUTRAL, FLAGGED, NON_TOXIC}:
        return "flagged or clean"
    return "three classes"


def classes_allowed(labels: Sequence[str] | pd.Series, task: Task) -> NDArray[np.bool_]:
    """[posts, the task's classes]: what each label allows."""
    codes, names = pd.factorize(pd.Series(labels))
    possible = np.array([allowed(name) for name in names], bool).reshape(-1, len(LABELS))
    if task in TWO_WAY:
        _, cut = TWO_WAY[task]
        possible = np.stack([possible[:, :cut].any(1), possible[:, cut:].any(1)], 1)
    return np.asarray(possible[codes])


def predict(
    probabilities: Any, task: Task, threshold: float = THRESHOLD
) -> tuple[Floats, NDArray[np.intp]]:
    """The probabilities of the task's classes, and the class that each post is given."""
    three = np.asarray(probabilities, float).reshape(-1, len(LABELS))
    if task not in TWO_WAY:
        return three, three.argmax(1)
    _, cut = TWO_WAY[task]
    first = three[:, :cut].sum(1)
    return np.stack([first, 1 - first], 1), (first < threshold).astype(np.intp)


def score(
    labels: Sequence[str] | pd.Series,
    probabilities: Any,
    task: Task | None = None,
    threshold: float = THRESHOLD,
) -> Scored:
    """A two-class task sums probabilities, and leaves out posts whose label allows both sides."""
    task = task or natural_task(labels)
    return score_predictions(labels, *predict(probabilities, task, threshold), task)


def score_predictions(
    labels: Sequence[str] | pd.Series,
    probabilities: Floats,
    predicted: NDArray[np.intp],
    task: Task,
) -> Scored:
    """As `score`, from what `predict` returns. Posts with no label are left out."""
    possible = classes_allowed(labels, task)
    if task in TWO_WAY:
        classes, kept = TWO_WAY[task][0], possible.sum(1) == 1
        return Scored(classes, possible[kept], probabilities[kept], predicted[kept], kept)
    kept = possible.sum(1) > 0
    return Scored(LABELS, possible[kept], probabilities[kept], predicted[kept], kept)


def estimates(scored: Scored, groups: "pd.Series | None" = None) -> dict[str, Estimate]:
    """Every metric with its interval. `groups` has a value for each post given to `score`."""
    chosen = np.flatnonzero(scored.kept)
    units = chosen if groups is None else groups.to_numpy()[chosen]
    found = bootstrap(scored.measure, units, biased=["calibration_error"])
    return {name: _within_0_and_1(estimate) for name, estimate in found.items()}


def macro_f1(matrix: Floats) -> Floats:
    """Of a confusion matrix [true, predicted], or of each in a stack."""
    f1 = _by_class(matrix)["f1"]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(f1, -1) / np.isfinite(f1).sum(-1))


def _within_0_and_1(estimate: Estimate) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    return Estimate(estimate.value, max(estimate.low, 0.0), min(estimate.high, 1.0))


def _area(cells: NDArray[np.intp], weights: Floats) -> float:
    negative, positive = np.bincount(cells, weights, 2 * len(cells)).reshape(-1, 2).T
    pairs = np.float64(positive.sum() * negative.sum())
    return float(positive @ (negative.cumsum() - negative / 2) / pairs)


def _by_class(matrix: Floats) -> dict[str, Floats]:
    """Precision and F1 need posts both in the class and out of it."""
    right, true, predicted = matrix.diagonal(0, -2, -1), matrix.sum(-1), matrix.sum(-2)
    defined = (true > 0) & (true < true.sum(-1, keepdims=True))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "precision": np.where(defined, right / predicted, np.nan),
            "recall": right / true,
            "f1": np.where(defined, 2 * right / (true + predicted), np.nan),
        }


def _mean(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
