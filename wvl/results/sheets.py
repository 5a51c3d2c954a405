"""The tables of a run's figures, each with a caption that names model, data and task."""

from collections.abc import Sequence
from dataclasses import replace

from wvl.errors import InputError
from wvl.results import baselines
from wvl.results.folder import Results
from wvl.results.intervals import Estimate, interval_note
from wvl.results.metrics import METRIC_NAMES, Task
from wvl.results.reports import Cell, Report
from wvl.results.verdicts import Rule, Verdicts

CLASS_METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "roc_auc": "ROC-AUC"}
HEADLINE_METRICS = ("accuracy", "macro_f1", "roc_auc", "calibration_error")


def captioned(report: Report, results: Results, rule: Rule, posts: int) -> Report:
    """The report, as one about so many posts of this run."""
    manifest = results.manifest
    subject = f"{manifest.model.title} on {manifest.title} ({posts:,} posts). {rule.sentence}"
    return replace(report, provenance=manifest.provenance, run=manifest.title, subject=subject)


def matrix_report(results: Results, verdicts: Verdicts, rates: bool = False) -> Report:
    rows: list[list[Cell]] = []
    for name, counts in verdicts.matrix.iterrows():
        total = int(counts.sum())
        if rates:
            rows.append([str(name), *(Estimate(n / total if total else None) for n in counts)])
        else:
            rows.append([str(name), *map(int, counts)])
    note = "Each cell is a share of its row." if rates else "Each cell counts posts."
    if not verdicts.scored.single.all():
        note += " A row such as toxic|neutral is right in either column."
    columns = ["True", *(f"Said {name}" for name in verdicts.rule.names)]
    title = "Confusion matrix, as rates" if rates else "Confusion matrix"
    report = Report(title, note, columns, rows)
    return captioned(report, results, verdicts.rule, len(verdicts.table))


def overall_report(results: Results, verdicts: Verdicts) -> Report:
    """A row for each metric, and a column for the model and for each baseline."""
    others = baselines.baselines_of(verdicts)
    every = [verdicts, *others.values()]
    rows: list[list[Cell]] = [["Posts", *(len(one.table) for one in every)]]
    for metric, name in METRIC_NAMES.items():
        rows.append([name, *(one.estimates[metric] for one in every)])
    note = interval_note(verdicts.groups) + _sets_note(verdicts)
    if "tfidf" in others and not results.manifest.public:
        note += " TF-IDF never saw the post that it scores."
    columns = ["Metric", "This model", *(baselines.NAMES[name] for name in others)]
    report = Report("Overall", note, columns, rows)
    return captioned(report, results, verdicts.rule, len(verdicts.table))


def class_report(results: Results, verdicts: Verdicts) -> Report:
    rows: list[list[Cell]] = []
    for ours, name in zip(verdicts.scored.classes, verdicts.rule.names, strict=True):
        figures = [verdicts.estimates[f"{ours}/{metric}"] for metric in CLASS_METRICS]
        rows.append([name, int(verdicts.matrix.loc[name].sum()), *figures])
    note = interval_note(verdicts.groups) + _sets_note(verdicts)
    columns = ["Class", "Posts", *CLASS_METRICS.values()]
    report = Report("By class", note, columns, rows)
    return captioned(report, results, verdicts.rule, len(verdicts.table))


def results_table(runs: Sequence[Results], task: Task | None = None) -> Report:
    """A row for each run, on its own posts."""
    if not runs:
        raise InputError("Choose at least one run.")
    rows: list[list[Cell]] = []
    sentences, notes = [], []
    for run in runs:
        verdicts = run.judge(task)
        if verdicts.table.empty:
            raise InputError(f"{run.manifest.title} has no labels to score.")
        figures = [verdicts.estimates[metric] for metric in HEADLINE_METRICS]
        classes = " vs ".join(verdicts.rule.names)
        model, title = run.manifest.model.title, run.manifest.title
        rows.append([model, title, classes, len(verdicts.table), *figures])
        sentences.append(verdicts.rule.sentence)
        notes.append(interval_note(verdicts.groups))
    columns = ["Model", "Data", "Classes", "Posts", *(METRIC_NAMES[m] for m in HEADLINE_METRICS)]
    subject, note = " ".join(dict.fromkeys(sentences)), " ".join(dict.fromkeys(notes))
    return Report("Results", note, columns, rows, subject=subject)


def _sets_note(verdicts: Verdicts) -> str:
    count = int((~verdicts.scored.single).sum())
    if not count:
        return ""
    return (
        f" The {count:,} posts whose label is a set of classes count only in accuracy and "
        "calibration error."
    )
