"""Training on a user's table, from a checkpoint or from a preset's untrained backbones.

The two stages are the recipe's. Each keeps its best epoch on validation, where a checkpoint's own
weights count as an epoch, so that adapting never makes it worse there.
"""

import random
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from accelerate.utils import set_seed

from wvl.analyzer import Analyzer
from wvl.files import fingerprint
from wvl.inference.engine import Engine
from wvl.labels import LABELS, allowed
from wvl.media.reading import Script
from wvl.model.checkpoint import Checkpoint, Weights, load_strictly, trained_weights
from wvl.model.decoder import build_vocabulary
from wvl.model.text import MAX_WINDOWS, TextEncoder
from wvl.post import CHANNELS
from wvl.training.adapter import AdapterTask, Example
from wvl.training.fusion import Variant, calibrate, train_fusion
from wvl.training.loop import Schedule, fit
from wvl.training.presets import Plan
from wvl.training.samples import encoded, shuffled, with_words_read

CALIBRATION_POSTS = 100  # with fewer to validate on, a temperature would be chance


def train(start: Analyzer, rows: pd.DataFrame, plan: Plan, work: Path) -> Checkpoint:
    """`rows` are `readable`, with `split` filled, and hold no test post."""
    before, hardware = start.engine.checkpoint, start.engine.hardware
    work = work / fingerprint([before.sha256, plan, rows.to_csv()])
    adapter = _tune_adapter(start.engine, with_words_read(rows), plan.adapter, work / "adapter")
    tuned = replace(start, engine=Engine(replace(before, adapter=adapter), hardware))
    train, val = (encoded(tuned, rows[rows.split == split]) for split in ("train", "val"))

    config, fusion = before.config, before.fusion
    if not before.adapter:
        votes = torch.tensor([allowed(sample.label) for sample in train]).float()
        counts = 1 + (votes / votes.sum(1, keepdim=True)).sum(0)
        captions = build_vocabulary(sample.caption for sample in train if sample.caption)
        prior = tuple((counts / (len(train) + len(LABELS))).tolist())
        config = replace(config, caption_words=captions, class_prior=prior)
    # On texts alone, a trained fusion has nothing to learn and its pictures to forget.
    if not before.adapter or any(set(sample.features) != {"text"} for sample in train):
        fusion = train_fusion(
            fusion if before.adapter else config,
            Variant(),
            shuffled(train),
            val,
            plan.fusion,
            work / "fusion",
        )
    if len(val) >= CALIBRATION_POSTS:
        calibrate(fusion, val)
    return Checkpoint(config, adapter, fusion)


def _tune_adapter(engine: Engine, rows: pd.DataFrame, schedule: Schedule, work: Path) -> Weights:
    """A post is as bad as the worst window of any of its words."""
    set_seed(schedule.seed)
    encoder = TextEncoder(engine.config, engine.hardware.dtype)
    if engine.checkpoint.adapter:
        load_strictly(encoder, trained_weights(encoder), engine.checkpoint.adapter)
    task = AdapterTask(encoder)

    def examples(posts: pd.DataFrame) -> list[Example]:
        found = []
        for row in posts.to_dict("records"):
            passages = [words for c in CHANNELS if (words := Script.typed(row.get(c, "")).cleaned)]
            windows = [w for group in encoder.windows(passages) for w in group[: 2 * MAX_WINDOWS]]
            found += [Example(windows, row["label"], "")] if windows else []
        return found

    # Half of the posts with pixels are hidden from the adapter. Had it learnt every label by heart
    # from the words, the fusion would have no reason to look at the pictures.
    pictured = (rows.filter(["image", "video"]) != "").any(axis=1)
    hidden = pictured & (pictured.cumsum() % 2 == 0)
    train, val = (
        examples(rows[(rows.split == "train") & ~hidden]),
        examples(rows[rows.split == "val"]),
    )

    def batches(rng: random.Random) -> list[list[Example]]:
        return schedule.batches(rng.sample(train, len(train)))

    def validate() -> dict[str, float]:
        loss = sum(float(task(batch)) * len(batch) for batch in schedule.batches(val)) / len(val)
        return {"score": -loss, "validation loss": loss}

    if train and val:
        fit(task, batches, validate, schedule, work)
    return {name: weight.half().cpu() for name, weight in trained_weights(encoder).items()}
