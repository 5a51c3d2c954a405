"""What the analyzer returns: plain data in which every array travels with its labels."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wvl.media.reading import Box, Reading
from wvl.post import READ_CHANNELS

# A post's six parts, and the modality of each. `image` and `video` are the pixels alone.
PARTS = {
    "text": "text",
    "image_text": "image",
    "image": "image",
    "video_text": "video",
    "speech": "video",
    "video": "video",
}
Lesson = Literal["names", "subject", "abuse"]
# What a head can be taught, beside what it learns from the labels.
LESSONS: dict[str, str] = {
    "names": "Taught to link a word with the thing that it names in a picture or frame.",
    "subject": "Taught to look at the subject of a picture or frame.",
    "abuse": "Taught to find the words that carry the abuse.",
}


@dataclass(frozen=True)
class Token:
    """One row or column of an attention map. `special` stands for a whole stream or passage."""

    kind: Literal["special", "word", "picture", "patch"]
    label: str
    channel: str | None = None  # of a word: text, image_text, video_text or speech
    word: int | None = None  # its index in that channel's script
    frame: int | None = None
    box: Box | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class AttentionMap:
    weights: NDArray[np.float32] = field(repr=False)  # [heads, queries, keys]; each row sums to 1
    queries: tuple[Token, ...] = field(repr=False)
    keys: tuple[Token, ...] = field(repr=False)
    lessons: tuple[str, ...] = ()  # for each head, a key of LESSONS, or "" if it had none here

    @property
    def sharpness(self) -> list[float]:
        """For each head, 1 minus its rows' mean relative entropy: 0 is even, 1 is a single key."""
        entropy = -(self.weights * np.log(self.weights + 1e-12)).sum(-1).mean(-1)
        return [float(1 - head / np.log(max(len(self.keys), 2))) for head in entropy]


@dataclass(frozen=True)
class Result:
    label: str
    probabilities: dict[str, float]
    gate: dict[str, float]
    # By (queries, keys): two modalities, or a modality's words and its own pixels.
    attention: dict[tuple[str, str], AttentionMap]
    read: Reading

    def to_json(self) -> dict[str, Any]:
        """What `wvl analyze --json` prints and `/analyze` returns."""
        words = {name: self.read.written(name) for name in READ_CHANNELS}
        return {
            "label": self.label,
            "probabilities": self.probabilities,
            "gate": self.gate,
            "read": words,
            "notes": self.read.notes,
        }

    def _repr_html_(self) -> str:
        from wvl.views.notebook import result_html  # here, since the views import this module

        return result_html(self)


@dataclass(frozen=True)
class Effect:
    """What a word, region or moment adds to the label's probability."""

    modality: str
    text: str
    score: float
    channel: str | None = None
    word: int | None = None
    box: Box | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Subset:
    """What the model says when it is given only these modalities."""

    modalities: tuple[str, ...]
    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Explanation:
    label: str  # the class explained, the same for every subset
    baseline: float  # its prior; with the contributions it sums to its probability
    contributions: dict[str, float]  # Shapley values by modality
    parts: dict[str, float]  # Shapley values by part, which likewise sum to it
    alone: dict[str, dict[str, float]]  # for each part present, the probabilities given only it
    subsets: tuple[Subset, ...]
    words: tuple[Effect, ...]  # in reading order
    regions: tuple[Effect, ...]
    moments: tuple[Effect, ...]
    heads: dict[tuple[str, str], list[float]]  # change in its probability with each head off
    sentence: str

    def _repr_html_(self) -> str:
        from wvl.views.notebook import explanation_html

        return explanation_html(self)
