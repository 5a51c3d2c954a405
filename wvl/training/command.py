"""`wvl train TABLE`: split, train, then score the test posts beside the starting checkpoint."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.evaluation.evaluate import evaluate
from wvl.evaluation.scoring import Scorer
from wvl.inference.engine import Engine
from wvl.model.checkpoint import Checkpoint
from wvl.model.config import FILES
from wvl.results.reports import Report
from wvl.results.runs import Manifest
from wvl.results.summary import overview, read_metrics
from wvl.tables.splits import splits_of
from wvl.tables.spreadsheet import write_csv
from wvl.tables.table import records_of
from wvl.training import own
from wvl.training.presets import Plan
from wvl.training.samples import readable

RESULTS, BEFORE, SPLIT, WORK = "results", "before", "split.csv", "training"


def train_and_test(
    start: Analyzer, table: pd.DataFrame, plan: Plan, out: Path, manifest: Manifest
) -> None:
    """The checkpoint is put in `out` last, so that a run killed at any point resumes."""
    processes, work = Scorer(start).processes, out / WORK
    rows = readable(start, table)
    rows["split"] = splits_of(rows)
    test = records_of(rows[rows.split == "test"][[*table.columns.drop("split", errors="ignore")]])
    note = "The test split, which neither trained nor selected anything."
    if proposed := sum(row.get("label_by") == "model" for row in test):
        note += f" A model set {proposed:,} of its labels: agreeing with those proves nothing."
        tqdm.write(note)
    if start.engine.checkpoint.adapter:
        before = replace(manifest, title=f"{manifest.title}, before training", note=note)
        evaluate(Scorer(start), test, out / RESULTS / BEFORE, before)

    trained = own.train(start, rows[rows.split != "test"], plan, work)
    if processes.is_local_main_process:
        trained.save(work)
    processes.wait_for_everyone()
    saved = Checkpoint.load(work)
    provenance = replace(manifest.provenance, checkpoint_sha256=saved.sha256)
    after = replace(manifest, title=f"{manifest.title}, trained", note=note, provenance=provenance)
    scorer = Scorer(replace(start, engine=Engine(saved, start.engine.hardware)))
    evaluate(scorer, test, out / RESULTS, after)
    if processes.is_main_process:
        write_csv(out / SPLIT, rows[["id", "split"]])
        for name in FILES:
            (work / name).replace(out / name)
        shutil.rmtree(work)


def comparison(out: Path) -> Report:
    """The trained checkpoint's figures on the test split, under the starting one's."""
    report = overview(read_metrics(out / RESULTS))
    rows = [["trained", *report.rows[0][1:]], report.rows[1]]
    if (out / RESULTS / BEFORE).is_dir():
        rows.insert(0, ["before", *overview(read_metrics(out / RESULTS / BEFORE)).rows[0][1:]])
    return replace(report, title=f"Test split: {report.title.lower()}", rows=rows)
