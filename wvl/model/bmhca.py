"""Bidirectional multi-head cross-attention: the paper's Algorithm 1.

Axes: B posts, H heads, Q queries, K keys, D width.
"""

from itertools import permutations

import torch
from torch import Tensor, nn

from wvl.post import MODALITIES

Direction = tuple[str, str]  # the modality that queries, and the one that it attends to
DIRECTIONS: list[Direction] = list(permutations(MODALITIES, 2))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, queries: Tensor, keys: Tensor, mask: Tensor, heads_on: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Output [B, Q, D] and weights [B, H, Q, K]. Both are 0 for a post with no keys.

        `mask` [B, K] is true for real keys. `heads_on` [B, H] switches heads off with a 0.
        """
        q, k, v = (
            x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(queries), self.key(keys), self.value(keys))
        )
        present = mask.any(-1)[:, None, None]
        padding = torch.where(mask, 0.0, -1e9)[:, None, None]
        weights = (q * q.shape[-1] ** -0.5 @ k.mT + padding).softmax(-1)
        mixed = weights @ v
        if heads_on is not None:
            mixed = mixed * heads_on[:, :, None, None]
        output = self.out(mixed.transpose(1, 2).flatten(2))
        return output * present, weights.detach() * present[..., None]


class BMHCA(nn.Module):
    """Each modality queries each of the other two, and its two results are added."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attentions = nn.ModuleDict(
            {"_".join(direction): CrossAttention(width, heads) for direction in DIRECTIONS}
        )

    def forward(
        self,
        tokens: dict[str, Tensor],
        masks: dict[str, Tensor],
        heads_on: dict[Direction, Tensor] | None = None,
    ) -> tuple[dict[str, Tensor], dict[Direction, Tensor]]:
        attended = {modality: torch.zeros_like(x) for modality, x in tokens.items()}
        weights = {}
        for asks, answers in permutations(tokens, 2):
            output, weights[asks, answers] = self.attentions[f"{asks}_{answers}"](
                tokens[asks], tokens[answers], masks[answers], (heads_on or {}).get((asks, answers))
            )
            attended[asks] = attended[asks] + output
        return attended, weights
