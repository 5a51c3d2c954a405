"""The predictions table: what `predict` returns and result folders hold."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.labels import LABELS, NON_TOXIC, PROBABILITY_COLUMNS, TOXIC
from wvl.post import MODALITIES, READ_CHANNELS

GATE_COLUMNS = [f"gate_{modality}" for modality in MODALITIES]
NUMBER_COLUMNS = [*PROBABILITY_COLUMNS, *GATE_COLUMNS]
COLUMNS = ["id", "predicted", *NUMBER_COLUMNS, *READ_CHANNELS, "error"]
INPUT_COLUMNS = ["text", "image", "video", "image_caption", "video_caption"]
MAX_SLICE_VALUES = 60  # a column with more is not a way to slice


def prediction_table(
    probabilities: NDArray[np.floating],
    gate: NDArray[np.floating],
    read: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Every column but `id`. `read` has the words read and `error`; a failed row has no numbers."""
    given = {} if read is None else {column: read[column].to_numpy() for column in read}
    words = {column: given.get(column, "") for column in (*READ_CHANNELS, "error")}
    failed = np.full(len(probabilities), words["error"] != "")
    predicted = np.where(failed, "", np.array(LABELS)[probabilities.argmax(1)])
    numbers = np.where(failed[:, None], np.nan, np.hstack([probabilities, gate]).astype(float))
    by_column = dict(zip(NUMBER_COLUMNS, numbers.T, strict=True))
    return pd.DataFrame({"predicted": predicted} | by_column | words)


def plain_class(label: str) -> str:
    """The one class that stands for a predicted set: `toxic|neutral` as `toxic`."""
    classes = label.split("|")
    if TOXIC in classes:
        return TOXIC
    return NON_TOXIC if NON_TOXIC in classes else label


def sources_of(table: pd.DataFrame) -> list[str]:
    """The data sets that a `source` column names. One of links, say, names none."""
    if "source" not in table:
        return []
    found = [source for source in table.source.unique() if source]
    return found if len(found) <= MAX_SLICE_VALUES else []


def free_name(name: str, taken: list[str]) -> str:
    """For a user's column whose name we need: `input_<name>`, prefixed again if that is taken."""
    name = f"input_{name}"
    return free_name(name, taken) if name in taken else name


def with_inputs(predictions: pd.DataFrame, posts: pd.DataFrame) -> pd.DataFrame:
    """The predictions under the post table's ids, followed by its label and slices.

    A slice that has the name of one of our columns is kept as `input_<name>`.
    """
    slices = posts.drop(columns=["id", "error", *INPUT_COLUMNS, *READ_CHANNELS], errors="ignore")
    slices = slices.rename(columns={name: free_name(name, list(slices)) for name in COLUMNS})
    slices = slices[sorted(slices, key=lambda name: name != "label")]
    table = predictions.assign(id=posts.id.to_numpy())[COLUMNS]
    return pd.concat([table.reset_index(drop=True), slices.reset_index(drop=True)], axis=1)
