"""From the encoders' output to the label: projection, BMHCA, residual, gate and head.

A stream has two opinions: the text encoder's verdict on its words, and one that it learns from its
pixels and from the other streams. It is as bad as the worse of them, so the same words get the same
label in every stream unless something beside them matters. The gate then mixes the streams' logits:
one linear layer over the gated concatenation, written as a sum so that a weight is a share of it.

Axes: B posts, M modalities, T tokens, D width, C classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wvl.labels import LABELS
from wvl.model.bmhca import BMHCA, Direction
from wvl.model.config import Config
from wvl.model.decoder import CaptionDecoder
from wvl.model.features import Features, StreamBatch, collate
from wvl.model.projection import Projection
from wvl.model.text import severity
from wvl.post import MODALITIES

INFERENCE_BATCH = 32


@dataclass(frozen=True)
class Output:
    logits: Tensor  # [B, C]
    log_gate: Tensor  # [B, M], minus infinity where a modality is absent
    attention: dict[Direction, Tensor]  # [B, heads, queries, keys]
    tokens: dict[str, Tensor]  # [B, T, D], synchronised
    masks: dict[str, Tensor]  # [B, T]

    def visual(self) -> tuple[Tensor, Tensor]:
        """The image and video tokens in one sequence, and their mask."""
        seen = [modality for modality in self.tokens if modality != "text"]
        tokens, masks = ([parts[m] for m in seen] for parts in (self.tokens, self.masks))
        return torch.cat(tokens, 1), torch.cat(masks, 1)


def worse_of(one: Tensor, other: Tensor) -> Tensor:
    """Class probabilities [B, C] of the worse of two independent opinions."""
    (toxic, neutral, harmless), (toxic_2, neutral_2, harmless_2) = one.unbind(-1), other.unbind(-1)
    return torch.stack(
        [
            toxic + (neutral + harmless) * toxic_2,
            neutral * (neutral_2 + harmless_2) + harmless * neutral_2,
            harmless * harmless_2,
        ],
        -1,
    )


class Readout(nn.Module):
    """One stream's tokens to its log-probabilities, its bid for the gate, and its pooled vector."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pool = nn.Linear(config.width, 1)
        self.kind_bias = nn.Parameter(torch.tensor([0.0, 3.0, 0.0, 3.0, 0.0]))  # wholes over parts
        self.hidden = nn.Linear(config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.out = nn.Linear(config.width, len(LABELS) + 2)
        nn.init.zeros_(self.out.weight)
        # It starts by finding nothing itself, and mostly trusting the verdict on its words.
        self.out.bias.data = torch.tensor([-3.0, -5.0, 0.0, 1.5, 0.0])

    def forward(self, tokens: Tensor, stream: StreamBatch) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.pool(tokens)[..., 0] + self.kind_bias[stream.kinds]
        weights = scores.masked_fill(~stream.mask, -1e9).softmax(-1)
        pooled = self.dropout((weights[:, None] @ tokens)[:, 0])
        own, trust, bid = self.out(F.gelu(self.hidden(pooled))).split([len(LABELS), 1, 1], -1)
        words = stream.verdict.softmax(-1) * trust.sigmoid()
        words = words + F.pad((-trust).sigmoid(), (len(LABELS) - 1, 0))  # the rest is harmless
        return (worse_of(words, own.softmax(-1)) + 1e-7).log(), bid[:, 0], pooled


class Fusion(nn.Module):
    temperature: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.project = Projection(config)
        self.bmhca = BMHCA(config.width, config.heads) if config.bmhca else None
        self.norms = nn.ModuleDict({m: nn.LayerNorm(config.width) for m in MODALITIES})
        self.readouts = nn.ModuleDict({m: Readout(config) for m in MODALITIES})
        self.worst_first = nn.Parameter(torch.tensor(3.0))  # the gate's pull to the worst stream
        joined = len(MODALITIES) * (len(LABELS) + config.width)
        self.concatenated = None if config.gate else nn.Linear(joined, len(LABELS))
        self.decoder = CaptionDecoder(config.caption_words, config.width, config.heads)
        self.register_buffer("temperature", torch.tensor(1.0))

    def forward(
        self, posts: Sequence[Features], heads_on: dict[Direction, Tensor] | None = None
    ) -> Output:
        """Every post needs at least one stream."""
        streams = collate(posts, self.temperature.device)
        masks = {m: stream.mask for m, stream in streams.items()}
        tokens = {m: self.project(m, stream) for m, stream in streams.items()}
        attention: dict[Direction, Tensor] = {}
        if self.bmhca:
            attended, attention = self.bmhca(tokens, masks, heads_on)
            tokens = {m: x + attended[m] for m, x in tokens.items()}
        tokens = {m: self.norms[m](x) for m, x in tokens.items()}

        shape = (len(posts), len(MODALITIES))
        logits = self.temperature.new_zeros(*shape, len(LABELS))
        pooled = self.temperature.new_zeros(*shape, self.config.width)
        bids = self.temperature.new_zeros(shape)
        present = torch.zeros_like(bids, dtype=torch.bool)
        for m, stream in streams.items():
            at = MODALITIES.index(m)
            logits[:, at], bids[:, at], pooled[:, at] = self.readouts[m](tokens[m], stream)
            present[:, at] = stream.mask[:, 0]

        bids = bids + self.worst_first * severity(logits) if self.config.gate else 0 * bids
        log_gate = bids.masked_fill(~present, -torch.inf).log_softmax(-1)
        mixed = (log_gate.exp()[..., None] * logits).sum(1)
        if self.concatenated:
            parts = torch.cat([logits, pooled], -1) * present[..., None]
            mixed = mixed + self.concatenated(parts.flatten(1))
        return Output(mixed / self.temperature, log_gate, attention, tokens, masks)

    @torch.no_grad()
    def score(self, posts: Sequence[Features]) -> tuple[Tensor, Tensor]:
        """Log-probabilities [B, C] and gate weights [B, M], on the CPU, for any number of posts.

        A post with no stream gets the class prior.
        """
        scores = torch.tensor(self.config.class_prior).log().repeat(len(posts), 1)
        gate = torch.zeros(len(posts), len(MODALITIES))
        filled = sorted((i for i, post in enumerate(posts) if post), key=lambda i: list(posts[i]))
        for start in range(0, len(filled), INFERENCE_BATCH):
            batch = filled[start : start + INFERENCE_BATCH]
            output = self([posts[i] for i in batch])
            scores[batch] = output.logits.log_softmax(-1).cpu()
            gate[batch] = output.log_gate.exp().cpu()
        return scores, gate
