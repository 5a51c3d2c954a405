"""The encoders' vectors, projected to the one width that the streams share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wvl.model.config import Config
from wvl.model.features import PATCH, STREAM, TOKEN_KINDS, WORD, Features, PartBatch, collate
from wvl.post import CHANNELS

MIN_SPREAD = 0.1
KIND_EMBEDDING_SD = 0.3  # at the start of training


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

    def measure(self, vectors: Tensor, kinds: Tensor, sizes: dict[int, float]) -> None:
        """Each kind gets mean 0, and the standard deviation in `sizes` or else 1."""
        for kind in kinds.unique().tolist():
            chosen = F.layer_norm(vectors[kinds == kind], vectors.shape[-1:])
            self.mean[kind] = chosen.mean(0)
            spread = (chosen - self.mean[kind]).square().mean().sqrt().clamp(min=MIN_SPREAD)
            self.scale[kind] = sizes.get(kind, 1) / spread

    def standardise(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        centred = F.layer_norm(vectors, vectors.shape[-1:]) - self.mean[kinds]
        return centred * self.scale[kinds]

    def forward(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        projected: Tensor = self.linear(self.standardise(vectors, kinds))
        return projected


class PartLayers(nn.Module):
    """A layer for each encoder's vectors. Parts that share an encoder share its layer."""

    def __init__(self, config: Config, outputs: int) -> None:
        super().__init__()
        self.config = config
        self.words = Standardised(config.text_width, outputs)
        self.patches = Standardised(config.vision_width, outputs)
        self.frames = Standardised(config.video_width, outputs) if config.video_backbone else None

    def layer(self, part: str) -> Standardised:
        if part in CHANNELS:
            return self.words
        return self.frames if self.frames and part == "video" else self.patches


class Projection(PartLayers):
    def __init__(self, config: Config) -> None:
        super().__init__(config, config.width)
        self.kinds = nn.Embedding(len(TOKEN_KINDS), config.width)
        self.moment = nn.Parameter(torch.zeros(config.width))
        nn.init.normal_(self.kinds.weight, std=KIND_EMBEDDING_SD)

    def measure(self, posts: Sequence[Features]) -> None:
        """Take the means and scales from some training posts."""
        by_layer: dict[Standardised, list[PartBatch]] = {}
        for part, batch in collate(posts, self.moment.device).items():
            by_layer.setdefault(self.layer(part), []).append(batch)
        sizes = {WORD: self.config.word_size, PATCH: self.config.patch_size}
        for layer, batches in by_layer.items():
            vectors = torch.cat([batch.vectors for batch in batches])
            layer.measure(vectors, torch.cat([batch.kinds for batch in batches]), sizes)

    def forward(self, part: str, batch: PartBatch) -> Tensor:
        """[tokens, width]."""
        tokens = self.layer(part)(batch.vectors, batch.kinds) + self.kinds(batch.kinds)
        return F.layer_norm(tokens + batch.moments[:, None] * self.moment, self.moment.shape)

    def stream_token(self) -> Tensor:
        """[width]. It lets a stream be present and empty."""
        return F.layer_norm(self.kinds.weight[STREAM], self.moment.shape)
