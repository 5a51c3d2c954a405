"""From the encoders' output to the label: projection, BMHCA, residual, gate and head.

Each stream starts from the text encoder's verdict on its words, and adds what it learnt from its
pixels and from the other streams. The gate mixes the streams' logits. That is one linear layer over
the gated concatenation, as in the paper, written as a sum so that a weight is a share of it.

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
from wvl.model.features import TOKEN_KINDS, Features, StreamBatch, collate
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


class Projection(nn.Module):
    """Words and patches to one width. The weights are shared by all three streams."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.words = nn.Linear(config.text_width, config.width)
        self.patches = nn.Linear(config.vision_width, config.width)
        self.kinds = nn.Embedding(len(TOKEN_KINDS), config.width)
        self.moment = nn.Parameter(torch.zeros(config.width))
        nn.init.normal_(self.kinds.weight, std=0.3)

    def forward(self, stream: StreamBatch) -> Tensor:
        rows = [self.moment.new_zeros(1, len(self.moment))]
        for layer, x in ((self.words, stream.words), (self.patches, stream.patches)):
            if len(x):
                rows.append(layer(F.layer_norm(x, x.shape[-1:])))
        tokens: Tensor = F.embedding(stream.source, torch.cat(rows)) + self.kinds(stream.kinds)
        return tokens + stream.moments[..., None] * self.moment


class Readout(nn.Module):
    """One stream's tokens to its class logits and its bid for the gate."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pool = nn.Linear(config.width, 1)
        self.kind_bias = nn.Parameter(torch.tensor([0.0, 3.0, 0.0, 3.0, 0.0]))  # wholes over parts
        self.hidden = nn.Linear(config.width + len(LABELS), config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.out = nn.Linear(config.width, len(LABELS) + 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, tokens: Tensor, stream: StreamBatch) -> tuple[Tensor, Tensor]:
        scores = self.pool(tokens)[..., 0] + self.kind_bias[stream.kinds]
        weights = scores.masked_fill(~stream.mask, -1e9).softmax(-1)
        pooled = self.dropout((weights[:, None] @ tokens)[:, 0])
        out = self.out(F.gelu(self.hidden(torch.cat([pooled, stream.verdict], -1))))
        return stream.verdict + out[:, :-1], out[:, -1]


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
        self.decoder = CaptionDecoder(config.caption_words, config.width, config.heads)
        self.register_buffer("temperature", torch.tensor(1.0))

    def forward(
        self, posts: Sequence[Features], heads_on: dict[Direction, Tensor] | None = None
    ) -> Output:
        """Every post needs at least one stream."""
        streams = collate(posts, self.temperature.device)
        masks = {m: stream.mask for m, stream in streams.items()}
        tokens = {m: self.project(stream) for m, stream in streams.items()}
        attended, attention = self.bmhca(tokens, masks, heads_on) if self.bmhca else ({}, {})
        tokens = {m: self.norms[m](x + attended.get(m, 0)) for m, x in tokens.items()}

        logits = self.temperature.new_zeros(len(posts), len(MODALITIES), len(LABELS))
        bids = self.temperature.new_zeros(len(posts), len(MODALITIES))
        present = torch.zeros_like(bids, dtype=torch.bool)
        for m, stream in streams.items():
            at = MODALITIES.index(m)
            logits[:, at], bids[:, at] = self.readouts[m](tokens[m], stream)
            present[:, at] = stream.mask[:, 0]

        bids = bids + self.worst_first * severity(logits) if self.config.gate else 0 * bids
        log_gate = bids.masked_fill(~present, -torch.inf).log_softmax(-1)
        shares = log_gate.exp() if self.config.gate else present
        mixed = (shares[..., None] * logits).sum(1) / self.temperature
        return Output(mixed, log_gate, attention, tokens, masks)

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
