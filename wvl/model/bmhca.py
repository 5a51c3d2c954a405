"""Bidirectional multi-head cross-attention: the paper's Algorithm 1.

Beyond the paper, the words of an image or a video also attend to its own pixels, and back. They do
so through the layers that typed words use.

Axes: B posts, H heads, T tokens, Q queries, K keys, D width, R a pointer's length.
"""

from dataclasses import dataclass, field
from itertools import permutations

import torch
from torch import Tensor, nn

from wvl.model.config import Config
from wvl.model.lessons import Lessons
from wvl.model.text import MASKED
from wvl.post import CHANNELS, MODALITIES

Direction = tuple[str, str]  # the modality or part that queries, and the one that it attends to
DIRECTIONS: list[Direction] = list(permutations(MODALITIES, 2))


@dataclass(frozen=True)
class Tokens:
    """One stream of every post, or one part of it."""

    states: Tensor  # [B, T, D]
    kinds: Tensor  # [B, T]
    mask: Tensor  # [B, T] true for real tokens; all false where a post lacks the modality
    pointers: Tensor | None = None  # [B, T, R], if heads were taught
    spans: dict[str, slice] = field(default_factory=dict)  # where each part's tokens are

    def part(self, name: str) -> "Tokens":
        span = self.spans[name]
        pointers = None if self.pointers is None else self.pointers[:, span]
        return Tokens(self.states[:, span], self.kinds[:, span], self.mask[:, span], pointers)


class CrossAttention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads, self.learned_range = config.heads, config.learned_range
        layers = (nn.Linear(config.width, config.width) for _ in range(4))
        self.query, self.key, self.value, self.out = layers

    def forward(
        self, queries: Tokens, keys: Tokens, taught: Tensor | None, heads_on: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Output [B, Q, D] and weights [B, H, Q, K]. Both are 0 for a post with no keys.

        `taught` [B, H, Q, K] is added to the scores. `heads_on` [B, H] switches heads off with a 0.
        """
        q = self._by_head(self.query(queries.states))
        k = self._by_head(self.key(keys.states))
        v = self._by_head(self.value(keys.states))
        scores = q * q.shape[-1] ** -0.5 @ k.mT
        if taught is not None:
            scores = self.learned_range * (scores / self.learned_range).tanh() + taught
        weights = (scores + torch.where(keys.mask, 0.0, MASKED)[:, None, None]).softmax(-1)
        mixed = weights @ v
        if heads_on is not None:
            mixed = mixed * heads_on[:, :, None, None]
        output = self.out(mixed.transpose(1, 2).flatten(2))
        present = keys.mask.any(-1)[:, None, None]
        return output * present, weights.detach() * present[..., None]

    def _by_head(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


class BMHCA(nn.Module):
    """Each modality queries each of the other two, and its results are added."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.within_modality = config.within_modality
        self.attentions = nn.ModuleDict(
            {"_".join(pair): CrossAttention(config) for pair in DIRECTIONS}
        )
        self.lessons = Lessons(config).requires_grad_(False) if config.lessons else None

    def forward(
        self, streams: dict[str, Tokens], heads_on: dict[Direction, Tensor] | None = None
    ) -> tuple[dict[str, Tensor], dict[Direction, Tensor]]:
        """What each stream's tokens gathered [B, T, D], and each direction's weights."""
        attended = {m: torch.zeros_like(stream.states) for m, stream in streams.items()}
        weights: dict[Direction, Tensor] = {}

        def attend(direction: Direction, layer: str, queries: Tokens, keys: Tokens) -> Tensor:
            switches = (heads_on or {}).get(direction)
            result: tuple[Tensor, Tensor] = self.attentions[layer](
                queries, keys, self._taught(queries, keys), switches
            )
            output, weights[direction] = result
            return output

        for asks, answers in permutations(streams, 2):
            layer = f"{asks}_{answers}"
            attended[asks] += attend((asks, answers), layer, streams[asks], streams[answers])

        for channel, modality in self._own_pixels(streams):
            stream = streams[modality]
            words, pixels = stream.part(channel), stream.part(modality)
            seen = attend((channel, modality), f"text_{modality}", words, pixels)
            read = attend((modality, channel), f"{modality}_text", pixels, words)
            attended[modality][:, stream.spans[channel]] += seen
            attended[modality][:, stream.spans[modality]] += read
        return attended, weights

    def _own_pixels(self, streams: dict[str, Tokens]) -> list[tuple[str, str]]:
        """The channels whose words have pixels in their own modality, with that modality."""
        if not self.within_modality:
            return []
        return [
            (channel, modality)
            for channel, modality in CHANNELS.items()
            if channel != modality
            and modality in streams
            and {channel, modality} <= streams[modality].spans.keys()
        ]

    def _taught(self, queries: Tokens, keys: Tokens) -> Tensor | None:
        if self.lessons is None or queries.pointers is None or keys.pointers is None:
            return None
        return self.lessons.scores(queries.pointers, queries.kinds, keys.pointers, keys.kinds)
