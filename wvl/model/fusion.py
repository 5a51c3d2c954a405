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
from wvl.model.bmhca import BMHCA, Direction, Tokens
from wvl.model.config import Config
from wvl.model.decoder import CaptionDecoder
from wvl.model.features import (
    NOTHING,
    STREAM,
    SUMMARY,
    TOKEN_KINDS,
    WHOLE,
    Features,
    PartBatch,
    collate,
    has_pixels,
    like_batches,
    worst_verdict,
)
from wvl.model.lessons import Lessons
from wvl.model.projection import Projection
from wvl.model.text import MASKED, severity
from wvl.post import MODALITIES
from wvl.result import PARTS

CPU_TOKENS, GPU_TOKENS = 2**11, 2**15  # in a batch for inference, with its padding
SMALLEST_PROBABILITY = 1e-7
# Training starts with streams that find nothing themselves, mostly trust the verdict on their
# words, and pool wholes over parts, and with a gate that leans to the worst stream.
START_OWN_LOGITS, START_TRUST_LOGIT, START_GATE_LOGIT = (-3.0, -6.0, 0.0), 3.0, 0.0
START_WHOLE_BIAS, START_WORST_FIRST = 3.0, 3.0


@dataclass(frozen=True)
class Output:
    logits: Tensor  # [B, C]
    opinions: Tensor  # [B, M, C] each stream's log-probabilities
    verdicts: Tensor  # [B, M, C] the text encoder's, on each stream's words
    pooled: Tensor  # [B, M, D] what each stream's opinion rests on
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
    """One stream's tokens to its log-probabilities, its gate logit, and its pooled vector."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pool = nn.Linear(config.width, 1)
        self.kind_bias = nn.Parameter(torch.zeros(len(TOKEN_KINDS)))
        self.hidden = nn.Linear(config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.out = nn.Linear(config.width, len(LABELS) + 2)
        self.kind_bias.data[[SUMMARY, WHOLE]] = START_WHOLE_BIAS
        nn.init.zeros_(self.out.weight)
        self.out.bias.data = torch.tensor([*START_OWN_LOGITS, START_TRUST_LOGIT, START_GATE_LOGIT])

    def forward(
        self, states: Tensor, stream: Tokens, verdict: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.pool(states)[..., 0] + self.kind_bias[stream.kinds]
        weights = scores.masked_fill(~stream.mask, MASKED).softmax(-1)
        pooled = self.dropout((weights[:, None] @ states)[:, 0])
        own, trust, gate = self.out(F.gelu(self.hidden(pooled))).split([len(LABELS), 1, 1], -1)
        words = verdict.softmax(-1) * trust.sigmoid()
        words = words + F.pad((-trust).sigmoid(), (len(LABELS) - 1, 0))  # the rest is harmless
        probabilities = worse_of(words, own.softmax(-1))
        return (probabilities + SMALLEST_PROBABILITY).log(), gate[:, 0], pooled


class Fusion(nn.Module):
    temperature: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.project = Projection(config)
        self.bmhca = BMHCA(config) if config.bmhca else None
        self.norms = nn.ModuleDict({m: nn.LayerNorm(config.width) for m in MODALITIES})
        self.readouts = nn.ModuleDict({m: Readout(config) for m in MODALITIES})
        self.worst_first = nn.Parameter(torch.tensor(START_WORST_FIRST))
        joined = len(MODALITIES) * (len(LABELS) + config.width)
        self.concatenated: nn.Module | None = None
        if config.joint_layer:
            hidden = nn.Linear(joined, config.width)
            self.concatenated = nn.Sequential(
                hidden, nn.GELU(), nn.Linear(config.width, len(LABELS))
            )
        elif not config.gate:
            self.concatenated = nn.Linear(joined, len(LABELS))
        self.decoder = CaptionDecoder(config.caption_words, config.width, config.heads)
        self.register_buffer("temperature", torch.tensor(1.0))

    @property
    def lessons(self) -> Lessons | None:
        return self.bmhca.lessons if self.bmhca else None

    def forward(
        self, posts: Sequence[Features], heads_on: dict[Direction, Tensor] | None = None
    ) -> Output:
        """Every post needs at least one stream."""
        device = self.temperature.device
        batches = collate(posts, device)
        present = torch.tensor([[m in post for m in MODALITIES] for post in posts], device=device)
        modalities = [m for m in MODALITIES if any(m in post for post in posts)]
        attends = len(modalities) > 1 or len(batches) > 1
        streams = {
            m: self._tokens(m, batches, present[:, MODALITIES.index(m)], attends)
            for m in modalities
        }
        states = {m: stream.states for m, stream in streams.items()}
        attention: dict[Direction, Tensor] = {}
        if self.bmhca:
            attended, attention = self.bmhca(streams, heads_on)
            states = {m: x + attended[m] for m, x in states.items()}
        states = {m: self.norms[m](x) for m, x in states.items()}

        logits = self.temperature.new_zeros(*present.shape, len(LABELS))
        pooled = self.temperature.new_zeros(*present.shape, self.config.width)
        gate = self.temperature.new_zeros(present.shape)
        verdicts = torch.zeros_like(logits)
        for m, stream in streams.items():
            at = MODALITIES.index(m)
            worst = [worst_verdict([post.get(m, NOTHING)], self.config) for post in posts]
            verdicts[:, at] = torch.stack(worst).to(device)
            logits[:, at], gate[:, at], pooled[:, at] = self.readouts[m](
                states[m], stream, verdicts[:, at].clone()
            )

        if self.config.needs_pixels:
            words_alone = torch.tensor([not has_pixels(post) for post in posts], device=device)
            logits = torch.where(words_alone[:, None, None], verdicts.log_softmax(-1), logits)

        if self.config.gate:
            gate = gate + self.worst_first * severity(logits, self.config)
        else:
            gate = torch.zeros_like(gate)
        log_gate = gate.masked_fill(~present, -torch.inf).log_softmax(-1)
        mixed = (log_gate.exp()[..., None] * logits).sum(1)
        if self.concatenated is not None:
            joined = torch.cat([logits, pooled], -1) * present[..., None]
            mixed = mixed + self.concatenated(joined.flatten(1))
        masks = {m: stream.mask for m, stream in streams.items()}
        mixed = mixed / self.temperature
        return Output(mixed, logits, verdicts, pooled, log_gate, attention, states, masks)

    @torch.no_grad()
    def score(self, posts: Sequence[Features]) -> tuple[Tensor, Tensor]:
        """Log-probabilities [B, C] and gate weights [B, M], on the CPU, for any number of posts.

        A post with no stream gets the class prior.
        """
        scores = torch.tensor(self.config.class_prior).log().repeat(len(posts), 1)
        gate = torch.zeros(len(posts), len(MODALITIES))
        plain = {at: post for at, post in enumerate(posts) if self._has_nothing_to_fuse(post)}
        if plain:
            verdicts = [worst_verdict(post.values(), self.config) for post in plain.values()]
            scores[list(plain)] = (torch.stack(verdicts) / self.temperature.cpu()).log_softmax(-1)
            gate[list(plain), [MODALITIES.index(m) for (m,) in plain.values()]] = 1

        posts = [{} if at in plain else post for at, post in enumerate(posts)]
        batches = like_batches(posts, CPU_TOKENS if self.temperature.is_cpu else GPU_TOKENS)
        logits, log_gates = [], []
        for batch in batches:
            output = self([posts[index] for index in batch])
            logits.append(output.logits)
            log_gates.append(output.log_gate)
        if batches:
            filled = [index for batch in batches for index in batch]
            scores[filled] = torch.cat(logits).log_softmax(-1).cpu()
            gate[filled] = torch.cat(log_gates).exp().cpu()
        return scores, gate

    def _has_nothing_to_fuse(self, post: Features) -> bool:
        """Whether `forward` would give the verdict on the post's one stream, after much work."""
        keeps_verdicts = self.config.needs_pixels and self.concatenated is None
        return keeps_verdicts and len(post) == 1 and not has_pixels(post)

    def _tokens(
        self, modality: str, batches: dict[str, PartBatch], present: Tensor, attends: bool
    ) -> Tokens:
        """The stream's own token, followed by each of its parts."""
        own = {part: batch for part, batch in batches.items() if PARTS[part] == modality}
        states = [self.project.stream_token().expand(len(present), 1, -1)]
        kinds = [torch.full_like(present[:, None], STREAM, dtype=torch.long)]
        masks = [present[:, None]]
        spans, start = {}, 1
        for part, batch in own.items():
            states.append(batch.pad(self.project(part, batch)))
            kinds.append(batch.pad(batch.kinds))
            masks.append(batch.rows > 0)
            spans[part] = slice(start, start + batch.rows.shape[1])
            start = spans[part].stop
        pointers = None
        if self.lessons and attends:
            shape = (len(present), 1, self.lessons.words.linear.out_features)
            taught = [b.pad(self.lessons(part, b.vectors, b.kinds)) for part, b in own.items()]
            pointers = torch.cat([self.temperature.new_zeros(shape), *taught], 1)
        return Tokens(
            torch.cat(states, 1), torch.cat(kinds, 1), torch.cat(masks, 1), pointers, spans
        )
