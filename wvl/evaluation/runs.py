"""A result folder: one model's predictions on one table.

run.json          what it is and where it came from
predictions.csv   one row for each post
metrics.json      the figures; the app works them out again for each slice
signals.csv       optional: each modality's label alone, words shown only briefly, and which
                  channels' words the table gave
posts.csv         optional: the posts' text and the paths of their media
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wvl.data.spreadsheet import read_csv, write_csv
from wvl.data.table import check_labels
from wvl.errors import InputError
from wvl.evaluation.provenance import FORMAT_VERSION, Provenance, read_json, write_json
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import CHANNELS, MODALITIES
from wvl.predictions import COLUMNS, INPUT_COLUMNS, NUMBER_COLUMNS

FILES = ["predictions.csv", "posts.csv", "signals.csv", "metrics.json"]
SIGNAL_COLUMNS = [*(f"alone_{modality}" for modality in MODALITIES), "brief", "given"]


@dataclass(frozen=True)
class Manifest:
    title: str
    provenance: Provenance
    note: str = ""
    public: bool = False  # the ids name posts of public data sets, which the folder does not hold
    format_version: int = FORMAT_VERSION


def check_free(folder: Path, table: Path) -> None:
    """Refuse to write results over the input table, or over files that are not an earlier run's."""
    ours = (folder / "run.json").exists()
    for path in (folder / name for name in FILES):
        if path.resolve() == table.resolve() or (path.exists() and not ours):
            raise InputError(f"The results would overwrite {path}. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)


def write_run(
    folder: Path,
    manifest: Manifest,
    predictions: pd.DataFrame,
    posts: pd.DataFrame | None,
    signals: pd.DataFrame | None = None,
) -> None:
    """`posts` and `signals` have the rows of `predictions`, in its order."""
    if manifest.public:
        predictions = predictions.assign(**{c: "" for c in CHANNELS if c in predictions})
    write_csv(folder / "predictions.csv", predictions, digits=5 if manifest.public else 6)
    for name, table, columns in [
        ("posts", posts, INPUT_COLUMNS),
        ("signals", signals, SIGNAL_COLUMNS),
    ]:
        if table is None:
            (folder / f"{name}.csv").unlink(missing_ok=True)
        else:
            table = table.reindex(columns=["id", *columns], fill_value="")
            write_csv(folder / f"{name}.csv", table.assign(id=predictions.id.to_numpy()))
    write_json(folder / "run.json", manifest)


def read_manifest(folder: Path) -> Manifest:
    return read_json(folder / "run.json", Manifest)


def read_predictions(folder: Path) -> pd.DataFrame:
    """Every column is text but the probabilities and gate weights."""
    path = folder / "predictions.csv"
    table = _read(path, ["id", "predicted", *PROBABILITY_COLUMNS])
    table = table.assign(**{column: "" for column in [*COLUMNS, "label"] if column not in table})
    scored = table.error == ""
    for column in NUMBER_COLUMNS:
        numbers = pd.to_numeric(table[column], errors="coerce")
        needed = scored if column in PROBABILITY_COLUMNS else table[column] != ""
        _refuse(path, table, column, needed & ~numbers.between(0, 1), "a number from 0 to 1")
        table[column] = numbers
    _refuse(path, table, "predicted", scored & ~table.predicted.isin(LABELS), " or ".join(LABELS))
    if (table.label != "").any():
        check_labels(table, str(path))
    return table


def read_beside(folder: Path, name: str, columns: list[str], ids: "pd.Series[str]") -> pd.DataFrame:
    """These columns of posts.csv or signals.csv; empty cells if the file is absent."""
    path = folder / name
    if not path.exists():
        return pd.DataFrame("", index=ids.index, columns=columns, dtype=str)
    table = _read(path, ["id", *columns])
    if not table.id.equals(ids):
        raise InputError(f"{path}: id: the rows are not those of predictions.csv.")
    return table[columns]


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
