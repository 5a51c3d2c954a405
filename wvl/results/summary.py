"""A result folder's metrics.json."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wvl.labels import PROBABILITY_COLUMNS
from wvl.predictions import sources_of
from wvl.results import baselines
from wvl.results.metrics import (
    METRIC_NAMES,
    Estimate,
    Floats,
    Task,
    estimates,
    natural_task,
    score,
)
from wvl.results.provenance import FORMAT_VERSION
from wvl.results.reports import Cell, Report
from wvl.tables.splits import groups_of

TWO_WAY: dict[str, Task] = {"flagged_or_clean": "flagged or clean", "toxic_or_not": "toxic or not"}


def usable(predictions: pd.DataFrame) -> "pd.Series[bool]":
    return (predictions.label != "") & (predictions.error == "")


def summarise(predictions: pd.DataFrame, tfidf: Floats) -> dict[str, Any]:
    """`tfidf` has a row for each prediction, of NaN where it has no answer."""

    def section(chosen: "pd.Series[bool]") -> dict[str, Any]:
        rows = predictions[chosen]
        task, ours = natural_task(rows.label), rows[PROBABILITY_COLUMNS].to_numpy()
        asked = chosen & ~np.isnan(tfidf[:, 0])
        others = {
            "majority": _figures(rows, baselines.majority(rows.label), task),
            "tfidf": _figures(predictions[asked], tfidf[asked], task) if asked.any() else None,
        }
        two_way = {name: _figures(rows, ours, view) for name, view in TWO_WAY.items()}
        return _figures(rows, ours, task) | two_way | {"baselines": others}

    scored = usable(predictions)
    sources = sources_of(predictions[scored])
    return (
        {"format_version": FORMAT_VERSION, "failed": int((predictions.error != "").sum())}
        | section(scored)
        | {"per_source": {s: section(scored & (predictions.source == s)) for s in sources}}
    )


def write_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1) + "\n")


def read_metrics(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "metrics.json").read_bytes()))


def overview(metrics: dict[str, Any]) -> Report:
    """The headline figures of a metrics.json, beside its baselines'."""
    sections = {"ours": metrics} | {
        name: found for name, found in metrics["baselines"].items() if found
    }
    rows: list[list[Cell]] = [
        [name, found["posts"], *(Estimate(found[m], *found["intervals"][m]) for m in METRIC_NAMES)]
        for name, found in sections.items()
    ]
    return Report(
        metrics["task"].capitalize(), "", ["Model", "Posts", *METRIC_NAMES.values()], rows
    )


def _figures(rows: pd.DataFrame, probabilities: Floats, task: Task) -> dict[str, Any]:
    scored = score(rows.label, probabilities, task)
    found = estimates(scored, groups_of(rows))
    overall = {name: estimate for name, estimate in found.items() if "/" not in name}
    return {
        "task": task,
        "posts": len(scored.truth),
        **{name: estimate.value for name, estimate in overall.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in overall.items()},
        "per_class": {
            name: {"posts": int((scored.truth == index).sum())}
            | {
                metric: {k: v for k, v in asdict(found[f"{name}/{metric}"]).items() if k != "sd"}
                for metric in ("precision", "recall", "f1")
            }
            for index, name in enumerate(scored.classes)
        },
    }
