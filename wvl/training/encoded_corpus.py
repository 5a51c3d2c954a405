"""The public corpus as one adapter encodes it: what the fusion is trained and ablated on."""

import random
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from wvl.corpus.merge import filled
from wvl.corpus.sources import MEME_SOURCES, TRAINING_SOURCES
from wvl.inference.encoding import Encoders
from wvl.media.reading import Script
from wvl.model.features import Stream
from wvl.model.text import Passage
from wvl.training.compose import Composer, Sample
from wvl.training.pictures import Pictures, load_pictures
from wvl.training.public_texts import DRAWS, OFFSET_SOURCES
from wvl.training.store import cached, weights_digest

VALIDATION_POSTS = 1200
TEXTS_A_SOURCE = {"train": 250, "val": 100, "test": 60}
CHUNK = 512


@dataclass(frozen=True)
class EncodedCorpus:
    corpus: pd.DataFrame
    encoders: Encoders
    cache: Path

    @cached_property
    def pictures(self) -> Pictures:
        return load_pictures(self.corpus, self.encoders, self.cache)

    def rows(self, split: str) -> pd.DataFrame:
        """A split's posts whose labels are new to the adapter, its own sources thinned."""
        rows = self.corpus[self.corpus.split == split]
        adapters = rows.source.isin(DRAWS)
        unseen = rows[adapters & (rows.for_fusion | (split != "train"))]
        thinned = (
            unseen.sample(frac=1, random_state=0).groupby("source").head(TEXTS_A_SOURCE[split])
        )
        return pd.concat([rows[~adapters], thinned]).sort_index()

    def passages(self, rows: pd.DataFrame) -> dict[str, Passage]:
        """The encoded words of those rows that have any, by id."""
        cleaned = (Script.typed(text).cleaned for text in filled(rows, random.Random(0)))
        texts = {key: text for key, text in zip(rows.id, cleaned, strict=True) if text}
        words = list(texts.values())

        def encode() -> list[dict[str, Any]]:
            starts = tqdm(range(0, len(words), CHUNK), f"texts, by {CHUNK}")
            encoded = [self.encoders.text.encode(words[at : at + CHUNK]) for at in starts]
            return [vars(passage.cpu()) for chunk in encoded for passage in chunk]

        inputs = [weights_digest(self.encoders.adapter), *words]
        stored = cached(self.cache / "texts", inputs, encode)
        return {key: Passage(**fields) for key, fields in zip(texts, stored, strict=True)}

    def composer(self, split: str, without: Collection[str] = ()) -> Composer:
        """Composes posts from one split, leaving out the posts with these ids."""
        rows, pictures = self.rows(split), self.pictures
        chosen = pictures.rows[(pictures.rows.split == split) & ~pictures.rows.id.isin(without)]
        return Composer(
            rows[~rows.id.isin(without)],
            self.passages(rows),
            Pictures(chosen, pictures.tokens[chosen.index.tolist()]),
            self.encoders.config.frame_grid,
        )

    def real(self, split: str, sources: Collection[str]) -> tuple[pd.DataFrame, list[Sample]]:
        """These sources' posts among `rows(split)`, each as it was published."""
        rows = self.rows(split)
        passages = self.passages(rows)
        rows = rows[rows.source.isin(sources)]
        place = {key: at for at, key in enumerate(self.pictures.rows.id)}
        samples = []
        for key, text, label in zip(rows.id, rows.text, rows.label, strict=True):
            modality, channel = ("text", "text") if text else ("image", "image_text")
            words = {channel: passages[key]} if key in passages else {}
            picture = self.pictures.tokens[place[key], None] if key in place else None
            samples.append(Sample({modality: Stream(words, picture)}, label))
        return rows, samples

    @cached_property
    def validation(self) -> list[Sample]:
        return self.composer("val").draw(VALIDATION_POSTS, random.Random(0))

    @cached_property
    def calibration(self) -> list[Sample]:
        """Real posts with words, from the sources that draw the line where our classes do."""
        sources = {*DRAWS, *MEME_SOURCES}.intersection(TRAINING_SOURCES) - set(OFFSET_SOURCES)
        return self.real("val", sources)[1]
