"""The Python API for many posts: runs, probes and comparisons. docs/python.md describes it.

What needs a model is imported where it is used, so that reading a run loads no torch.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from wvl.errors import InputError
from wvl.figures import charts
from wvl.predictions import COLUMNS, INPUT_COLUMNS
from wvl.progress import Progress
from wvl.results import comparison, layout, sheets
from wvl.results.folder import VERDICT_COLUMNS, Results
from wvl.results.groups import by_group, group_report
from wvl.results.heads import HeadEffects
from wvl.results.importing import open_pair, open_results
from wvl.results.metrics import Task
from wvl.results.outputs import claim_folder
from wvl.results.reports import Report
from wvl.results.saving import check_apart, save
from wvl.results.summary import Metrics, metrics_of
from wvl.results.verdicts import Verdicts
from wvl.results.words import all_words, error_words
from wvl.tables.opening import open_table
from wvl.tables.options import TableOptions

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from wvl.evaluation.classifiers import Classifier, Model
    from wvl.evaluation.reliance import Reliance

CURVES = {
    "roc": charts.roc,
    "precision_recall": charts.precision_recall,
    "reliability": charts.reliability,
}
FIGURES = ["confusion", *CURVES, "map"]
# A name in `posts`, or a value for each post.
Column: TypeAlias = str | pd.Series | Sequence[Any] | NDArray[Any]
QUIET_SECONDS = 2  # work that ends sooner shows no progress bar


@dataclass(eq=False)
class Run:
    """A classifier's answers on a table. `evaluate` and `load_run` make one."""

    results: Results
    classifier: Classifier | None = None  # loaded when a question first needs it

    @property
    def title(self) -> str:
        return self.results.manifest.title

    @property
    def folder(self) -> Path | None:
        return self.results.folder

    @cached_property
    def posts(self) -> pd.DataFrame:
        """The posts with their predictions, in the table's order."""
        table, rule = self.results.table, self.results.rule()
        verdicts = rule.judge(table).table[VERDICT_COLUMNS].reindex(table.index)
        verdicts[["said", "confidence"]] = rule.answers(table)[["said", "confidence"]]
        verdicts = verdicts.fillna({"true": "", "said": "", "outcome": "", "wrong": False})
        shown = ["id", *INPUT_COLUMNS[:3], "label", *COLUMNS[1:], *self.results.slice_columns]
        return pd.concat([table[[*shown, "fingerprint"]], verdicts.astype({"wrong": bool})], axis=1)

    @cached_property
    def metrics(self) -> Metrics:
        """As in metrics.json; empty where no post has a label."""
        return metrics_of(self.results)

    def by(
        self, column: Column, task: Task | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """Flag, false-alarm and miss rates for each value of a column, or of a Series."""
        rule = self.results.rule(task, threshold)
        return by_group(rule, self.results.table, self._values(column))

    def table(
        self, name: str = "overall", task: Task | None = None, threshold: float | None = None
    ) -> Report:
        """A table to publish: "overall", "classes", "confusion", or a column's groups."""
        reports = {
            "overall": sheets.overall_report,
            "classes": sheets.class_report,
            "confusion": sheets.matrix_report,
        }
        if name in reports:
            return reports[name](self.results, self._judged(task, threshold))
        groups = self.by(name, task, threshold)
        return group_report(self.results, self.results.rule(task, threshold), groups)

    def figure(
        self,
        name: str,
        task: Task | None = None,
        threshold: float | None = None,
        colour: Column | None = None,
    ) -> Figure:
        """A Plotly figure: one of FIGURES. The map is coloured by a column of `posts`."""
        if name not in FIGURES:
            raise InputError(f"There is no figure {name!r}. There are: {', '.join(FIGURES)}.")
        if name == "map":
            if colour is None:
                colour = "outcome" if (self.posts.outcome != "").any() else "said"
            words = all_words(self.results.table)
            hover = words.where(words != "", self.posts.id)
            return charts.scatter_map(self._map, self._values(colour), hover)
        verdicts = self._judged(task, threshold)
        if name == "confusion":
            return charts.confusion(verdicts)
        return CURVES[name]({self.title: verdicts})

    def where(self, *conditions: Column) -> Run:
        """The run on the posts that meet each condition: a mask over `posts`, or `column=value`."""
        chosen = pd.Series(True, self.posts.index)
        for condition in conditions:
            if isinstance(condition, str):
                chosen &= self._meets(condition)
            else:
                chosen &= self._values(condition).fillna(False).astype(bool)
        if not chosen.any():
            raise InputError(f"No post of {self.title} meets the conditions.")
        return Run(self.results.only(chosen), self.classifier)

    def probe(
        self,
        out: str | Path | None = None,
        model: Model = None,
        device: str | None = None,
        **changes: Any,
    ) -> Run:
        """The run on changed posts. `changes` are the fields of `wvl.evaluation.changes.Probe`."""
        from wvl.evaluation.changes import Probe

        probe = Probe.parse(**changes)
        with _claimed(out, self.results) as folder, _progress_bar() as progress:
            from wvl.evaluation.probes import run_probe

            classifier = self._classifier(model, device)
            return Run(run_probe(self.results, classifier, probe, folder, progress), classifier)

    def reliance(
        self,
        out: str | Path | None = None,
        model: Model = None,
        device: str | None = None,
        sample: int | None = None,
    ) -> Reliance:
        """What does it rely on? Drops and shuffles each part of the posts in turn."""
        from wvl.evaluation.reliance import SAMPLE, reliance

        size = SAMPLE if sample is None else sample
        with _claimed(out, self.results) as folder, _progress_bar() as progress:
            return reliance(self.results, self._classifier(model, device), folder, progress, size)

    def words(
        self, test: bool = True, model: Model = None, device: str | None = None
    ) -> pd.DataFrame:
        """The words behind false alarms and misses. With `test`, each is deleted to check it."""
        verdicts = self._judged()
        if not test:
            return error_words(verdicts)
        from wvl.evaluation.word_tests import tested_words

        with _progress_bar() as progress:
            return tested_words(self.results, verdicts, self._classifier(model, device), progress)

    def heads(
        self, model: Model = None, device: str | None = None, sample: int | None = None
    ) -> HeadEffects:
        """Each head's effect, and how well gate and attention agree with measured effects."""
        from wvl.evaluation.attention_study import SAMPLE, study_attention

        size = SAMPLE if sample is None else sample
        with _progress_bar() as progress:
            return study_attention(self.results, self._classifier(model, device), progress, size)

    def clusters(self) -> layout.Clusters:
        """The failures, grouped by their embeddings."""
        return layout.failure_clusters(self.results, self._judged())

    def nearest_training_posts(self, post_id: str, count: int = 5) -> pd.DataFrame:
        from wvl.evaluation.training_posts import training_posts

        table = self.results.table
        words = all_words(table[table.id == str(post_id)])
        if words.empty:
            raise InputError(f"{self.title} has no post {post_id}.")
        return training_posts(self.results.manifest).nearest(words.iloc[0], count)

    def save(self, out: str | Path) -> Run:
        """Writes a result folder, which `wvl app --results` opens."""
        with _claimed(out, self.results):
            return Run(save(self.results, Path(out)), self.classifier)

    def __repr__(self) -> str:
        return f"<Run: {self._heading}>"

    def _repr_html_(self) -> str:
        heading = f"<p><b>{escape(self._heading)}</b></p>"
        if self.results.judge().table.empty:
            counts = self.posts.said.value_counts().to_frame("posts")
            return f"{heading}{counts.to_html(border=0)}"
        return heading + "".join(
            self.table(name)._repr_html_() for name in ("overall", "confusion")
        )

    @property
    def _heading(self) -> str:
        model = self.results.manifest.model.title
        return f"{model} on {self.title}, {len(self.results.table):,} posts"

    @cached_property
    def _map(self) -> pd.DataFrame:
        return layout.post_map(self.results)

    def _values(self, column: Column) -> pd.Series:
        """A value for each post, indexed as `posts` is."""
        if isinstance(column, str):
            if column not in self.posts:
                own = ", ".join(self.results.slice_columns) or "none"
                raise InputError(f"{self.title} has no column {column!r}. Its own columns: {own}.")
            return self.posts[column]
        index = self.posts.index
        if not isinstance(column, pd.Series):
            if np.shape(column) != index.shape:
                raise InputError(
                    f"Give a column's name, or a value for each of {len(index):,} posts."
                )
            return pd.Series(column, index)
        # The index of the user's own table would pair its values with other posts.
        whole = (self.results.whole or self.results).table.index
        if not (column.index.equals(index) or column.index.equals(whole)):
            raise InputError(
                "The Series is not indexed as the run's `posts` are. Make it from `posts`, or "
                "pass its `.to_numpy()` if it is in the posts' order."
            )
        return column.loc[index]

    def _meets(self, condition: str) -> pd.Series:
        column, sign, value = condition.partition("=")
        if not sign:
            raise InputError(f"A condition is written COLUMN=VALUE, not {condition!r}.")
        return self._values(column).astype(str) == value

    def _judged(self, task: Task | None = None, threshold: float | None = None) -> Verdicts:
        verdicts = self.results.judge(task, threshold)
        if verdicts.table.empty:
            raise InputError(f"No post of {self.title} has a label that can be scored.")
        return verdicts

    def _classifier(self, model: Model, device: str | None) -> Classifier:
        from wvl.evaluation.classifiers import classifier_of

        if model is not None or self.classifier is None:
            self.classifier = classifier_of(self.results.manifest, model, device)
        return self.classifier


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(comparison.Comparison):
    """What changes from one run to another. `compare` makes one."""

    def figure(self, name: str = "roc") -> Figure:
        """Both runs' curves in one Plotly figure."""
        if name not in CURVES:
            raise InputError(f"There is no curve {name!r}. There are: {', '.join(CURVES)}.")
        return CURVES[name](dict(zip(self.names, self.verdicts, strict=True)))


def evaluate(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    model: Model = None,
    *,
    title: str | None = None,
    checkpoint: str | Path | None = None,
    device: str | None = None,
    unlabelled: bool = False,
    **table_options: Any,
) -> Run:
    """Scores a table. Without `out`, the run is kept in memory only."""
    if model is not None and checkpoint is not None:
        raise InputError("Give either `model` or `checkpoint`.")
    model = checkpoint if model is None else model
    options = TableOptions.parse(table_options)
    posts = open_table(table, options)
    posts.check_labels(needed=False)
    for note in posts.unread:
        warnings.warn(note, stacklevel=2)
    if not (posts.survey.labels or unlabelled):
        warnings.warn(f"{posts.name} has no labels, so no metrics.", stacklevel=2)
    from wvl.evaluation import evaluate as evaluating
    from wvl.evaluation.classifiers import load_classifier
    from wvl.evaluation.scoring import Scorer

    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(TemporaryDirectory()))
        stack.enter_context(claim_folder(folder, posts))
        classifier = load_classifier(model, options.labels, device)
        manifest = evaluating.manifest_for(classifier, posts, "wvl.evaluate", model)
        manifest = replace(manifest, title=title or manifest.title)
        with tqdm(total=len(posts), unit="post", delay=QUIET_SECONDS, leave=False) as bar:
            evaluating.evaluate(
                Scorer(classifier, bar.update, warn=bar.write), posts, folder, manifest
            )
        run = Run(Results.read(folder), classifier)
        if out is None:
            run.metrics = metrics_of(run.results)  # read before the folder goes
            run.results = replace(run.results, folder=None)
    return run


def load_run(
    folder: str | Path,
    like: Run | str | Path | None = None,
    labels: Mapping[Any, str] | None = None,
    score_column: str | None = None,
) -> Run:
    """A result folder, or another model's predictions, which take their posts from `like`."""
    meanings = TableOptions.parse({"labels": labels}).labels
    known = None if like is None else _results(like)
    return Run(open_results(Path(folder), known, meanings, score_column))


def compare(
    first: Run | str | Path,
    second: Run | str | Path,
    task: Task | None = None,
    threshold: float | None = None,
) -> Comparison:
    """What changes from `first` to `second`. Either may be a path, as for `load_run`."""
    found = comparison.compare(*open_pair(_given(first), _given(second)), task, threshold)
    return Comparison(*(getattr(found, one.name) for one in fields(found)))


def results_table(*runs: Run | str | Path, task: Task | None = None) -> Report:
    """A table to publish, with a row for each run."""
    return sheets.results_table([_results(run) for run in runs], task)


def _given(run: Run | str | Path) -> Results | Path:
    return run.results if isinstance(run, Run) else Path(run)


def _results(run: Run | str | Path) -> Results:
    return run.results if isinstance(run, Run) else open_results(Path(run))


@contextmanager
def _claimed(out: str | Path | None, source: Results) -> Iterator[Path | None]:
    if out is None:
        yield None
        return
    check_apart(Path(out), source)
    with claim_folder(Path(out), None):
        yield Path(out)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    with tqdm(
        total=1, bar_format="{l_bar}{bar}| {elapsed}", delay=QUIET_SECONDS, leave=False
    ) as bar:

        def show(step: str, done: float) -> None:
            bar.set_description(step, refresh=False)
            bar.update(done - bar.n)

        yield show
