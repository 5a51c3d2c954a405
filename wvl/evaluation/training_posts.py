"""The training posts that are most like a given one, where they are on this machine."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from wvl.corpus.merge import load_corpus
from wvl.errors import InputError
from wvl.model.config import checkpoint_digest
from wvl.paths import home, shipped
from wvl.post import CHANNELS
from wvl.results.runs import Manifest
from wvl.results.words import all_words
from wvl.tables.spreadsheet import read_csv, write_csv

TRAINING_POSTS = "training-posts.csv"  # beside a checkpoint that `wvl train` made from a table
NEAREST = 5


@dataclass(frozen=True, eq=False)
class TrainingPosts:
    posts: pd.DataFrame  # id, words and label
    vectorizer: TfidfVectorizer
    vectors: Any  # sparse: [posts, words]

    def nearest(self, words: str, count: int = NEAREST) -> pd.DataFrame:
        """With their `similarity`: the cosine between the TF-IDF vectors of their words."""
        similarity = (self.vectors @ self.vectorizer.transform([words]).T).toarray().ravel()
        rows = np.argsort(-similarity, kind="stable")[:count]
        found = self.posts.iloc[rows].assign(similarity=similarity[rows])
        return found[found.similarity > 0].reset_index(drop=True)


def training_posts(manifest: Manifest) -> TrainingPosts:
    """Those of the model that made a run. The error says why they are not here.

    The first call for the shipped checkpoint has to split the public data, which is slow.
    """
    source, sha256 = manifest.model, manifest.provenance.checkpoint_sha256
    if source.kind == "checkpoint" and sha256 == checkpoint_digest(shipped("checkpoint")):
        path = home() / "training-posts" / f"{sha256}.csv"
        if not path.exists():
            corpus = load_corpus(home() / "data")
            write_training_posts(path, corpus[corpus.split == "train"])
        return _indexed(path, sha256)
    path = Path(source.name) / TRAINING_POSTS
    is_kept = source.kind == "checkpoint" and path.is_absolute() and path.is_file()
    if not is_kept or checkpoint_digest(path.parent) != sha256:
        raise InputError("The posts that this model was trained on are not on this machine.")
    return _indexed(path, sha256)


def write_training_posts(path: Path, rows: pd.DataFrame) -> None:
    words = all_words(rows.reindex(columns=list(CHANNELS), fill_value="").fillna(""))
    write_csv(path, pd.DataFrame({"id": rows.id, "words": words, "label": rows.label}))


@lru_cache(maxsize=2)
def _indexed(path: Path, sha256: str) -> TrainingPosts:
    """`sha256` keeps a checkpoint apart from an earlier one in the same folder."""
    posts = read_csv(path)
    vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
    try:
        return TrainingPosts(posts, vectorizer, vectorizer.fit_transform(posts.words))
    except ValueError as error:
        raise InputError("The posts that this model was trained on have no words.") from error
