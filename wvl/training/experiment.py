"""What an ablation or a fold needs: posts to train the fusion on, and posts to score it on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from wvl.analyzer import Analyzer
from wvl.files import fingerprint
from wvl.inference.engine import Engine
from wvl.model.config import Config
from wvl.model.decoder import build_vocabulary
from wvl.model.features import Features, only_parts
from wvl.model.fusion import Fusion
from wvl.model.lessons import Lessons
from wvl.predictions import prediction_table, with_inputs
from wvl.tables.splits import folds_of, splits_of, with_copies_grouped
from wvl.training.compose import Sample
from wvl.training.fusion import Draw, Variant, calibrate, new_fusion, train_fusion
from wvl.training.loop import Schedule
from wvl.training.recipe import FUSION
from wvl.training.samples import content_digest, encoded, readable, shuffled, with_words_read

FOLDS = 5


@dataclass(frozen=True)
class Experiment:
    config: Config
    lessons: Lessons | None
    device: torch.device
    draw: Draw
    val: Sequence[Sample]
    calibration: Sequence[Sample]
    rows: pd.DataFrame  # the post table of the test posts
    test: Sequence[Features]
    work: Path  # where its runs are kept; it must change when anything above does
    schedule: Schedule = FUSION

    def train(self, variant: Variant, seed: int) -> Fusion:
        folder = self.work / f"{fingerprint([variant])}-seed{seed}"
        fusion = new_fusion(self.config, variant, self.lessons, self.draw, seed)
        schedule = replace(self.schedule, seed=seed)
        train_fusion(fusion, variant, self.draw, self.val, schedule, folder, self.device)
        calibrate(fusion, [variant.restrict(sample) for sample in self.calibration])
        return fusion

    def predict(self, fusions: Sequence[Fusion], parts: Sequence[str]) -> list[pd.DataFrame]:
        """Each fusion's predictions from these parts alone."""
        posts = [only_parts(post, parts) for post in self.test]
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

    engine: Engine
    rows: pd.DataFrame
    samples: list[Sample]
    fingerprint: str  # of the checkpoint and of all that was read

    @classmethod
    def of(cls, analyzer: Analyzer, table: pd.DataFrame) -> "EncodedTable":
        rows = readable(analyzer, table)
        samples = encoded(analyzer, rows)
        inputs = fingerprint([analyzer.engine.checkpoint.sha256, FUSION, content_digest(rows)])
        return cls(analyzer.engine, with_words_read(rows), samples, inputs)

    def split(self, work: Path) -> Experiment:
        return self._experiment(splits_of(self.rows), work)

    def folds(self, work: Path) -> Iterator[Experiment]:
        for number, test in enumerate(folds_of(self.rows, FOLDS, with_copies_grouped(self.rows))):
            given = np.where(self.rows.index.isin(test), "test", "train")
            splits = splits_of(self.rows.assign(split=given))
            yield self._experiment(splits, work / f"fold{number + 1}")

    def _experiment(self, splits: "pd.Series[str]", work: Path) -> Experiment:
        train, val, test = (
            [self.samples[at] for at in np.flatnonzero(splits == split)]
            for split in ("train", "val", "test")
        )
        words = build_vocabulary(sample.caption for sample in train if sample.caption)
        return Experiment(
            replace(self.engine.config, caption_words=words),
            self.engine.fusion.lessons,
            self.engine.hardware.device,
            shuffled(train),
            val,
            val,
            self.rows[splits == "test"],
            [sample.features for sample in test],
            work / self.fingerprint,
        )
