"""`wvl train TABLE`: split, train, then compare the result with the starting checkpoint."""

import shutil
import textwrap
from dataclasses import replace
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.evaluation.evaluate import evaluate
from wvl.evaluation.scoring import Scorer
from wvl.evaluation.training_posts import TRAINING_POSTS, write_training_posts
from wvl.inference.engine import Engine
from wvl.model.checkpoint import Checkpoint
from wvl.model.config import FILES
from wvl.paths import shipped
from wvl.results.comparison import Comparison, compare
from wvl.results.folder import Results
from wvl.results.runs import Manifest, ModelSource
from wvl.results.sheets import overall_report
from wvl.results.words import all_words
from wvl.tables.importers import Record
from wvl.tables.opening import open_table
from wvl.tables.splits import splits_of
from wvl.tables.spreadsheet import write_csv
from wvl.tables.table import records_of
from wvl.training import own
from wvl.training.presets import Plan
from wvl.training.samples import readable

RESULTS, BEFORE, PLAIN_CASES = "results", "before", "plain-cases"
SPLIT, WORK = "split.csv", "training"
BROKEN_SHOWN = 5
BROKEN_LETTERS = 90


def train_and_test(
    start: Analyzer, table: pd.DataFrame, plan: Plan, out: Path, manifest: Manifest
) -> None:
    """The checkpoint is put in `out` last, so that a run killed at any point resumes."""
    processes, work = Scorer(start).processes, out / WORK
    rows = readable(start, table)
    rows["split"] = splits_of(rows)
    columns = list(table.columns.drop("split", errors="ignore"))
    test = records_of(rows.loc[rows.split == "test", columns])
    tests = {out / RESULTS: (test, replace(manifest, note=_test_note(test)))}
    if start.engine.checkpoint.adapter:  # an untrained start has no answers to compare with
        tests[out / RESULTS / PLAIN_CASES] = _plain_cases(manifest)
        for folder, (posts, about) in tests.items():
            before = replace(about, title=f"{about.title}, before training")
            evaluate(Scorer(start), posts, folder / BEFORE, before)

    trained = own.train(start, rows[rows.split != "test"], plan, work)
    if processes.is_local_main_process:
        trained.save(work)
    processes.wait_for_everyone()
    saved = Checkpoint.load(work)
    scorer = Scorer(replace(start, engine=Engine(saved, start.engine.hardware)))
    for folder, (posts, about) in tests.items():
        after = replace(
            about,
            title=f"{about.title}, trained",
            provenance=replace(about.provenance, checkpoint_sha256=saved.sha256),
            model=ModelSource("checkpoint", str(out.resolve())),
        )
        evaluate(scorer, posts, folder, after)
    if processes.is_main_process:
        write_csv(out / SPLIT, rows[["id", "split"]])
        write_training_posts(out / TRAINING_POSTS, rows[rows.split == "train"])
        for name in FILES:
            (work / name).replace(out / name)
        shutil.rmtree(work)


def outcome(out: Path) -> str:
    """What training gained and broke, on the test split and on the shipped plain cases."""
    folder = out / RESULTS
    if not (folder / BEFORE).is_dir():
        trained = Results.read(folder)
        report = overall_report(trained, trained.judge())
        return f"Test split\n{report.to_text()}\n{trained.rule().sentence}"
    sections = []
    for title, after in {
        "Test split": folder,
        "Plain cases (synthetic)": folder / PLAIN_CASES,
    }.items():
        both = compare(Results.read(after / BEFORE), Results.read(after))
        both = replace(both, titles=("before", "trained"))
        sections.append("\n".join([title, str(both), *_broken(both)]))
    return "\n\n".join(sections)


def _test_note(test: list[Record]) -> str:
    note = "The test split, which neither trained nor selected anything."
    proposed = sum(row.get("label_by") == "model" for row in test)
    if proposed:
        note += f" A model set {proposed:,} of its labels: agreeing with those proves nothing."
        tqdm.write(note)
    return note


def _plain_cases(manifest: Manifest) -> tuple[list[Record], Manifest]:
    cases = open_table(shipped("examples") / "behaviour.csv")
    about = Manifest(
        "Plain cases (synthetic)",
        replace(manifest.provenance, data_sha256={cases.name: cases.digest}),
        "Short texts that a model wrote and labelled, by kind.",
        model=manifest.model,
    )
    return list(cases), about


def _broken(both: Comparison) -> list[str]:
    posts = both.broken.head(BROKEN_SHOWN)
    lines = []
    for post, words in zip(posts.to_dict("records"), all_words(posts), strict=True):
        shown = textwrap.shorten(words or post["id"], BROKEN_LETTERS)
        lines.append(f"  Broken ({post['true']}, now {post['said_second']}): {shown}")
    return lines
