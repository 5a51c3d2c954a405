"""`wvl evaluate`: from a table to a result folder."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from wvl.evaluation.scoring import Scorer
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import READ_CHANNELS
from wvl.predictions import with_inputs
from wvl.results import baselines
from wvl.results.provenance import write_json
from wvl.results.runs import WORK, Manifest, beside, identified
from wvl.results.summary import usable, write_summary
from wvl.tables.importers import Record
from wvl.tables.splits import groups_of
from wvl.tables.spreadsheet import csv_writer
from wvl.tables.table import Table

TFIDF_POSTS = 10_000  # of a larger table, the baseline is measured on a sample
Records = Table | Collection[Record]


def evaluate(scorer: Scorer, records: Records, out: Path, manifest: Manifest) -> int:
    """Write a result folder, with metrics if any post has a label. Returns how many rows failed.

    TF-IDF is cross-validated on the table itself, which the model never saw.
    """
    rng, main = np.random.default_rng(0), scorer.processes.is_main_process
    kept = []  # what the metrics need, which is little
    with ExitStack() as files:
        names = ["predictions", "posts", "signals"] if main else []
        write = {name: files.enter_context(csv_writer(out / f"{name}.csv")) for name in names}
        for posts, answers in scorer.batches(records, out / WORK):
            predictions = with_inputs(answers, posts)
            write["predictions"](predictions)
            write["posts"](beside("posts", identified(posts, answers, out), posts.id))
            write["signals"](beside("signals", answers, posts.id))
            sampled = rng.random(len(posts)) * len(records) < TFIDF_POSTS
            needed = predictions.filter(
                ["id", *PROBABILITY_COLUMNS, "error", "label", "group", "source"]
            )
            kept.append(needed.assign(words=all_words(posts, answers).where(sampled, "")))
    failed = 0
    if main:
        table = pd.concat(kept, ignore_index=True)
        failed = int((table.error != "").sum())
        for stale in ("metrics.json", "baselines.csv"):
            (out / stale).unlink(missing_ok=True)
        if "label" in table and (table.label != "").any():
            write_summary(out, table, _tfidf(table), manifest.label_names)
        write_json(out / "run.json", manifest)
    scorer.forget(out / WORK)
    return failed


def all_words(posts: pd.DataFrame, read: pd.DataFrame) -> pd.Series:
    """Each post's typed words and the words read from its media."""
    typed = posts.text.to_numpy() if "text" in posts else ""
    first, *others = (read[channel] for channel in READ_CHANNELS)
    return (typed + " " + first.str.cat(others, sep=" ")).astype(str)


def _tfidf(table: pd.DataFrame) -> "np.ndarray":
    """NaN for the rows that it was not asked about."""
    rows = table[usable(table) & (table.words != "")]
    chances = np.full((len(table), len(LABELS)), np.nan)
    folded = baselines.tfidf_out_of_fold(rows.words, rows.label, groups_of(rows))
    if folded is not None:
        chances[rows.index] = folded
    return chances
