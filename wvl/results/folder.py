"""A result folder, read into one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.predictions import COLUMNS, INPUT_COLUMNS, free_name
from wvl.results.embeddings import Vectors, read_embeddings
from wvl.results.fingerprints import fingerprints, public_fingerprints
from wvl.results.foreign import as_predictions
from wvl.results.metrics import Task
from wvl.results.runs import (
    BESIDE,
    IDENTITY_COLUMNS,
    SIGNAL_COLUMNS,
    TFIDF_COLUMNS,
    Manifest,
    checked,
    foreign_manifest,
    read_beside,
    read_manifest,
    read_predictions,
)
from wvl.results.verdicts import Rule, Verdicts
from wvl.tables.opening import read_cells
from wvl.tables.spreadsheet import unguarded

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


@dataclass(frozen=True, eq=False)
class Results:
    """A run's posts and predictions. `table` has a row for each post, failed ones included.

    Its `decision` is the class that another model chose by a rule of its own, such as a tuned
    threshold. It is "" where the probabilities decide.
    """

    manifest: Manifest
    table: pd.DataFrame
    folder: Path | None = None
    embeddings: Vectors | None = None  # indexed as `table` is
    whole: "Results | None" = None  # the run that these are some posts of

    @classmethod
    def read(cls, folder: Path) -> "Results":
        if not (folder / "predictions.csv").is_file():
            raise InputError(f"{folder} is not a result folder: it has no predictions.csv.")
        if not (folder / "run.json").exists():
            return cls.read_file(folder, {})
        return _assembled(read_manifest(folder), read_predictions(folder), folder, folder)

    @classmethod
    def read_file(
        cls, path: Path, meanings: Mapping[str, str], score_column: str | None = None
    ) -> "Results":
        """Another model's file, or its folder. `meanings` maps its labels to ours."""
        folder = path if path.is_dir() else None
        file = path / "predictions.csv" if folder else path
        cells = read_cells(file).map(unguarded)
        if cells.empty:
            raise InputError(f"{file} has no predictions.")
        predictions, names = as_predictions(cells, file.name, meanings, score_column)
        manifest = foreign_manifest(path.resolve().name if folder else path.stem)
        manifest = replace(manifest, label_names=names)
        return _assembled(manifest, checked(predictions, file), folder, file.parent)

    @cached_property
    def slice_columns(self) -> list[str]:
        """The user's own columns."""
        return [str(column) for column in self.table if column not in OWN_COLUMNS]

    def rule(self, task: Task | None = None, threshold: float | None = None) -> Rule:
        """Some posts of a run have the classes of the whole run, even if they lack one."""
        table = (self.whole or self).table
        return Rule.of(table, self.manifest.label_names, task, threshold)

    def only(self, chosen: "pd.Series[bool] | pd.Index") -> "Results":
        return replace(self, table=self.table.loc[chosen], whole=self.whole or self)

    def judge(self, task: Task | None = None, threshold: float | None = None) -> Verdicts:
        return self.rule(task, threshold).judge(self.table)


def sample_of(table: pd.DataFrame, size: int) -> pd.DataFrame:
    """At most so many rows, in their order. They are the same ones on every call."""
    if size < 1:
        raise InputError("The sample needs at least one post.")
    return table.sample(min(size, len(table)), random_state=0).sort_index()


def _assembled(
    manifest: Manifest, predictions: pd.DataFrame, folder: Path | None, media: Path
) -> Results:
    """The predictions joined with the other files of their folder, if they have one."""
    stored = {name: read_beside(folder, name, predictions.id) for name in BESIDE}
    if not (folder and (folder / "posts.csv").exists()):  # they may be in the one file
        given = [column for column in INPUT_COLUMNS if column in predictions]
        stored["posts"][given] = predictions[given]
        predictions = predictions.drop(columns=given)
    taken = list(map(str, predictions))
    predictions = predictions.rename(columns={c: free_name(c, taken) for c in ADDED_COLUMNS})
    table = _completed(pd.concat([predictions, *stored.values()], axis=1), manifest, media)
    embeddings = read_embeddings(folder, len(table)) if folder else None
    return Results(manifest, table, folder, embeddings)


def _completed(table: pd.DataFrame, manifest: Manifest, folder: Path) -> pd.DataFrame:
    """With absolute media paths, and with what an older or a foreign folder does not store."""
    table = table.copy()
    for column in ("image", "video"):
        table[column] = [file and str(folder.absolute() / file) for file in table[column]]
    if (table.fingerprint == "").all():
        derived = public_fingerprints(table.id) if manifest.public else fingerprints(table)
        table["fingerprint"] = derived
    table["origin"] = table.origin.where(table.origin != "", table.fingerprint)
    for column in TFIDF_COLUMNS:
        table[column] = pd.to_numeric(table[column], errors="coerce")
    # With three classes, a model's own choice may differ from the summed probabilities' choice.
    chose_among_three = manifest.model.kind == "file" and (table.p_neutral > 0).any()
    has_own_rule = chose_among_three or not _follows_probabilities(table)
    table["decision"] = table.predicted if has_own_rule else ""
    return table


def _follows_probabilities(table: pd.DataFrame) -> bool:
    scored = table[table.error == ""]
    probabilities = scored[PROBABILITY_COLUMNS].to_numpy()
    chosen = probabilities[range(len(scored)), pd.Index(LABELS).get_indexer(scored.predicted)]
    return bool((chosen >= probabilities.max(1, initial=0)).all())
