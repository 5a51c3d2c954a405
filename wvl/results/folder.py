"""A result folder, read into one table."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from wvl.errors import InputError
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.predictions import COLUMNS, INPUT_COLUMNS, free_name
from wvl.results.fingerprints import fingerprints, public_fingerprints
from wvl.results.metrics import Task
from wvl.results.runs import (
    BESIDE,
    IDENTITY_COLUMNS,
    SIGNAL_COLUMNS,
    TFIDF_COLUMNS,
    Manifest,
    read_beside,
    read_manifest,
    read_predictions,
)
from wvl.results.verdicts import Rule, Verdicts

VERDICT_COLUMNS = ["true", "said", "confidence", "wrong", "outcome"]
# What a run's table gains beyond predictions.csv. A user's column of such a name is renamed.
ADDED_COLUMNS = [
    *INPUT_COLUMNS,
    *IDENTITY_COLUMNS,
    *SIGNAL_COLUMNS,
    *TFIDF_COLUMNS,
    "decision",
    *VERDICT_COLUMNS,
]
OWN_COLUMNS = [*COLUMNS, "label", *ADDED_COLUMNS]
ROUNDING = 2e-3  # stored probabilities that are this close count as a tie


@dataclass(frozen=True, eq=False)
class Results:
    """A run's posts and predictions. `table` has a row for each post, failed ones included.

    Its `decision` is the class that another model chose by a rule of its own, such as a tuned
    threshold. It is "" where the probabilities decide.
    """

    manifest: Manifest
    table: pd.DataFrame
    folder: Path | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / "predictions.csv").is_file():
            raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
        manifest = read_manifest(folder)
        predictions = read_predictions(folder)
        stored = {name: read_beside(folder, name, predictions.id) for name in BESIDE}
        if not (folder / "posts.csv").exists():  # another model may have put them in its one file
            given = [column for column in INPUT_COLUMNS if column in predictions]
            stored["posts"][given] = predictions[given]
            predictions = predictions.drop(columns=given)
        taken = list(predictions)
        predictions = predictions.rename(columns={c: free_name(c, taken) for c in ADDED_COLUMNS})
        table = pd.concat([predictions, *stored.values()], axis=1)
        return cls(manifest, completed(table, manifest, folder), folder)

    @cached_property
    def slice_columns(self) -> list[str]:
        """The user's own columns."""
        return [str(column) for column in self.table if column not in OWN_COLUMNS]

    def rule(self, task: Task | None = None, threshold: float | None = None) -> Rule:
        return Rule.of(self.table, self.manifest.label_names, task, threshold)

    def judge(self, task: Task | None = None, threshold: float | None = None) -> Verdicts:
        return self.rule(task, threshold).judge(self.table)


def completed(table: pd.DataFrame, manifest: Manifest, folder: Path) -> pd.DataFrame:
    """With absolute media paths, and with what an older or a foreign folder does not store."""
    table = table.copy()
    for column in ("image", "video"):
        table[column] = [file and str(folder.absolute() / file) for file in table[column]]
    if manifest.public:
        table["fingerprint"] = public_fingerprints(table.id)
    elif (table.fingerprint == "").all():
        table["fingerprint"] = fingerprints(table)
    table["origin"] = table.origin.where(table.origin != "", table.fingerprint)
    for column in TFIDF_COLUMNS:
        table[column] = pd.to_numeric(table[column], errors="coerce")
    has_own_rule = manifest.model.kind == "file" or not _follows_probabilities(table)
    table["decision"] = table.predicted if has_own_rule else ""
    return table


def _follows_probabilities(table: pd.DataFrame) -> bool:
    scored = table[table.error == ""]
    probabilities = scored[PROBABILITY_COLUMNS].to_numpy()
    chosen = probabilities[range(len(scored)), pd.Index(LABELS).get_indexer(scored.predicted)]
    return bool((chosen >= probabilities.max(1, initial=0) - ROUNDING).all())
