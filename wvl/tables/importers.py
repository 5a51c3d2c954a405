"""The data sets of the paper's Table 5, as published. They are known by their columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from wvl.labels import FLAGGED, NON_TOXIC, NOT_TOXIC, TOXIC

Record = dict[str, str]


@dataclass(frozen=True)
class Importer:
    columns: dict[str, str] = field(default_factory=dict)  # theirs, to ours
    labels: dict[str, str] = field(default_factory=dict)
    complete: Callable[[Record], Record] = lambda record: record


def importer_for(path: Path, header: list[str]) -> Importer:
    names = set(header)
    if "comment_text" in names and "text" not in names:
        return _jigsaw(path, names)
    if path.suffix.lower() == ".jsonl" and names - {"label"} == {"id", "img", "text"}:
        # Hateful Memes' text is what the picture says, and "not hateful" includes rudeness.
        return Importer({"img": "image", "text": "image_text"}, {"1": TOXIC, "0": NOT_TOXIC})
    return Importer()


def _jigsaw(path: Path, names: set[str]) -> Importer:
    """Its "toxic" covers swearing. The test labels are in a file apart, with -1 for unscored."""
    labels = {"1": FLAGGED, "0": NON_TOXIC, "-1": ""}
    apart = path.with_name(f"{path.stem}_labels.csv")
    if "label" in names:
        return Importer({"comment_text": "text"}, {})
    if "toxic" in names or not apart.is_file():
        return Importer({"comment_text": "text", "toxic": "label"}, labels)
    toxic = pd.read_csv(apart, dtype=str, index_col="id").toxic.to_dict()

    def with_label(record: Record) -> Record:
        return record | {"label": toxic.get(record["id"], "")}

    return Importer({"comment_text": "text"}, labels, with_label)
