"""`wvl evaluate`: score a post table, and write a result folder."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from wvl.data.table import to_posts
from wvl.evaluation import baselines
from wvl.evaluation.metrics import (
    METRIC_NAMES,
    Estimate,
    Floats,
    Task,
    estimates,
    groups_of,
    natural_task,
    score,
)
from wvl.evaluation.provenance import FORMAT_VERSION
from wvl.evaluation.reports import Cell, Report
from wvl.evaluation.runs import Manifest, write_run
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.model.features import Features, only
from wvl.post import MODALITIES, READ_CHANNELS
from wvl.predictions import prediction_table, with_inputs

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.model.fusion import Fusion


def predict_table(analyzer: Analyzer, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions, and the signals that tell kinds of failure apart."""
    predictions, signals = [], []
    posts = to_posts(table)
    given = [" ".join(c for c in READ_CHANNELS if getattr(post, c)) for post in posts]
    for features, read in analyzer.encode(tqdm(posts, "posts", unit="post")):
        scores, gate = analyzer.fusion.score(features)
        predictions.append(prediction_table(scores.exp().numpy(), gate.numpy(), read))
        signals.append(labels_alone(analyzer.fusion, features).assign(brief=read.brief))
    return with_inputs(pd.concat(predictions), table), pd.concat(signals, ignore_index=True).assign(
        given=given
    )


def labels_alone(fusion: Fusion, features: Sequence[Features]) -> pd.DataFrame:
    """For posts with several modalities, the label that each gets by itself."""
    columns = {}
    for modality in MODALITIES:
        alone = [only(post, [modality]) if len(post) > 1 else {} for post in features]
        labels = fusion.score(alone)[0].argmax(1).tolist()
        columns[f"alone_{modality}"] = [
            LABELS[i] if p else "" for i, p in zip(labels, alone, strict=True)
        ]
    return pd.DataFrame(columns)


def all_words(posts: pd.DataFrame, read: pd.DataFrame) -> pd.Series:
    """Each post's typed words and the words read from its media."""
    typed = posts.text.to_numpy() if "text" in posts else ""
    return (typed + " " + read[list(READ_CHANNELS)].agg(" ".join, axis=1)).astype(str)


def summarise(predictions: pd.DataFrame, tfidf: Floats | None) -> dict[str, Any]:
    """The contents of metrics.json. `tfidf` has a row for each prediction."""
    usable = ((predictions.label != "") & (predictions.error == "")).to_numpy()

    def section(chosen: Any) -> dict[str, Any]:
        rows = predictions[chosen]
        task, groups = natural_task(rows.label), groups_of(rows)
        ours = rows[PROBABILITY_COLUMNS].to_numpy()
        others = {
            "majority": baselines.majority(rows.label),
            "tfidf": None if tfidf is None else tfidf[chosen],
        }
        two_way: dict[str, Task] = {
            "flagged_or_clean": "flagged or clean",
            "toxic_or_not": "toxic or not",
        }
        return (
            _figures(rows.label, ours, task, groups)
            | {name: _figures(rows.label, ours, view, groups) for name, view in two_way.items()}
            | {
                "baselines": {
                    n: None if p is None else _figures(rows.label, p, task, groups)
                    for n, p in others.items()
                }
            }
        )

    sources = predictions.source[usable].unique() if "source" in predictions else []
    return (
        {"format_version": FORMAT_VERSION, "failed": int((predictions.error != "").sum())}
        | section(usable)
        | {
            "per_source": {
                s: section(usable & (predictions.source == s).to_numpy()) for s in sources
            }
        }
    )


def evaluate(
    analyzer: Analyzer, table: pd.DataFrame, out: Path, manifest: Manifest
) -> dict[str, Any]:
    """TF-IDF is cross-validated on the table itself, which the model never saw."""
    predictions, signals = predict_table(analyzer, table)
    usable = ((predictions.label != "") & (predictions.error == "")).to_numpy()
    rows, tfidf = predictions[usable], None
    folded = baselines.tfidf_out_of_fold(
        all_words(table, predictions)[usable], rows.label, groups_of(rows)
    )
    if folded is not None:
        tfidf = np.zeros((len(table), len(LABELS)))
        tfidf[usable] = folded
    return save(out, manifest, predictions, table, signals, tfidf)


def save(
    out: Path,
    manifest: Manifest,
    predictions: pd.DataFrame,
    posts: pd.DataFrame | None,
    signals: pd.DataFrame | None,
    tfidf: Floats | None,
) -> dict[str, Any]:
    metrics = summarise(predictions, tfidf)
    out.mkdir(parents=True, exist_ok=True)
    (out / "metrics.json").write_text(json.dumps(metrics, indent=1) + "\n")
    write_run(out, manifest, predictions, posts, signals)
    return metrics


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


def _figures(
    labels: pd.Series, probabilities: Floats, task: Task, groups: pd.Series
) -> dict[str, Any]:
    scored = score(labels, probabilities, task)
    found = estimates(scored, groups)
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
