"""What the study's steps share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.corpus.merge import load_corpus
from wvl.files import file_digest, folder_digest
from wvl.media.reader import CODE
from wvl.paths import shipped
from wvl.post import READ_CHANNELS, Post
from wvl.results.intervals import Estimate, bootstrap
from wvl.results.provenance import Provenance
from wvl.training.encoded_corpus import EncodedCorpus
from wvl.training.store import cached

Read = TypeVar("Read")


@dataclass(frozen=True)
class Study:
    analyzer: Analyzer
    data: Path
    work: Path
    out: Path

    @cached_property
    def corpus(self) -> pd.DataFrame:
        return load_corpus(self.data)

    @cached_property
    def encoded(self) -> EncodedCorpus:
        return EncodedCorpus(self.corpus, self.analyzer.engine.encoders, self.work / "cache")

    @cached_property
    def provenance(self) -> Provenance:
        folders = [folder for folder in sorted(self.data.iterdir()) if folder.is_dir()]
        hashes = {f.name: folder_digest(f) for f in folders if f.name != "probe"}
        hashes["examples"] = folder_digest(shipped("examples"), "*.csv")
        return Provenance(self.analyzer.engine.checkpoint.sha256, hashes, "wvl study")

    def test_rows(self, source: str) -> pd.DataFrame:
        """A source's test split, in a fixed random order."""
        rows = self.corpus[(self.corpus.split == "test") & (self.corpus.source == source)]
        return rows.sample(frac=1, random_state=0)

    def read_once(self, name: str, inputs: Iterable[object], read: Callable[[], Read]) -> Read:
        """What `read` gives, which depends on `inputs` and on the reader, but on no checkpoint."""
        reader = [self.analyzer.engine.config.speech_model, CODE]
        return cached(self.work / "cache" / name, [*reader, *inputs], read)

    def heard(self, name: str, posts: Sequence[Post]) -> list[Post]:
        """The posts with their words read by OCR and Whisper, which no checkpoint changes."""

        def read() -> list[dict[str, str]]:
            readings = map(self.analyzer.read, tqdm(posts, f"reading {name}"))
            return [{c: reading.written(c) for c in READ_CHANNELS} for reading in readings]

        files = [Path(f) for post in posts for f in (post.image, post.video) if f]
        words = self.read_once(name, map(file_digest, files), read)
        return [replace(post, **found) for post, found in zip(posts, words, strict=True)]


def mean_of(values: Sequence[float], groups: Sequence[object] | None = None) -> Estimate:
    """With a bootstrap interval, which resamples whole `groups` if they are given."""
    numbers = np.array(values, float)
    units = pd.Series(range(len(numbers)) if groups is None else groups)
    return bootstrap(lambda weights: {"": weights @ numbers / weights.sum()}, units)[""]
