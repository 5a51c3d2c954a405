"""The result folders that the app shows. Nothing here loads a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import LRUCache, cached

from wvl.errors import InputError
from wvl.evaluation.reports import SUFFIX, Report
from wvl.evaluation.runs import (
    SIGNAL_COLUMNS,
    Manifest,
    read_beside,
    read_manifest,
    read_predictions,
)
from wvl.explore.posts import Posts
from wvl.explore.public import PublicData
from wvl.paths import PACKAGE, home, shipped
from wvl.predictions import INPUT_COLUMNS

REMEMBERED_SELECTIONS = 8
# The study's runs and tables are offered in this order, then the rest by name.
FIRST = ["examples", "quality", "behaviour", "held-out", "outside", "cross-dataset", "crossval"]


@dataclass(frozen=True)
class Run:
    key: str
    folder: Path
    manifest: Manifest
    notes: Path

    @property
    def is_variant(self) -> bool:
        return self.folder.parent.name == "variants"

    @cached_property
    def table(self) -> pd.DataFrame:
        table = read_predictions(self.folder)
        posts = read_beside(self.folder, "posts.csv", INPUT_COLUMNS, table.id)
        for column in ("image", "video"):
            posts[column] = [file and str(self.folder / file) for file in posts[column]]
        signals = read_beside(self.folder, "signals.csv", SIGNAL_COLUMNS, table.id)
        # A post is linked and annotated by its id, so one that repeats gets a number.
        repeat = table.groupby("id").cumcount()
        table["id"] = table.id.where(repeat == 0, table.id + " #" + (repeat + 1).astype(str))
        taken = {
            c: f"input_{c}"
            for c in [*SIGNAL_COLUMNS, *INPUT_COLUMNS, "true", "said", "wrong", "confidence"]
        }
        return pd.concat([table.rename(columns=taken), posts, signals], axis=1)

    @cached_property
    def sources(self) -> list[str]:
        return sorted(set(self.table.source.unique()) - {""}) if "source" in self.table else []


class Library:
    def __init__(self, results: Sequence[Path] = (), study: Path | None = None) -> None:
        """The user's result folders come first. A malformed one is refused at once."""
        self.runs: dict[str, Run] = {}
        self.reports: dict[str, Report] = {}
        self.public = PublicData(home() / "data")
        self._posts = cached(LRUCache(REMEMBERED_SELECTIONS), lock=Lock())(self._load)
        for folder in results:
            prefix = f"my-{folder.resolve().name}"
            while any(key.split("/")[0] == prefix for key in self.runs):
                prefix += "-again"
            if not (added := self._add(folder.resolve(), prefix)):
                raise InputError(f"{folder} is not a result folder: it has no run.json.")
            for run in added:
                run.table  # noqa: B018 (reading it checks it)
            self.posts(added[0])[0].slices  # noqa: B018 (indexed now, so that no click waits)
        self._add(study or shipped("analysis"), "")
        self._add(PACKAGE / "evaluation" / "paper", "paper")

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
        return self._posts(run.key, source, tuple(filter(self.public.has, needed))), problem

    def _load(self, key: str, source: str, public: tuple[str, ...]) -> Posts:
        run = self.runs[key]
        table = run.table[run.table.source == source] if source else run.table
        return Posts(self.public.join(table, public) if run.manifest.public else table)

    def _add(self, root: Path, prefix: str) -> list[Run]:
        def key(path: Path) -> str:
            return (prefix / path.relative_to(root)).as_posix().removesuffix(SUFFIX)

        def rank(path: Path) -> tuple[int, Path]:
            name = key(path).split("/")[0]
            return FIRST.index(name) if name in FIRST else len(FIRST), path

        runs = []
        for folder in sorted((path.parent for path in root.rglob("run.json")), key=rank):
            # The shipped folders are replaced by an upgrade, so notes on them are kept elsewhere.
            notes = folder / "notes.jsonl" if prefix else home() / "notes" / f"{key(folder)}.jsonl"
            runs.append(Run(key(folder), folder, read_manifest(folder), notes))
        self.runs |= {run.key: run for run in runs}
        self.reports |= {key(p): Report.load(p) for p in sorted(root.rglob(f"*{SUFFIX}"), key=rank)}
        return runs
