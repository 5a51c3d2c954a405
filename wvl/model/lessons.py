"""What heads were taught, as scores that are added to the ones that they learn from labels.

A few thousand labels cannot teach a head what a word names. So each token also gets a pointer for
each head, straight from its encoder's vector. Pointers are trained apart, and then frozen.

A score of 0 goes to the whole picture or the whole passage, which is where a head rests when its
lesson finds nothing.

Axes: B posts, H heads, Q queries, K keys, N tokens, R the pointers' width.
"""

from collections.abc import Collection
from math import sqrt

import torch
from torch import Tensor, nn

from wvl.model.config import Config
from wvl.model.features import PATCH, SUMMARY, WHOLE, WORD
from wvl.model.projection import PartLayers
from wvl.post import CHANNELS


class Lessons(PartLayers):
    def __init__(self, config: Config) -> None:
        super().__init__(config, config.heads * config.pointer_width)
        # A passage's summary names no one thing, so it has one fixed pointer: at the subject.
        self.summary = nn.Parameter(torch.zeros(config.heads * config.pointer_width))

    def forward(self, part: str, vectors: Tensor, kinds: Tensor) -> Tensor:
        """Pointers [N, H, R]. A word's score for abuse is its pointer's first number."""
        pointers: Tensor = self.layer(part)(vectors, kinds)
        if part in CHANNELS:
            pointers = torch.where((kinds == SUMMARY)[:, None], self.summary, pointers)
        return pointers.view(*pointers.shape[:-1], self.config.heads, -1)

    def scores(
        self, queries: Tensor, query_kinds: Tensor, keys: Tensor, key_kinds: Tensor
    ) -> Tensor:
        """[B, H, Q, K], from pointers [B, Q, H, R] and [B, K, H, R]."""
        asks, answers = query_kinds[:, :, None], key_kinds[:, None, :]
        words_ask = (asks == WORD) | (asks == SUMMARY)
        heads = []
        for head, lesson in enumerate(self.config.lessons):
            if lesson == "abuse":
                taught, resting = answers == WORD, answers == SUMMARY
                found = keys[:, None, :, head, 0].expand(-1, queries.shape[1], -1)
            else:
                taught, resting = words_ask & (answers == PATCH), words_ask & (answers == WHOLE)
                found = self.match(queries[:, :, head], keys[:, :, head])
            if lesson == "names":  # and back: a patch looks for the word that names it
                pixels_ask = (asks == PATCH) | (asks == WHOLE)
                taught = taught | ((asks == PATCH) & (answers == WORD))
                resting = resting | (pixels_ask & (answers == SUMMARY))
            others = torch.where(resting, 0.0, self.config.untaught_score)
            heads.append(torch.where(taught, found, others))
        return torch.stack(heads, 1)

    def match(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[..., Q, K], from one head's pointers [..., Q, R] and [..., K, R]."""
        return queries @ keys.mT / sqrt(self.config.pointer_width)


def lessons_at_work(config: Config, asking: Collection[str], asked: Collection[str]) -> list[str]:
    """For each head, its lesson if that bears on attention between these parts, and else ""."""
    words_ask, words_asked = (any(part in CHANNELS for part in side) for side in (asking, asked))
    pixels_ask, pixels_asked = (any(p not in CHANNELS for p in side) for side in (asking, asked))
    at_work = {
        "names": (words_ask and pixels_asked) or (pixels_ask and words_asked),
        "subject": words_ask and pixels_asked,
        "abuse": words_asked,
    }
    return [lesson if at_work[lesson] else "" for lesson in config.lessons] or [""] * config.heads
