"""Plots of a run's quality, and of an ablation."""

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from wvl.figures.canvas import figure, to_svg
from wvl.figures.style import COLOURS
from wvl.results.metrics import Estimate, Scored
from wvl.results.reports import Report

POINTS = 200  # of one curve
_LINES = ["-", "--", ":"]


def curves(scored: Scored) -> dict[str, str]:
    """SVG by title. ROC and precision-recall need posts both in and out of some class."""
    roc, precision_recall = {}, {}
    for index, name in enumerate(
        scored.classes[:1] if len(scored.classes) == 2 else scored.classes
    ):
        decided = scored.single
        truth, chances = scored.possible[decided, index], scored.probabilities[decided, index]
        if truth.any() and not truth.all():
            roc[name] = roc_curve(truth, chances)[:2]
            precision_recall[name] = precision_recall_curve(truth, chances)[1::-1]
    posts, confidence, right = scored.reliability()
    filled = posts > 0
    reliability = {"": (confidence[filled] / posts[filled], right[filled] / posts[filled])}
    plots = {
        "ROC": (roc, "False positive rate", "True positive rate"),
        "Precision and recall": (precision_recall, "Recall", "Precision"),
        "Reliability": (reliability, "Confidence", "Share that is right"),
    }
    drawn = {}
    for title, (lines, x_name, y_name) in plots.items():
        if not lines:
            continue
        with figure(3.4, 3.1, None) as plot:
            axes = plot.add_axes(
                (0.16, 0.15, 0.8, 0.8), xlim=(0, 1.02), ylim=(0, 1.02), xlabel=x_name, ylabel=y_name
            )
            if title != "Precision and recall":
                axes.plot([0, 1], [0, 1], color="#999999", linewidth=0.7)
            for (name, (x, y)), dashes in zip(lines.items(), _LINES, strict=False):
                some = np.unique(np.linspace(0, len(x) - 1, POINTS).astype(int))
                axes.plot(
                    x[some],
                    y[some],
                    dashes,
                    color=COLOURS.get(name, "#888888"),
                    label=name,
                    marker="" if name else "o",
                )
            if title != "Reliability":
                axes.legend(loc="lower right" if title == "ROC" else "lower left")
            drawn[title] = to_svg(plot)
    return drawn


def differences(report: Report) -> str:
    """The last column of an ablation table, with its intervals."""
    rows = [(str(row[0]), row[-1]) for row in report.rows if isinstance(row[-1], Estimate)]
    with figure(6.5, 0.8 + 0.28 * len(rows)) as plot:
        axes = plot.add_subplot(xlabel=f"{report.columns[-1]}, against the full model")
        axes.axvline(0, color="#999999", linewidth=0.7)
        for place, (_, estimate) in enumerate(rows):
            value, *ends = np.array([estimate.value, estimate.low, estimate.high], float)
            axes.plot(ends, [place, place], color="#888888", linewidth=2)
            axes.plot([value], [place], "o", color="#888888")
        axes.set_yticks(range(len(rows)), [name for name, _ in rows])
        axes.invert_yaxis()
        return to_svg(plot)
