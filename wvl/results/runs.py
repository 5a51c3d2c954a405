"""The files of a result folder: one model's predictions on one table.

run.json          what it is and where it came from; another model's folder may lack it
predictions.csv   one row for each post
metrics.json      the figures; the app works them out again for each slice
posts.csv         optional: the posts' text, the paths of their media, and their fingerprints
signals.csv       optional: each modality's label alone, words shown only briefly, how far a
                  damaged clip was read, which channels' words the table gave, and draft captions
baselines.csv     optional: the TF-IDF baseline's probabilities
embeddings.npy    optional: a vector for each post, for the map and the clusters
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from wvl.errors import InputError
from wvl.labels import LABELS, PROBABILITY_COLUMNS, is_label, parse_label
from wvl.post import CHANNELS, MODALITIES, READ_CHANNELS
from wvl.predictions import COLUMNS, INPUT_COLUMNS, NUMBER_COLUMNS
from wvl.results.fingerprints import fingerprints
from wvl.results.provenance import FORMAT_VERSION, Provenance, read_json, write_json
from wvl.tables.spreadsheet import read_csv, write_csv

WORK = "unfinished"  # where a run keeps what it has done so far
UPLOADED = "files"  # in the run of an upload: what was uploaded
LABELS_FILE, REVIEWS, NOTES = "labels.csv", "reviews.jsonl", "notes.jsonl"
EMBEDDINGS = "embeddings.npy"
FILES = [
    "predictions.csv",
    "posts.csv",
    "signals.csv",
    "baselines.csv",
    "metrics.json",
    EMBEDDINGS,
    LABELS_FILE,
]
DRAFT_COLUMNS = ["draft_image_caption", "draft_video_caption"]
SIGNAL_COLUMNS = [
    *(f"alone_{m}" for m in MODALITIES),
    "brief",
    "cut_short",
    "given",
    *DRAFT_COLUMNS,
]
# In a probe's run, `origin` is the fingerprint that the post had before it was changed.
IDENTITY_COLUMNS = ["fingerprint", "origin"]
TFIDF_COLUMNS = [f"tfidf_{column}" for column in PROBABILITY_COLUMNS]
BESIDE = {
    "posts": [*INPUT_COLUMNS, *IDENTITY_COLUMNS],
    "signals": SIGNAL_COLUMNS,
    "baselines": TFIDF_COLUMNS,
}


@dataclass(frozen=True)
class ModelSource:
    """What made a run's predictions. `file` means that they were made elsewhere."""

    kind: Literal["checkpoint", "hub", "function", "file"] = "checkpoint"
    name: str = ""  # a folder, a Hub id or a function's name; "" for the shipped checkpoint
    labels: dict[str, str] = field(default_factory=dict)  # a Hub model's labels, to ours

    @property
    def title(self) -> str:
        """Without the folders above it, which mean nothing to a reader."""
        if Path(self.name).is_absolute():
            return Path(self.name).name
        return self.name or "WVisionBERT-VL"


@dataclass(frozen=True)
class Manifest:
    title: str
    provenance: Provenance
    note: str = ""
    public: bool = False  # the ids name posts of public data sets, which the folder does not hold
    review_share: float = 0.0  # of the posts, queued for a person to check
    model: ModelSource = field(default_factory=ModelSource)
    label_names: dict[str, str] = field(default_factory=dict)  # our labels, to the user's names
    probe: str = ""  # how a probe changed the posts
    table_notes: list[str] = field(default_factory=list)  # how the table was read
    format_version: int = FORMAT_VERSION


def beside(name: str, table: pd.DataFrame, ids: "pd.Series[str]") -> pd.DataFrame:
    """The rows of one of the files beside predictions.csv."""
    return table.reindex(columns=["id", *BESIDE[name]], fill_value="").assign(id=ids.to_numpy())


def identified(posts: pd.DataFrame, predictions: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """The posts' own columns, with their fingerprints."""
    inputs = posts.reindex(columns=INPUT_COLUMNS, fill_value="").fillna("")
    words = {channel: predictions[channel].to_numpy() for channel in READ_CHANNELS}
    return inputs.assign(fingerprint=fingerprints(inputs.assign(**words), folder))


def write_run(
    folder: Path,
    manifest: Manifest,
    predictions: pd.DataFrame,
    posts: pd.DataFrame | None,
    signals: pd.DataFrame | None = None,
) -> None:
    """`posts` and `signals` have the rows of `predictions`, in its order."""
    folder.mkdir(parents=True, exist_ok=True)  # or a path from it through `..` finds no file
    if posts is not None:
        posts = identified(posts, predictions, folder)
    if manifest.public:
        predictions = predictions.assign(**{c: "" for c in CHANNELS if c in predictions})
    write_csv(folder / "predictions.csv", predictions, digits=5 if manifest.public else 6)
    for name, table in {"posts": posts, "signals": signals}.items():
        if table is None:
            (folder / f"{name}.csv").unlink(missing_ok=True)
        else:
            write_csv(folder / f"{name}.csv", beside(name, table, predictions.id))
    for stale in ("baselines.csv", EMBEDDINGS):
        (folder / stale).unlink(missing_ok=True)
    write_json(folder / "run.json", manifest)


def read_manifest(folder: Path) -> Manifest:
    if (folder / "run.json").exists():
        return read_json(folder / "run.json", Manifest)
    return foreign_manifest(folder.resolve().name)


def foreign_manifest(name: str) -> Manifest:
    note = "Predictions with no run.json."
    return Manifest(name, Provenance("", {}, ""), note, model=ModelSource("file", name))


def read_predictions(folder: Path) -> pd.DataFrame:
    """Every column is text but the probabilities and gate weights."""
    path = folder / "predictions.csv"
    return checked(_read(path, ["id", "predicted", *PROBABILITY_COLUMNS]), path)


def checked(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The predictions with all our columns and their types. An error names the field."""
    table = table.assign(**{column: "" for column in [*COLUMNS, "label"] if column not in table})
    scored = table.error == ""
    for column in NUMBER_COLUMNS:
        numbers = pd.to_numeric(table[column], errors="coerce")
        needed = scored if column in PROBABILITY_COLUMNS else table[column] != ""
        _refuse(path, table, column, needed & ~numbers.between(0, 1), "a number from 0 to 1")
        table[column] = numbers
    for column in ("predicted", "label"):
        table[column] = table[column].map(
            {text: parse_label(text) for text in table[column].unique()}
        )
    wanted = " or ".join(LABELS)
    _refuse(path, table, "predicted", scored & ~table.predicted.isin(LABELS), wanted)
    _refuse(path, table, "label", (table.label != "") & ~table.label.map(is_label), wanted)
    return table


def read_beside(folder: Path | None, name: str, ids: "pd.Series[str]") -> pd.DataFrame:
    """A file beside predictions.csv, with empty cells for a column or a file that is absent."""
    columns = BESIDE[name]
    if folder is None or not (folder / f"{name}.csv").exists():
        return pd.DataFrame("", index=ids.index, columns=columns, dtype=str)
    path = folder / f"{name}.csv"
    table = _read(path, ["id"])
    if not table.id.equals(ids):
        raise InputError(f"{path}: id: the rows are not those of predictions.csv.")
    return table.reindex(columns=columns, fill_value="")


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    try:
        table = read_csv(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} could not be read: {error}") from error
    if missing := [column for column in columns if column not in table]:
        raise InputError(f"{path}: {missing[0]}: the column is missing.")
    return table


def _refuse(
    path: Path, table: pd.DataFrame, column: str, bad: "pd.Series[bool]", wanted: str
) -> None:
    if bad.any():
        row = table[bad].iloc[0]
        raise InputError(f"{path}: {column}: {row[column]!r} (id {row.id}) is not {wanted}.")
