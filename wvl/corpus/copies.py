"""Finding near copies: retweets, reposts, and posts with their stop words removed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

NEAR_COPY = 0.8  # cosine between TF-IDF vectors of words
COMMON = 1500  # a word in more posts than this is passed over, which keeps the product sparse
CHUNK = 4000


def near_copies(cleaned: Sequence[str]) -> NDArray[np.intp]:
    """The pairs of row numbers [pairs, 2] of texts that are near copies, in both orders."""
    vectors = TfidfVectorizer(binary=True, dtype=np.float32).fit_transform(cleaned)
    vectors = vectors[:, vectors.getnnz(axis=0) <= COMMON]
    transposed = vectors.T.tocsr()
    pairs = []
    for start in range(0, len(cleaned), CHUNK):
        cosines = (vectors[start : start + CHUNK] @ transposed).tocoo()
        near = cosines.data >= NEAR_COPY
        pairs.append(np.stack([start + cosines.row[near], cosines.col[near]], 1))
    found = np.concatenate(pairs)
    apart: NDArray[np.intp] = found[found[:, 0] != found[:, 1]]
    return apart
