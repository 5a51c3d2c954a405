"""How the shipped checkpoint is made from the public data. Each step resumes from `work`."""

import random
from collections.abc import Collection
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from accelerate.utils import set_seed
from tqdm import tqdm

from wvl.corpus.merge import load_corpus
from wvl.corpus.sources import TRAINING_SOURCES
from wvl.files import fingerprint
from wvl.inference.encoding import Encoders
from wvl.labels import LABELS
from wvl.media.reading import Script
from wvl.model.checkpoint import Checkpoint, Weights, trained_weights
from wvl.model.config import Config
from wvl.model.decoder import build_vocabulary
from wvl.model.features import Stream
from wvl.model.hardware import Hardware
from wvl.model.text import Passage, TextEncoder
from wvl.training.adapter import filled, train_adapter
from wvl.training.compose import Composer, Sample
from wvl.training.fusion import Variant, calibrate, train_fusion
from wvl.training.loop import Schedule
from wvl.training.pictures import Pictures, load_pictures
from wvl.training.samples import EPOCH_POSTS
from wvl.training.store import cached

ADAPTER = Schedule(epochs=4, rate=7e-4)
# The seed is the best of 0, 1 and 2 on validation.
FUSION = Schedule(epochs=5, rate=2.5e-3, seed=2, average=0.98, weight_decay=0.5)
VALIDATION_POSTS = 1200
TEXTS_A_SOURCE = 500  # of one split, for composing
WHOLE_SOURCES = ["harmeme", "xflickrco", "wordings"]  # the adapter learns no label from these


@dataclass(frozen=True)
class Material:
    """The corpus as one adapter encodes it: what fusion is trained and ablated on."""

    corpus: pd.DataFrame
    encoders: Encoders
    work: Path

    @cached_property
    def pictures(self) -> Pictures:
        return load_pictures(self.corpus, self.encoders, self.work / "cache")

    def rows(self, split: str) -> pd.DataFrame:
        """A split's posts whose labels are new to the adapter, the large sources thinned."""
        rows = self.corpus[self.corpus.split == split]
        whole = rows.source.isin(WHOLE_SOURCES)
        texts = rows[~whole & (rows.for_fusion | (split != "train"))].sample(frac=1, random_state=0)
        return pd.concat([rows[whole], texts.groupby("source").head(TEXTS_A_SOURCE)]).sort_index()

    def passages(self, rows: pd.DataFrame) -> dict[str, Passage]:
        """The encoded words of those rows that have any, by id."""
        cleaned = (Script.typed(text).cleaned for text in filled(rows, random.Random(0)))
        texts = {key: text for key, text in zip(rows.id, cleaned, strict=True) if text}
        words = list(texts.values())

        def encode() -> list[tuple[object, ...]]:
            starts = tqdm(range(0, len(words), 512), "texts, by 512")
            encoded = [self.encoders.text.encode(words[at : at + 512]) for at in starts]
            return [astuple(passage) for chunk in encoded for passage in chunk]

        adapter = [float(w.double().sum()) for _, w in sorted(self.encoders.adapter.items())]
        stored: list[Any] = cached(
            self.work / "cache" / "texts", [*adapter, *texts.values()], encode
        )
        return {key: Passage(*fields) for key, fields in zip(texts, stored, strict=True)}

    def composer(self, split: str, without: Collection[str] = ()) -> Composer:
        """Composes posts from one split, leaving out the posts with these ids."""
        rows, pictures = self.rows(split), self.pictures
        chosen = pictures.rows[(pictures.rows.split == split) & ~pictures.rows.id.isin(without)]
        return Composer(
            rows[~rows.id.isin(without)],
            self.passages(rows),
            Pictures(chosen, pictures.tokens[chosen.index.tolist()]),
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
        return self.real("val", TRAINING_SOURCES)[1]


def train(data: Path, out: Path, work: Path) -> None:
    """Train both stages on the sources under `data`, and save the checkpoint in `out`."""
    corpus, config = load_corpus(data), Config()
    adapter = tune_adapter(corpus, config, work)
    material = Material(corpus, Encoders(config, adapter, Hardware.best()), work)
    pictures = material.pictures.rows
    captions = pictures.captions[pictures.split == "train"].explode().dropna()
    config = replace(
        config, caption_words=build_vocabulary(captions), class_prior=class_prior(corpus)
    )
    composer = material.composer("train")
    folder = work / f"fusion-{fingerprint([config, FUSION, ADAPTER, *corpus.key])}"
    fusion = train_fusion(
        config,
        Variant(),
        lambda rng: composer.draw(EPOCH_POSTS, rng),
        material.validation,
        FUSION,
        folder,
    )
    calibrate(fusion, material.calibration)
    Checkpoint(config, adapter, fusion).save(out)


def tune_adapter(corpus: pd.DataFrame, config: Config, work: Path) -> Weights:
    """Rounded as a checkpoint stores them, so that fusion trains on what inference will see."""
    set_seed(ADAPTER.seed)
    encoder = TextEncoder(config, Hardware.best().dtype)
    inputs = [config.text_backbone, config.text_layers, config.lora_rank, ADAPTER, *corpus.key]
    train_adapter(encoder, corpus, ADAPTER, work / f"adapter-{fingerprint(inputs)}")
    return {name: weight.half().cpu() for name, weight in trained_weights(encoder).items()}


def class_prior(corpus: pd.DataFrame) -> tuple[float, ...]:
    """The classes' shares among the training posts of the sources that use all three."""
    rows = corpus[(corpus.split == "train") & corpus.source.isin(["ibrohim2019", "indomeme"])]
    return tuple(float((rows.label == label).mean()) for label in LABELS)
