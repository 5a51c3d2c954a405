"""What heads were taught, as scores that are added to the ones that they learn from labels.

A few thousand labels cannot teach a head what a word names. So each token also gets a pointer,
straight from its encoder's vector. Pointers are fitted apart, and then frozen.

A score of 0 goes to the whole picture or the whole passage, which is where a head rests when its
lesson finds nothing.

Axes: B posts, H heads, Q queries, K keys, N tokens, M known meanings, R a pointer's length,
F pictures, P patches, D an encoder's width.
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
    vocabulary: Tensor  # [M, R] a word's pointer for each known meaning

    def __init__(self, config: Config) -> None:
        length = MEANING.start + config.pointer_width
        super().__init__(config, length)
        self.register_buffer("vocabulary", torch.zeros(len(config.meanings), length))
        for weight in self.parameters():
            weight.data.zero_()

    def forward(self, part: str, vectors: Tensor, kinds: Tensor) -> Tensor:
        """Pointers [N, R] for all of one part's tokens, in order."""
        layer = self.layer(part)
        if part in CHANNELS:
            return self._with_known_meanings(layer(vectors, kinds))
        side = self.config.image_grid if part == "image" else self.config.frame_grid
        pictures = layer.standardise(vectors, kinds).unflatten(0, (-1, 1 + side**2))
        mixed = torch.cat([pictures[:, :1], self.mixed(pictures[:, 1:])], 1)
        pointers: Tensor = layer.linear(mixed.flatten(0, 1))
        return pointers

    def mixed(self, patches: Tensor) -> Tensor:
        """Each of a picture's standardised patches [F, P, D] as a mix of those that are like it.

        One stray patch then cannot outscore a whole thing.
        """
        directions = F.normalize(patches, dim=-1)
        return (self.config.patch_sharpness * directions @ directions.mT).softmax(-1) @ patches

    def _with_known_meanings(self, pointers: Tensor) -> Tensor:
        """A word's meaning, as the layer estimates it, becomes a mix of the known ones near it."""
        cosines = F.normalize(pointers[:, MEANING]) @ F.normalize(self.vocabulary[:, MEANING]).T
        mixed = (self.config.meaning_sharpness * cosines).softmax(-1) @ self.vocabulary
        return mixed + F.pad(pointers[:, : MEANING.start], (0, self.config.pointer_width))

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
        # Among pixels there is no abusive word to find, so that head also links names there.
        abuse = torch.where(answers == WORD, keys[:, None, :, ABUSE], named)
        taught = {  # for each lesson: the pairs that it scores, and their scores
            "names": (word_and_patch, named),
            "subject": (words_ask & (answers == PATCH), subject),
            "abuse": ((answers == WORD) | word_and_patch, abuse),
        }
        resting = (answers == SUMMARY) | (answers == WHOLE)
        others = torch.where(resting, 0.0, self.config.untaught_score)
        heads = [torch.where(*taught[lesson], others) for lesson in self.config.lessons]
        return torch.stack([head.expand_as(named) for head in heads], 1)


def lessons_at_work(config: Config, asking: Collection[str], asked: Collection[str]) -> list[str]:
    """For each head, the lesson that bears on its attention between these parts, or ""."""
    words_ask, words_asked = (any(part in CHANNELS for part in side) for side in (asking, asked))
    pixels_ask, pixels_asked = (any(p not in CHANNELS for p in side) for side in (asking, asked))
    names = "names" if (words_ask and pixels_asked) or (pixels_ask and words_asked) else ""
    at_work = {
        "names": names,
        "subject": "subject" if words_ask and pixels_asked else "",
        "abuse": "abuse" if words_asked else names,
    }
    return [at_work[lesson] for lesson in config.lessons] or [""] * config.heads
