"""The result folders that the app shows. Nothing here loads a model."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import LRUCache, cached

from wvl.errors import InputError
from wvl.explore.journal import add_fingerprints
from wvl.explore.notes import Note
from wvl.explore.posts import ADDED_COLUMNS, Posts
from wvl.explore.public import PublicData
from wvl.explore.review.decisions import Step
from wvl.paths import PACKAGE, home, shipped
from wvl.predictions import free_name, sources_of
from wvl.results.folder import Results
from wvl.results.reports import SUFFIX, Report
from wvl.results.runs import NOTES, REVIEWS, Manifest, read_manifest

REMEMBERED = 8  # runs, and selections of their posts
# The study's runs and tables are offered in this order, then the rest by name.
FIRST = ["quality", "held-out", "outside", "cross-dataset", "crossval", "examples", "behaviour"]
UPLOAD, OPENED = "upload-", "my-"  # how the keys of a visitor's runs and of `--results` begin
# With no run of the user's own, the tabs open on real Indonesian posts, or offline on our own.
OPENING_RUN, OPENING_SOURCE, OFFLINE_RUN = "held-out", "ibrohim2019", "examples"


@dataclass(frozen=True)
class Run:
    key: str
    folder: Path
    written: int  # when its predictions were, so that a new run in an old folder is read anew
    manifest: Manifest = field(compare=False)
    notes: Path = field(compare=False)
    reviews: Path = field(compare=False)

    @classmethod
    def at(cls, folder: Path, key: str) -> "Run":
        predictions = folder / "predictions.csv"
        if not predictions.is_file():
            raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
        written = predictions.stat().st_mtime_ns
        return cls(key, folder, written, read_manifest(folder), folder / NOTES, folder / REVIEWS)

    def annotated_in(self, folder: Path) -> "Run":
        """With its notes and reviews kept there, not beside its predictions."""
        notes, reviews = (folder / kind / f"{self.key}.jsonl" for kind in ("notes", "reviews"))
        return replace(self, notes=notes, reviews=reviews)

    @property
    def samples(self) -> Path:
        return self.notes.with_suffix(".samples.jsonl")

    @property
    def slices(self) -> Path:
        return self.notes.with_suffix(".slices.jsonl")

    @property
    def date(self) -> datetime:
        return datetime.fromtimestamp(self.written / 1e9).astimezone()

    @property
    def is_upload(self) -> bool:
        return self.key.startswith(UPLOAD)

    @property
    def is_shipped(self) -> bool:
        return not self.key.startswith((UPLOAD, OPENED))

    @property
    def is_variant(self) -> bool:
        return self.folder.parent.name == "variants"

    @property
    def results(self) -> Results:
        """Its table gains `link_id`, which tells repeated ids apart."""
        return _read(self)

    @property
    def table(self) -> pd.DataFrame:
        return _read(self).table

    @property
    def sources(self) -> list[str]:
        return sorted(sources_of(self.table))


@cached(LRUCache(REMEMBERED), lock=Lock())
def _read(run: Run) -> Results:
    results = Results.read(run.folder)
    taken = list(results.table)
    table = results.table.rename(columns={name: free_name(name, taken) for name in ADDED_COLUMNS})
    repeat = table.groupby("id").cumcount()
    numbered = table.id + " #" + (repeat + 1).astype(str)
    return replace(results, table=table.assign(link_id=table.id.where(repeat == 0, numbered)))


def pin_to_content(folder: Path) -> None:
    """Before a run is written over: tie notes and reviews in format 1 to the posts they are on."""
    for name, kind in [(NOTES, Note), (REVIEWS, Step)]:
        if (folder / name).exists() and (folder / "predictions.csv").exists():
            add_fingerprints(folder / name, kind, Run.at(folder, "").table)


class Library:
    def __init__(self, results: Sequence[Path] = (), study: Path | None = None) -> None:
        """The user's result folders come first. A malformed one is refused at once."""
        self.runs: dict[str, Run] = {}
        self.reports: dict[str, Report] = {}
        self.damaged: dict[str, str] = {}  # why a visitor's folder does not open, by its name
        self.annotations = home()  # for notes and reviews that are not kept in their run's folder
        self.public = PublicData(home() / "data")
        self._posts = cached(LRUCache(REMEMBERED), lock=Lock())(self._load)
        for folder in results:
            prefix = OPENED + folder.resolve().name
            while any(key.split("/")[0] == prefix for key in self.runs):
                prefix += "-again"
            added = self._add(folder.resolve(), prefix)
            if not added:
                raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
            for run in added:
                run.table  # noqa: B018 (reading it checks it)
            self.posts(added[0])[0].prepare()
        self._add(study or shipped("analysis"), "")
        self._add(PACKAGE / "results" / "paper", "paper")

    def of_visitor(self, folders: Iterable[Path], private: Path | None) -> "Library":
        """With the runs in their own folders first, the newest on top.

        Given `private`, what they write on all other runs goes there.
        """
        theirs, own = copy(self), []
        theirs.damaged = {}
        theirs.annotations = private or self.annotations
        for folder in folders:
            try:
                own += _finished_runs(folder)
            except InputError as error:
                theirs.damaged[folder.name] = str(error)
        theirs.runs = {run.key: run for run in sorted(own, key=lambda run: -run.written)}
        for key, run in self.runs.items():
            theirs.runs[key] = run.annotated_in(private) if private else run
        return theirs

    def run(self, key: str) -> Run:
        """By default the first."""
        key = key or next(iter(self.runs), "")
        if not key:
            raise InputError("There are no results.")
        if key not in self.runs:
            raise InputError(f"There is no run named {key!r} here.")
        return self.runs[key]

    def opening(self) -> tuple[Run, str]:
        """The run and the data set to show when the address names none."""
        for run in self.runs.values():
            if not run.is_shipped and not run.manifest.probe:
                return run, ""
        if OPENING_RUN in self.runs and not self.public.download([OPENING_SOURCE]):
            return self.runs[OPENING_RUN], OPENING_SOURCE
        return self.runs.get(OFFLINE_RUN) or self.run(""), ""

    def posts(self, run: Run, source: str = "", download: bool = False) -> tuple[Posts, str]:
        """The posts, and the reason if public ones could not be downloaded."""
        if source and source not in run.sources:
            raise InputError(f"{run.manifest.title} has no data set {source!r}.")
        needed = self.public.needed(_rows(run, source)) if run.manifest.public else []
        problem = self.public.download(needed) if download else ""
        at_hand = tuple(name for name in needed if self.public.has(name))
        return self._posts(run, run.manifest.title, source, at_hand), problem

    def _load(self, run: Run, title: str, source: str, public: tuple[str, ...]) -> Posts:
        """`title` is part of the cache's key, since a run can be renamed."""
        table = _rows(run, source)
        if run.manifest.public:
            table = self.public.join(table, public)
        if source and len(run.sources) > 1:
            title = f"{title}, {source}"
        manifest = replace(run.results.manifest, title=title)
        return Posts(replace(run.results, manifest=manifest, table=table))

    def _add(self, root: Path, prefix: str) -> list[Run]:
        def key(path: Path) -> str:
            return (prefix / path.relative_to(root)).as_posix().removesuffix(SUFFIX)

        def rank(path: Path) -> tuple[int, Path]:
            name = key(path).split("/")[0]
            return FIRST.index(name) if name in FIRST else len(FIRST), path

        runs = [Run.at(folder, key(folder)) for folder in sorted(run_folders(root), key=rank)]
        # The shipped folders are replaced by an upgrade, so notes on them are kept elsewhere.
        for run in runs:
            self.runs[run.key] = run if prefix else run.annotated_in(self.annotations)
        self.reports |= {key(p): Report.load(p) for p in sorted(root.rglob(f"*{SUFFIX}"), key=rank)}
        return runs


def _rows(run: Run, source: str) -> pd.DataFrame:
    return run.table[run.table.source == source] if source else run.table


def _finished_runs(folder: Path) -> list[Run]:
    """A visitor's folder is one run, or holds variants. Their uploaded files are never one."""
    manifests = [*folder.glob("run.json"), *folder.glob("variants/*/run.json")]
    runs = [path.parent for path in manifests]
    return [Run.at(run, UPLOAD + run.relative_to(folder.parent).as_posix()) for run in runs]


def run_folders(root: Path) -> set[Path]:
    """Those under `root` that have a run.json, and `root` itself if it has predictions."""
    return {path.parent for path in (*root.rglob("run.json"), *root.glob("predictions.csv"))}
