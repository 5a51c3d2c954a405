"""Turning a form into a job, and the work that each kind of job does.

What needs torch is imported once the worker has loaded a model, so never by two threads at once.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr
import pandas as pd
from fastapi import Request
from gradio.context import LocalContext

from wvl.errors import InputError
from wvl.evaluation.changes import Probe
from wvl.evaluation.upload import open_upload, score_upload
from wvl.explore.actions import Done
from wvl.explore.jobs import REPORT, Job, Plan, new_folder
from wvl.explore.library import UPLOAD
from wvl.explore.media import with_attention, with_pictures
from wvl.explore.query import SCOPE, Query
from wvl.explore.review.queue import REVIEW_SHARE
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.progress import Progress
from wvl.results.comparison import compare
from wvl.results.importing import open_results
from wvl.results.runs import UPLOADED
from wvl.results.saving import save
from wvl.results.words import word_report
from wvl.tables.archive import unpack
from wvl.tables.options import TableOptions
from wvl.ui.worker import Worker

if TYPE_CHECKING:
    from wvl.evaluation.classifiers import Classifier

MAX_RUNNING = 8  # of one visitor's jobs, those that wait included
RELIANCE_SAMPLE = 500
TITLES = {
    "reliance": "What does it rely on?",
    "words": "Deleting the words behind the errors",
    "heads": "Switching off each head",
}


@dataclass(frozen=True)
class Jobs:
    """One visitor's."""

    worker: Worker
    workspace: Workspace
    request: Request | None  # None for a job that resumes when the app starts

    def take_upload(self, upload: Path, form: dict[str, str]) -> Done:
        """A file that cannot be read is refused at once, and leaves nothing behind."""
        self._check_room()
        folder = new_folder(self.workspace.folder)
        try:
            path = unpack(upload, folder / UPLOADED)
            if form.get("kind") == "predictions":
                return self._import(folder, path, form)
            open_upload(folder, path, form)
        except BaseException:
            shutil.rmtree(folder)
            raise
        options = form | {"path": path.relative_to(folder).as_posix()}
        self.start(Job.create(folder, Plan("score", self._free_title(upload.name), options)))
        return Done("?view=data")  # with no run, so the other tabs open on the newest

    def _import(self, folder: Path, path: Path, form: Mapping[str, str]) -> Done:
        """Another model's predictions need no model, and so no job."""
        library = self.workspace.library
        like = library.run(form.get("like", ""))
        meanings = TableOptions.parse({"labels": form.get("labels")}, "page").labels
        posts = library.posts(like)[0].as_stored()
        results = open_results(path, posts, meanings, form.get("score_column", "").strip() or None)
        manifest = replace(results.manifest, title=self._free_title(results.manifest.title))
        save(replace(results, manifest=manifest), folder)
        return Done(Query("compare", run=UPLOAD + folder.name, against=like.key).link())

    def ask(self, query: Query, form: dict[str, Any]) -> Done:
        """A job on the posts of a run."""
        self._check_room()
        kind, options = form.get("kind"), {name: str(value) for name, value in form.items()}
        query = Selection(self.workspace.library, query).query
        if options.get("posts") != "filtered":
            query = query.only(*SCOPE)
        if kind == "probe":
            title = _probe_of(options).description
        elif kind in TITLES:
            title = TITLES[kind]
        else:
            raise InputError(f"There is no job of the kind {kind}.")
        plan = Plan(kind, title, options, query.link())
        self.start(Job.create(new_folder(self.workspace.folder), plan))
        return Done()

    def start(self, job: Job) -> None:
        work: dict[str, Callable[[Job, Progress], str]] = {
            "score": self._score,
            "probe": self._probe,
            "reliance": self._reliance,
            "words": self._words,
            "heads": self._heads,
        }
        if self.request:  # ZeroGPU looks here for the visitor whose quota to charge
            LocalContext.request.set(gr.Request(self.request))
        job.start(work[job.plan.kind])

    def _score(self, job: Job, progress: Progress) -> str:
        options = job.plan.options
        table = open_upload(job.folder, job.folder / options["path"], options)
        name = options.get("model") or self.worker.names[0]
        classifier = self.worker.classifier(name, progress)
        share = REVIEW_SHARE if options.get("propose") else 0.0
        origin = self.worker.origins[name]
        score_upload(classifier, origin, table, job.folder, job.plan.title, share, progress)
        return ""

    def _probe(self, job: Job, progress: Progress) -> str:
        selection, rows = self._rows(job)
        classifier = self._classifier(selection, progress)
        results = with_pictures(selection, rows, progress)
        from wvl.evaluation.probes import run_probe

        # A public run holds no posts, but its probe must, or the changed words could not be shown.
        out = None if results.manifest.public else job.folder
        probed = run_probe(results, classifier, _probe_of(job.plan.options), out, progress)
        if out is None:
            save(replace(probed, manifest=replace(probed.manifest, public=False)), job.folder)
        return compare(results, probed, selection.rule.task, selection.rule.threshold).sentence

    def _reliance(self, job: Job, progress: Progress) -> str:
        selection, rows = self._rows(job)
        classifier = self._classifier(selection, progress)
        results = with_pictures(selection, _sample(rows, RELIANCE_SAMPLE), progress)
        from wvl.evaluation.reliance import reliance

        rule, out = selection.rule, job.folder / "variants"
        found = reliance(
            results, classifier, out, progress, RELIANCE_SAMPLE, rule.task, rule.threshold
        )
        return found.sentence

    def _words(self, job: Job, progress: Progress) -> str:
        selection, rows = self._rows(job)
        classifier = self._classifier(selection, progress)
        results = with_pictures(selection, rows, progress)
        from wvl.evaluation.word_tests import tested_words

        verdicts = selection.rule.judge(results.table)
        words = tested_words(results, verdicts, classifier, progress)
        word_report(results, verdicts, words).save(job.folder, REPORT)
        return ""

    def _heads(self, job: Job, progress: Progress) -> str:
        selection, rows = self._rows(job)
        classifier = self._classifier(selection, progress)
        from wvl.evaluation.attention_study import SAMPLE, study_attention

        rows = rows.intersection(with_attention(selection))
        if rows.empty:
            raise InputError("None of these posts has two parts, between which attention runs.")
        results = with_pictures(selection, _sample(rows, SAMPLE), progress)
        study_attention(results, classifier, progress).save(job.folder)
        return ""

    def _rows(self, job: Job) -> tuple[Selection, pd.Index]:
        """The posts that the job is about."""
        selection = Selection(self.workspace.library, Query.parse(job.plan.address), download=True)
        if selection.problem:
            raise InputError(selection.problem)
        rows = selection.posts.table.index[selection.in_slice]
        if job.plan.options.get("posts") == "filtered":
            rows = selection.found.sort_values()
        if rows.empty:
            raise InputError("No post passes the filters.")
        rows = rows.difference(selection.posts.table.index[selection.is_composed])
        if rows.empty:
            raise InputError("The study composed these posts, so they cannot be scored again here.")
        return selection, rows

    def _classifier(self, selection: Selection, progress: Progress) -> Classifier:
        """The one that made the run. Another's answers would pass for the effect of a change."""
        manifest = selection.run.manifest
        for name in self.worker.names:
            classifier = self.worker.classifier(name, progress)
            if classifier.identity == manifest.provenance.checkpoint_sha256:
                return classifier
        raise InputError(
            f"None of the app's models made “{manifest.title}”. Start the app with the "
            "model that did, or score the posts again in Your data."
        )

    def _check_room(self) -> None:
        if sum(job.status().state == "running" for job in self.workspace.jobs) >= MAX_RUNNING:
            raise InputError(f"You have {MAX_RUNNING} jobs under way. Wait for one, or cancel it.")

    def _free_title(self, title: str) -> str:
        taken = {run.manifest.title for run in self.workspace.library.runs.values()}
        taken |= {job.plan.title for job in self.workspace.jobs if job.status().state != "done"}
        numbered = (f"{title} ({number})" if number > 1 else title for number in count(1))
        return next(name for name in numbered if name not in taken)


def _sample(rows: pd.Index, most: int) -> pd.Index:
    """Drawn before any picture is fetched for it."""
    return rows.to_series().sample(min(most, len(rows)), random_state=0).sort_index().index


def _probe_of(form: Mapping[str, str]) -> Probe:
    """The form names one kind of change, and has fields for every kind."""
    change, old, new = form.get("change", ""), form.get("old", "").strip(), form.get("new", "")
    names = [name.strip() for name in form.get("names", "").split(",") if name.strip()]
    given: dict[str, dict[str, Any]] = {
        "replace": {"replace": {old: new}} if new else {"delete": [old]},
        "pattern": {"pattern": {old: new}},
        "swap": {"swap": names},
        "disguise": {"disguise": form.get("disguise")},
        "add": {"add": form.get("phrase", "").strip()},
        "print": {"print_words": True},
        "drop": {"drop": form.get("part")},
        "shuffle": {"shuffle": form.get("part")},
        "keep": {"keep": form.get("keep")},
    }
    return Probe.parse(**given.get(change, {}))
