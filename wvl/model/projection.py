"""The encoders' vectors, projected to the one width that the streams share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wvl.model.config import Config
from wvl.model.features import PATCH, TOKEN_KINDS, WORD, Features, StreamBatch, Vectors, collate

# Words and patches enter smaller than summaries and whole pictures. At full size they are enough to
# learn every training post by heart.
SIZES = {WORD: 0.3, PATCH: 0.3}


class Standardised(nn.Module):
    """A linear layer on vectors that are first centred and scaled for their kind of token.

    An encoder's vectors share one large direction. Left in, it makes all queries alike, and every
    head collapses onto a single key.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.register_buffer("mean", torch.zeros(len(TOKEN_KINDS), inputs))
        self.register_buffer("scale", torch.ones(len(TOKEN_KINDS), 1))

    def measure(self, vectors: Tensor, kinds: Tensor) -> None:
        for kind in kinds.unique().tolist():
            chosen = F.layer_norm(vectors[kinds == kind], vectors.shape[-1:])
            self.mean[kind] = chosen.mean(0)
            spread = (chosen - self.mean[kind]).square().mean().sqrt().clamp(min=0.1)
            self.scale[kind] = SIZES.get(kind, 1) / spread

    def forward(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        centred = F.layer_norm(vectors, vectors.shape[-1:]) - self.mean[kinds]
        projected: Tensor = self.linear(centred * self.scale[kinds])
        return projected


class Projection(nn.Module):
    """Words and patches to one width. Streams that share an encoder share its layer."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.words = Standardised(config.text_width, config.width)
        self.patches = Standardised(config.vision_width, config.width)
        self.frames = (
            Standardised(config.video_width, config.width) if config.video_backbone else None
        )
        self.kinds = nn.Embedding(len(TOKEN_KINDS), config.width)
        self.moment = nn.Parameter(torch.zeros(config.width))
        nn.init.normal_(self.kinds.weight, std=0.3)

    def measure(self, posts: Sequence[Features]) -> None:
        """Take the means and scales from some training posts."""
        parts: dict[Standardised, list[Vectors]] = {}
        for modality, stream in collate(posts, self.moment.device).items():
            for layer, part in self._layers(modality, stream):
                parts.setdefault(layer, []).append(part)
        for layer, found in parts.items():
            layer.measure(*(torch.cat(column) for column in zip(*found, strict=True)))

    def _layers(self, modality: str, stream: StreamBatch) -> list[tuple[Standardised, Vectors]]:
        patches = self.frames if self.frames and modality == "video" else self.patches
        pairs = [(self.words, stream.words), (patches, stream.patches)]
        return [(layer, part) for layer, part in pairs if len(part.kinds)]

    def forward(self, modality: str, stream: StreamBatch) -> Tensor:
        rows = [self.moment.new_zeros(1, len(self.moment))]
        rows += [layer(*part) for layer, part in self._layers(modality, stream)]
        tokens = F.embedding(stream.source, torch.cat(rows)) + self.kinds(stream.kinds)
        return F.layer_norm(tokens + stream.moments[..., None] * self.moment, self.moment.shape)
