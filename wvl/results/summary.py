"""A result folder's metrics.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wvl.files import atomic_write
from wvl.predictions import sources_of
from wvl.results.baselines import baselines_of
from wvl.results.folder import Results
from wvl.results.intervals import Estimate, Floats
from wvl.results.metrics import METRIC_NAMES, Task
from wvl.results.provenance import FORMAT_VERSION
from wvl.results.reports import Cell, Report
from wvl.results.runs import TFIDF_COLUMNS, beside
from wvl.results.verdicts import Rule, Verdicts, class_names
from wvl.tables.spreadsheet import write_csv

TWO_WAY: dict[str, Task] = {"flagged_or_clean": "flagged or clean", "toxic_or_not": "toxic or not"}
Metrics = dict[str, Any]


def usable(predictions: pd.DataFrame) -> "pd.Series[bool]":
    return (predictions.label != "") & (predictions.error == "")


def summarise(
    predictions: pd.DataFrame,
    tfidf: Floats | None = None,
    label_names: Mapping[str, str] | None = None,
    task: Task | None = None,
) -> Metrics:
    """`tfidf` has a row for each prediction, of NaN where it has no answer."""
    if tfidf is not None:
        predictions = predictions.assign(**dict(zip(TFIDF_COLUMNS, tfidf.T, strict=True)))
    scored = predictions[usable(predictions)]
    return {
        "format_version": FORMAT_VERSION,
        "failed": int((predictions.error != "").sum()),
        **_section(predictions, label_names, task),
        "per_source": {
            source: _section(scored[scored.source == source], label_names)
            for source in sources_of(scored)
        },
    }


def write_summary(
    folder: Path,
    predictions: pd.DataFrame,
    tfidf: Floats,
    label_names: Mapping[str, str] | None = None,
) -> None:
    """metrics.json, and the baseline's answers, from which the app scores it on any slice."""
    answers = pd.DataFrame(tfidf, columns=TFIDF_COLUMNS)
    write_csv(folder / "baselines.csv", beside("baselines", answers, predictions.id), digits=5)
    write_metrics(folder, summarise(predictions, tfidf.round(5), label_names))


def write_metrics(folder: Path, metrics: Metrics) -> None:
    with atomic_write(folder / "metrics.json") as part:
        part.write_text(json.dumps(metrics, indent=1) + "\n")


def read_metrics(folder: Path) -> Metrics:
    return dict(json.loads((folder / "metrics.json").read_bytes()))


def metrics_of(results: Results) -> Metrics:
    """The stored figures, unless they are absent or were defined otherwise; {} with no labels."""
    if not (results.table.label != "").any():
        return {}
    if results.folder and not results.whole and (results.folder / "metrics.json").is_file():
        stored, verdicts = read_metrics(results.folder), results.judge()
        is_current = stored.get("format_version") == FORMAT_VERSION
        # Format 1 scored two plain labels on three classes, and set labels as their likeliest.
        is_unchanged = stored.get("task") == verdicts.task and verdicts.scored.single.all()
        if (is_current or is_unchanged) and not verdicts.rule.own_decision:
            return stored
    return summarise(results.table, None, results.manifest.label_names, results.rule().task)


def overview(metrics: Metrics) -> Report:
    """The headline figures of a metrics.json, beside its baselines'."""
    sections = {"ours": metrics, **metrics["baselines"]}
    rows: list[list[Cell]] = [
        [name, found["posts"], *(Estimate(found[m], *found["intervals"][m]) for m in METRIC_NAMES)]
        for name, found in sections.items()
        if found
    ]
    columns = ["Model", "Posts", *METRIC_NAMES.values()]
    return Report(metrics["task"].capitalize(), "", columns, rows)


def summary_text(metrics: Metrics) -> str:
    """What a command prints of a metrics.json."""
    matrix = pd.DataFrame.from_dict(metrics["confusion"], orient="index")
    shown = matrix.rename(index="true {}".format, columns="said {}".format)
    return f"{overview(metrics).to_text()}\n{shown.to_string()}\n\n{metrics['rule']}"


def _section(
    posts: pd.DataFrame, label_names: Mapping[str, str] | None, task: Task | None = None
) -> Metrics:
    verdicts = Rule.of(posts, label_names, task).judge(posts)
    # The keys of `per_class` are our own labels where the table has just two of those.
    keys = class_names([label for label in posts.label.unique() if label], verdicts.task, {})
    section = _figures(verdicts, keys)
    for name, other in TWO_WAY.items():
        is_same = other == verdicts.task
        view = verdicts if is_same else Rule.of(posts, label_names, other).judge(posts)
        section[name] = _figures(view, view.scored.classes)
    baselines = {name: _figures(found, keys) for name, found in baselines_of(verdicts).items()}
    return section | {"baselines": {name: baselines.get(name) for name in ("majority", "tfidf")}}


def _figures(verdicts: Verdicts, keys: tuple[str, ...]) -> Metrics:
    found, matrix = verdicts.estimates, verdicts.matrix
    per_class = {}
    for key, ours, name in zip(keys, verdicts.scored.classes, verdicts.rule.names, strict=True):
        per_class[key] = {"name": name, "posts": int(matrix.loc[name].sum())}
        for metric in ("precision", "recall", "f1"):
            estimate = found[f"{ours}/{metric}"]
            per_class[key][metric] = {x: getattr(estimate, x) for x in ("value", "low", "high")}
    return {
        "task": verdicts.task,
        "rule": verdicts.rule.sentence,
        "posts": len(verdicts.table),
        **{name: found[name].value for name in METRIC_NAMES},
        "intervals": {name: [found[name].low, found[name].high] for name in METRIC_NAMES},
        "confusion": matrix.to_dict("index"),
        "per_class": per_class,
    }
