"""A linear model on character n-grams, whose logits are added to the text encoder's.

It knows slang and misspelt or run-together insults that the backbone's pieces break apart.
"""

from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor, nn

from wvl.labels import LABELS
from wvl.media.text import REMEMBERED_WORDS
from wvl.model.config import Config


def ngrams_of(word: str, lengths: tuple[int, int]) -> set[str]:
    """A space marks each end of the word."""
    padded, (shortest, longest) = f" {word} ", lengths
    return {
        padded[start : start + length]
        for length in range(shortest, longest + 1)
        for start in range(len(padded) - length + 1)
    }


class NgramModel(nn.Module):
    """Logistic regression on hashed TF-IDF. It is fitted apart, so its weights are buffers."""

    idf: Tensor
    weight: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.lengths, self.buckets = config.ngram_lengths, config.ngram_buckets
        self.register_buffer("idf", torch.ones(self.buckets))
        self.register_buffer("weight", torch.zeros(self.buckets, len(LABELS)))

    def occurrences(self, texts: Iterable[str]) -> csr_matrix:
        """[texts, buckets]: 1 where a cleaned text has an n-gram of that hash."""
        words = [text.split() or [""] for text in texts]
        hashes = [_hashes(word, self.lengths) for text in words for word in text]
        word_starts = np.cumsum([0, *map(len, hashes)])
        starts = word_starts[np.cumsum([0, *map(len, words)])]
        buckets = np.concatenate(hashes) % self.buckets
        ones = np.ones(len(buckets), bool)
        matrix = csr_matrix((ones, buckets, starts), (len(words), self.buckets))
        matrix.sum_duplicates()
        return matrix.astype(np.float32)

    def forward(self, texts: Iterable[str]) -> Tensor:
        """Logits [texts, classes] of cleaned texts."""
        found = self.occurrences(texts)
        buckets = torch.from_numpy(found.indices).to(self.idf.device)
        owners = torch.from_numpy(found.tocoo().row).to(self.idf.device)
        idf = self.idf.index_select(0, buckets)
        squares = idf.new_zeros(found.shape[0]).index_add_(0, owners, idf.square())
        tfidf = idf * squares.rsqrt().index_select(0, owners)
        starts = torch.from_numpy(found.indptr[:-1]).to(self.idf.device)
        return nn.functional.embedding_bag(
            buckets, self.weight, starts, mode="sum", per_sample_weights=tfidf
        )


@lru_cache(REMEMBERED_WORDS)
def _hashes(word: str, lengths: tuple[int, int]) -> NDArray[np.uint32]:
    return np.array([crc32(ngram.encode()) for ngram in ngrams_of(word, lengths)], np.uint32)
