"""The result folders that the app shows. Nothing here loads a model."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import LRUCache, cached

from wvl.errors import InputError
from wvl.explore.posts import Posts
from wvl.explore.public import PublicData
from wvl.paths import PACKAGE, home, shipped
from wvl.predictions import INPUT_COLUMNS, free_name, sources_of
from wvl.results.reports import SUFFIX, Report
from wvl.results.runs import (
    NOTES,
    REVIEWS,
    SIGNAL_COLUMNS,
    Manifest,
    read_beside,
    read_manifest,
    read_predictions,
)

REMEMBERED = 8  # runs, and selections of their posts
# The study's runs and tables are offered in this order, then the rest by name.
FIRST = ["examples", "quality", "behaviour", "held-out", "outside", "cross-dataset", "crossval"]
UPLOAD = "upload-"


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
        if not (predictions := folder / "predictions.csv").is_file():
            raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
        written = predictions.stat().st_mtime_ns
        return cls(key, folder, written, read_manifest(folder), folder / NOTES, folder / REVIEWS)

    def annotated_in(self, folder: Path) -> "Run":
        """With its notes and reviews kept there, not beside its predictions."""
        notes, reviews = (folder / kind / f"{self.key}.jsonl" for kind in ("notes", "reviews"))
        return replace(self, notes=notes, reviews=reviews)

    @property
    def is_variant(self) -> bool:
        return self.folder.parent.name == "variants"

    @property
    def table(self) -> pd.DataFrame:
        return _table(self)

    @property
    def sources(self) -> list[str]:
        return sorted(sources_of(self.table))


@cached(LRUCache(REMEMBERED), lock=Lock())
def _table(run: Run) -> pd.DataFrame:
    table = read_predictions(run.folder)
    posts, signals = (read_beside(run.folder, name, table.id) for name in ("posts", "signals"))
    if not (run.folder / "posts.csv").exists():  # another model may have put them in its one file
        given = [column for column in INPUT_COLUMNS if column in table]
        posts[given], table = table[given], table.drop(columns=given)
    for column in ("image", "video"):
        posts[column] = [file and str(run.folder / file) for file in posts[column]]
    # A post is linked and annotated by its id, so one that repeats gets a number.
    repeat = table.groupby("id").cumcount()
    table["id"] = table.id.where(repeat == 0, table.id + " #" + (repeat + 1).astype(str))
    ours = [*SIGNAL_COLUMNS, *INPUT_COLUMNS, "true", "said", "wrong", "confidence"]
    table = table.rename(columns={name: free_name(name, list(table)) for name in ours})
    return pd.concat([table, posts, signals], axis=1)


class Library:
    def __init__(self, results: Sequence[Path] = (), study: Path | None = None) -> None:
        """The user's result folders come first. A malformed one is refused at once."""
        self.runs: dict[str, Run] = {}
        self.reports: dict[str, Report] = {}
        self.public = PublicData(home() / "data")
        self._posts = cached(LRUCache(REMEMBERED), lock=Lock())(self._load)
        for folder in results:
            prefix = f"my-{folder.resolve().name}"
            while any(key.split("/")[0] == prefix for key in self.runs):
                prefix += "-again"
            if not (added := self._add(folder.resolve(), prefix)):
                raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
            for run in added:
                run.table  # noqa: B018 (reading it checks it)
            self.posts(added[0])[0].slices  # noqa: B018 (indexed now, so that no click waits)
        self._add(study or shipped("analysis"), "")
        self._add(PACKAGE / "results" / "paper", "paper")

    def of_visitor(self, uploads: Iterable[Path], private: Path | None) -> "Library":
        """With their uploads first. Given `private`, all else that they write goes there."""
        theirs = copy(self)
        own = {f"{UPLOAD}{folder.name}": folder for folder in uploads}
        theirs.runs = {key: Run.at(folder, key) for key, folder in own.items()} | {
            key: run.annotated_in(private) if private else run for key, run in self.runs.items()
        }
        return theirs

    def run(self, key: str) -> Run:
        """By default the first."""
        if (key := key or next(iter(self.runs), "")) not in self.runs:
            raise InputError(
                f"There is no run named {key!r} here." if key else "There are no results."
            )
        return self.runs[key]

    def posts(self, run: Run, source: str = "", download: bool = False) -> tuple[Posts, str]:
        """The posts, and the reason if public ones could not be downloaded."""
        if source and source not in run.sources:
            raise InputError(f"{run.manifest.title} has no data set {source!r}.")
        table = (
            run.table[run.table.source == source] if source and run.manifest.public else run.table
        )
        needed = self.public.needed(table) if run.manifest.public else []
        problem = self.public.download(needed) if download else ""
        return self._posts(run, source, tuple(filter(self.public.has, needed))), problem

    def _load(self, run: Run, source: str, public: tuple[str, ...]) -> Posts:
        table = run.table[run.table.source == source] if source else run.table
        return Posts(self.public.join(table, public) if run.manifest.public else table)

    def _add(self, root: Path, prefix: str) -> list[Run]:
        def key(path: Path) -> str:
            return (prefix / path.relative_to(root)).as_posix().removesuffix(SUFFIX)

        def rank(path: Path) -> tuple[int, Path]:
            name = key(path).split("/")[0]
            return FIRST.index(name) if name in FIRST else len(FIRST), path

        runs = [Run.at(folder, key(folder)) for folder in sorted(run_folders(root), key=rank)]
        # The shipped folders are replaced by an upgrade, so notes on them are kept elsewhere.
        self.runs |= {run.key: run if prefix else run.annotated_in(home()) for run in runs}
        self.reports |= {key(p): Report.load(p) for p in sorted(root.rglob(f"*{SUFFIX}"), key=rank)}
        return runs


def run_folders(root: Path) -> set[Path]:
    """Those under `root` that have a run.json, and `root` itself if it has predictions."""
    return {path.parent for path in (*root.rglob("run.json"), *root.glob("predictions.csv"))}
