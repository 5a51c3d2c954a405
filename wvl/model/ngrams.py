"""A linear model on character n-grams, whose logits are added to the text encoder's.

It knows slang and misspelt or run-together insults that the backbone's pieces break apart.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import HashingVectorizer
from torch import Tensor, nn

from wvl.labels import LABELS
from wvl.model.config import Config


class NgramModel(nn.Module):
    """Logistic regression on hashed TF-IDF. It is fitted apart, so its weights are buffers."""

    idf: Tensor
    weight: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.hasher = HashingVectorizer(
            analyzer="char_wb",
            ngram_range=config.ngram_lengths,
            n_features=config.ngram_buckets,
            alternate_sign=False,
            binary=True,
            norm=None,
        )
        self.register_buffer("idf", torch.ones(config.ngram_buckets))
        self.register_buffer("weight", torch.zeros(config.ngram_buckets, len(LABELS)))

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Logits [texts, classes] of cleaned texts."""
        found = self.hasher.transform(texts)
        buckets = torch.tensor(found.indices, device=self.idf.device)
        starts = torch.tensor(found.indptr[:-1], device=self.idf.device)
        idf = self.idf[buckets]
        sums = F.embedding_bag(buckets, self.weight, starts, mode="sum", per_sample_weights=idf)
        squares = F.embedding_bag(
            buckets, self.idf[:, None], starts, mode="sum", per_sample_weights=idf
        )
        return sums / squares.sqrt().clamp(min=1)
