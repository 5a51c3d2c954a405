"""What heads were taught, as scores that are added to the ones that they learn from labels.

A few thousand labels cannot teach a head what a word names. So each token also gets a pointer,
straight from its encoder's vector. Pointers are fitted apart, and then frozen.

A score of 0 goes to the whole picture or the whole passage, which is where a head rests when its
lesson finds nothing.

Axes: B posts, H heads, Q queries, K keys, N tokens, R a pointer's length.
"""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor

from wvl.model.config import Config
from wvl.model.features import PATCH, SUMMARY, WHOLE, WORD
from wvl.model.projection import PartLayers
from wvl.post import CHANNELS

# A pointer starts with these four numbers. The first three are a word's, and 0 for a patch.
ABUSE = 0  # log-odds that the word is abusive
POINTS = 1  # log-odds that it points at whatever is shown, as "this" does
OFFSET = 2  # added to its match with every patch
SUBJECT = 3  # how far a patch is the picture's subject; 0 for a word
MEANING = slice(4, None)  # a word's and a patch's have a large product if the word names it


class Lessons(PartLayers):
    def __init__(self, config: Config) -> None:
        super().__init__(config, MEANING.start + config.pointer_width)
        for weight in self.parameters():
            weight.data.zero_()

    def forward(self, part: str, vectors: Tensor, kinds: Tensor) -> Tensor:
        """Pointers [N, R]."""
        pointers: Tensor = self.layer(part)(vectors, kinds)
        return pointers

    def scores(
        self, queries: Tensor, query_kinds: Tensor, keys: Tensor, key_kinds: Tensor
    ) -> Tensor:
        """[B, H, Q, K], from pointers [B, Q, R] and [B, K, R]."""
        asks, answers = query_kinds[:, :, None], key_kinds[:, None, :]
        offsets = queries[:, :, None, OFFSET] + keys[:, None, :, OFFSET]
        named = queries[..., MEANING] @ keys[..., MEANING].mT + offsets
        subject = keys[:, None, :, SUBJECT]
        pointed_at = subject + F.logsigmoid(queries[:, :, None, POINTS])
        named = torch.where(asks == WORD, torch.logaddexp(named, pointed_at), named)
        word_and_patch = (asks == WORD) & (answers == PATCH) | (asks == PATCH) & (answers == WORD)
        words_ask = (asks == WORD) | (asks == SUMMARY)
        taught = {  # for each lesson: the pairs that it scores, and their scores
            "names": (word_and_patch, named),
            "subject": (words_ask & (answers == PATCH), subject),
            "abuse": (answers == WORD, keys[:, None, :, ABUSE]),
        }
        resting = (answers == SUMMARY) | (answers == WHOLE)
        others = torch.where(resting, 0.0, self.config.untaught_score)
        heads = [torch.where(*taught[lesson], others) for lesson in self.config.lessons]
        return torch.stack([head.expand_as(named) for head in heads], 1)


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
