"""What an ablation or a fold needs: posts to train the fusion on, and posts to score it on."""

import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.data.table import to_posts
from wvl.errors import InputError
from wvl.evaluation.metrics import groups_of
from wvl.model.config import Config
from wvl.model.decoder import build_vocabulary
from wvl.model.features import Features, only
from wvl.model.fusion import Fusion
from wvl.post import READ_CHANNELS
from wvl.predictions import prediction_table, with_inputs
from wvl.training.compose import Sample
from wvl.training.fusion import Draw, Variant, calibrate, train_fusion
from wvl.training.recipe import EPOCH_POSTS, FUSION
from wvl.training.store import fingerprint

FOLDS = 5
DROPPED = 0.15  # chance that a training post loses a modality
MIN_POSTS = 30
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Experiment:
    config: Config
    draw: Draw
    val: Sequence[Sample]
    calibration: Sequence[Sample]
    rows: pd.DataFrame  # the post table of the test posts
    test: Sequence[Features]
    work: Path  # where its runs are kept; it must change when anything above does

    def train(self, variant: Variant, seed: int) -> Fusion:
        folder = self.work / f"{fingerprint([variant])}-seed{seed}"
        fusion = train_fusion(
            self.config, variant, self.draw, self.val, replace(FUSION, seed=seed), folder
        )
        calibrate(fusion, [variant.restrict(sample) for sample in self.calibration])
        return fusion

    def predict(self, fusions: Sequence[Fusion], modalities: Sequence[str]) -> list[pd.DataFrame]:
        """Each fusion's predictions from these modalities alone."""
        posts = [only(post, modalities) for post in self.test]
        scored = (fusion.score(posts) for fusion in fusions)
        return [
            with_inputs(
                prediction_table(
                    scores.exp().numpy(),
                    gate.numpy(),
                    self.rows.drop(columns="error", errors="ignore"),
                ),
                self.rows,
            )
            for scores, gate in scored
        ]


@dataclass(frozen=True)
class EncodedTable:
    """A user's labelled posts that could be read, with the words read from them."""

    config: Config
    rows: pd.DataFrame
    samples: list[Sample]
    fingerprint: str  # of the checkpoint and of all that was read

    @classmethod
    def of(cls, analyzer: Analyzer, table: pd.DataFrame) -> "EncodedTable":
        table = table[table.label != ""].reset_index(drop=True)
        chunks = list(analyzer.encode(tqdm(to_posts(table), "posts", unit="post")))
        features = [post for posts, _ in chunks for post in posts]
        read = pd.concat([read for _, read in chunks], ignore_index=True)
        for key, error in zip(
            table.id[read.error != ""], read.error[read.error != ""], strict=True
        ):
            tqdm.write(f"Left out {key}: {error}")
        rows = table.assign(**read[list(READ_CHANNELS)])[read.error == ""]
        if len(rows) < MIN_POSTS:
            raise InputError(f"This needs at least {MIN_POSTS} labelled posts that can be read.")
        samples = [
            Sample(features[at], row["label"], caption=_caption(row, features[at]))
            for at, row in zip(rows.index, rows.to_dict("records"), strict=True)
        ]
        pixels = (
            s.pictures.float().sum() for f in features for s in f.values() if s.pictures is not None
        )
        inputs = fingerprint([analyzer.checkpoint.sha256, FUSION, rows.to_csv(), *pixels])
        return cls(analyzer.config, rows.reset_index(drop=True), samples, inputs)

    def split(self, work: Path) -> Experiment:
        """By the table's `split` column, or else about 70/15/15, keeping groups together."""
        names = self.rows.split.str.lower() if "split" in self.rows else pd.Series([""])
        if (names == "").all():
            test = folds_of(self.rows, 7)[0]
            return self.testing(test, work)
        names = names.replace({"valid": "val", "validation": "val", "dev": "val"})
        if not {"train", "test"} <= set(names) <= {"train", "val", "test"}:
            raise InputError(
                "The split column must hold train, test and perhaps val, in every row."
            )
        return self.testing(np.flatnonzero(names == "test"), work, np.flatnonzero(names == "val"))

    def folds(self, work: Path) -> Iterator[Experiment]:
        for number, test in enumerate(folds_of(self.rows, FOLDS)):
            yield self.testing(test, work / f"fold{number + 1}")

    def testing(self, test: Indices, work: Path, val: Indices | None = None) -> Experiment:
        rest = np.setdiff1d(np.arange(len(self.rows)), test)
        if val is None or not len(val):
            val = rest[folds_of(self.rows.iloc[rest], 6)[0]]
        train = [self.samples[at] for at in np.setdiff1d(rest, val)]

        def draw(rng: random.Random) -> list[Sample]:
            repeats = max(1, min(3, EPOCH_POSTS // len(train)))
            return [
                _drop_modality(s, rng) for s in rng.sample(train * repeats, len(train) * repeats)
            ]

        words = build_vocabulary(sample.caption for sample in train if sample.caption)
        held = [self.samples[at] for at in val]
        features = [self.samples[at].features for at in test]
        config = replace(self.config, caption_words=words)
        return Experiment(
            config, draw, held, held, self.rows.iloc[test], features, work / self.fingerprint
        )


def folds_of(rows: pd.DataFrame, count: int) -> list[Indices]:
    """Row numbers in folds that are stratified by source and label, and never part a group."""
    strata = rows.label + (rows.source if "source" in rows else "")
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare stratum
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
            folds = [fold for _, fold in splitter.split(rows, strata, groups_of(rows))]
    except ValueError as error:
        raise InputError(f"The posts cannot be split into {count} parts: {error}") from error
    if not all(map(len, folds)):
        raise InputError(f"The table has too few groups to be split into {count} parts.")
    return folds


def _caption(row: dict[Any, Any], features: Features) -> str | None:
    return next((row[f"{m}_caption"] for m in features if row.get(f"{m}_caption")), None)


def _drop_modality(sample: Sample, rng: random.Random) -> Sample:
    if len(sample.features) < 2 or rng.random() > DROPPED:
        return sample
    lost = rng.choice(list(sample.features))
    return Variant(tuple(m for m in sample.features if m != lost)).restrict(sample)
