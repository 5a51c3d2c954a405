"""`wvl evaluate`: from a table to a result folder."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from wvl.evaluation.classifiers import Classifier, Model, source_of
from wvl.evaluation.scoring import Scorer
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import READ_CHANNELS
from wvl.predictions import with_inputs
from wvl.results import baselines
from wvl.results.embeddings import embeddings_writer, unpacked
from wvl.results.foreign import own_names
from wvl.results.intervals import Floats
from wvl.results.provenance import Provenance, write_json
from wvl.results.runs import WORK, Manifest, beside, identified
from wvl.results.summary import usable, write_summary
from wvl.tables.importers import Record
from wvl.tables.splits import groups_of
from wvl.tables.spreadsheet import csv_writer
from wvl.tables.table import Table

TFIDF_POSTS = 10_000  # of a larger table, the baseline is measured on a sample
METRIC_COLUMNS = ["id", *PROBABILITY_COLUMNS, "error", "label", "group", "source"]
Records = Table | Collection[Record]


def manifest_for(
    classifier: Classifier, table: Table, command: str, name: Model = None
) -> Manifest:
    """What a run records of its origin. `name` is what the classifier was loaded from."""
    return Manifest(
        table.name,
        Provenance(classifier.identity, {table.name: table.digest}, command),
        model=source_of(classifier, name),
        label_names=own_names(table.label_names),
        table_notes=table.notes,
    )


def evaluate(scorer: Scorer, records: Records, out: Path, manifest: Manifest) -> int:
    """Write a result folder, with metrics if any post has a label. Returns how many rows failed."""
    batches = scorer.batches(records, out / WORK)
    failed = 0
    if scorer.processes.is_main_process:
        table = _write_batches(batches, len(records), out)
        failed = int((table.error != "").sum())
        for stale in ("metrics.json", "baselines.csv"):
            (out / stale).unlink(missing_ok=True)
        if "label" in table and (table.label != "").any():
            write_summary(out, table, _tfidf(table), manifest.label_names)
        write_json(out / "run.json", manifest)
    else:
        list(batches)  # does this process's share, which the main one is handed
    scorer.forget(out / WORK)
    return failed


def all_words(posts: pd.DataFrame, read: pd.DataFrame) -> pd.Series:
    """Each post's typed words and the words read from its media."""
    typed = posts.text.to_numpy() if "text" in posts else ""
    first, *others = (read[channel] for channel in READ_CHANNELS)
    return (typed + " " + first.str.cat(others, sep=" ")).astype(str)


def _write_batches(
    batches: Iterable[tuple[pd.DataFrame, pd.DataFrame]], count: int, out: Path
) -> pd.DataFrame:
    """Returns the few columns that the metrics need, so that no table is held whole."""
    rng = np.random.default_rng(0)
    kept = []
    with (
        csv_writer(out / "predictions.csv") as write_predictions,
        csv_writer(out / "posts.csv") as write_posts,
        csv_writer(out / "signals.csv") as write_signals,
        embeddings_writer(out, count) as write_embeddings,
    ):
        for posts, answers in batches:
            predictions = with_inputs(answers, posts)
            write_predictions(predictions)
            write_posts(beside("posts", identified(posts, answers, out), posts.id))
            write_signals(beside("signals", answers, posts.id))
            if "embedding" in answers:
                write_embeddings(unpacked(answers.embedding))
            is_sampled = rng.random(len(posts)) * count < TFIDF_POSTS
            words = all_words(posts, answers).where(is_sampled, "")
            kept.append(predictions.filter(METRIC_COLUMNS).assign(words=words))
    return pd.concat(kept, ignore_index=True)


def _tfidf(table: pd.DataFrame) -> Floats:
    """Cross-validated on the table itself. NaN for the rows that it was not asked about."""
    rows = table[usable(table) & (table.words != "")]
    chances = np.full((len(table), len(LABELS)), np.nan)
    folded = baselines.tfidf_out_of_fold(rows.words, rows.label, groups_of(rows))
    if folded is not None:
        chances[rows.index] = folded
    return chances
