"""`wvl crossval`: five folds, each with a fusion trained without it."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from wvl.labels import PROBABILITY_COLUMNS
from wvl.predictions import sources_of
from wvl.result import PARTS
from wvl.results.metrics import METRIC_NAMES, Estimate, natural_task, score
from wvl.results.reports import Cell, Report
from wvl.results.runs import Manifest, write_run
from wvl.training.experiment import Experiment
from wvl.training.fusion import Variant


def crossval(folds: Iterable[Experiment], out: Path, manifest: Manifest) -> Report:
    """Write every post's out-of-fold prediction, and the table of means."""
    tables, posts = [], []
    for number, fold in enumerate(folds, 1):
        (table,) = fold.predict([fold.train(Variant(), 0)], list(PARTS))
        tables.append(table.assign(fold=str(number)))
        posts.append(fold.rows)
    predictions = pd.concat(tables, ignore_index=True)
    write_run(out, manifest, predictions, None if manifest.public else pd.concat(posts))

    rows: list[list[Cell]] = []
    sources = predictions.source if sources_of(predictions) else pd.Series("", predictions.index)
    for source, group in predictions.groupby(sources):
        task = natural_task(group.label)
        figures = pd.DataFrame(
            score(fold.label, fold[PROBABILITY_COLUMNS], task).measure()
            for _, fold in group.groupby("fold")
        )
        rows.append(
            [
                str(source) or "all",
                task,
                len(group),
                *(_spread(figures[name]) for name in METRIC_NAMES),
            ]
        )
    report = Report(
        "Cross-validation",
        f"Mean ± sd over {len(tables)} stratified folds. {manifest.note}",
        ["Data", "Task", "Posts", *METRIC_NAMES.values()],
        rows,
        manifest.provenance,
        links=[{"run": ".", "source": str(source)} for source in sorted(set(sources))],
    )
    report.save(out, "crossval")
    return report


def _spread(values: "pd.Series[float]") -> Estimate:
    """Undefined if it is so in any fold."""
    if values.isna().any() or len(values) < 2:
        return Estimate(None)
    return Estimate(float(values.mean()), sd=float(values.std()))
