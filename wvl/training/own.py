"""Training on a user's table, from a checkpoint or from a preset's untrained backbones.

The adapter and the fusion train as in the recipe, and the taught heads are carried over. Each stage
keeps its best epoch on validation, where a checkpoint's own weights count as an epoch, so that
adapting never makes it worse there.
"""

import random
from copy import deepcopy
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
from wvl.model.checkpoint import Checkpoint, Weights, load_strictly
from wvl.model.config import Config
from wvl.model.decoder import build_vocabulary
from wvl.model.lessons import Lessons
from wvl.model.text import TextEncoder
from wvl.post import CHANNELS
from wvl.training import transfer
from wvl.training.adapter import AdapterTask, Example
from wvl.training.compose import Sample
from wvl.training.fusion import Variant, calibrate, new_fusion, train_fusion
from wvl.training.loop import Schedule, fit
from wvl.training.presets import Plan
from wvl.training.samples import content_digest, encoded, shuffled, with_words_read

CALIBRATION_POSTS = 100  # with fewer to validate on, a temperature would be chance


def train(start: Analyzer, rows: pd.DataFrame, plan: Plan, work: Path) -> Checkpoint:
    """`rows` are `readable`, with `split` filled, and hold no test post."""
    before, hardware = start.engine.checkpoint, start.engine.hardware
    work = work / fingerprint([before.sha256, plan, content_digest(rows)])
    adapter = _tune_adapter(start.engine, with_words_read(rows), plan.adapter, work / "adapter")
    tuned = replace(start, engine=Engine(replace(before, adapter=adapter), hardware))
    train, val = (encoded(tuned, rows[rows.split == split]) for split in ("train", "val"))

    draw = shuffled(train)
    if before.adapter:
        fusion = deepcopy(before.fusion)
        if fusion.bmhca and fusion.lessons:
            lessons = transfer.for_words(fusion.lessons, start.engine, tuned.engine)
            fusion.bmhca.lessons = lessons.to(hardware.device)
    else:
        shipped = _shipped_lessons(tuned, rows[rows.split == "train"], train)
        config = _fitted_config(before.config, train)
        fusion = new_fusion(config, Variant(), shipped, draw, plan.fusion.seed)
    # On texts alone, a trained fusion has nothing to learn and its pictures to forget.
    if not before.adapter or any(set(sample.features) != {"text"} for sample in train):
        train_fusion(fusion, Variant(), draw, val, plan.fusion, work / "fusion", hardware.device)
    if len(val) >= CALIBRATION_POSTS:
        calibrate(fusion, val)
    return Checkpoint(fusion.config, adapter, fusion)


def _fitted_config(config: Config, train: list[Sample]) -> Config:
    """With the captions' words and the classes' shares in these posts."""
    votes = torch.tensor([allowed(sample.label) for sample in train]).float()
    counts = 1 + (votes / votes.sum(1, keepdim=True)).sum(0)
    toxic, neutral, harmless = (counts / (len(train) + len(LABELS))).tolist()
    captions = build_vocabulary(sample.caption for sample in train if sample.caption)
    return replace(config, caption_words=captions, class_prior=(toxic, neutral, harmless))


def _shipped_lessons(tuned: Analyzer, rows: pd.DataFrame, train: list[Sample]) -> Lessons | None:
    """The shipped checkpoint's taught heads, for a preset. Another vision tower needs pictures."""
    teacher = Engine(Checkpoint.load(), tuned.engine.hardware)
    pictured = [at for at, s in enumerate(train) if transfer.count_pictures([s.features])]
    pictured = pictured[: transfer.MAX_PICTURES]
    seen = [train[at].features for at in pictured]
    same_tower = teacher.config.vision_backbone == tuned.engine.config.vision_backbone
    enough = same_tower or transfer.count_pictures(seen) >= transfer.MIN_PICTURES
    if teacher.fusion.lessons is None or not enough:
        return None
    lessons = transfer.for_words(teacher.fusion.lessons, teacher, tuned.engine)
    if not same_tower:
        by_teacher = encoded(replace(tuned, engine=teacher), rows.iloc[pictured])
        transfer.for_pixels(lessons, [sample.features for sample in by_teacher], seen)
    return lessons


def _tune_adapter(engine: Engine, rows: pd.DataFrame, schedule: Schedule, work: Path) -> Weights:
    """A post is as bad as the worst window of any of its words."""
    set_seed(schedule.seed)
    encoder = TextEncoder(engine.config, engine.hardware.dtype)
    if engine.checkpoint.adapter:
        load_strictly(encoder, encoder.adapter(), engine.checkpoint.adapter)
    task = AdapterTask(encoder)

    def examples(posts: pd.DataFrame) -> list[Example]:
        found = []
        for row in posts.to_dict("records"):
            passages = [Script.typed(row.get(channel, "")).cleaned for channel in CHANNELS]
            grouped = encoder.windows([words for words in passages if words])
            if grouped:
                found.append(Example([w for group in grouped for w in group], row["label"]))
        return found

    # Half of the posts with pixels are hidden from the adapter. Had it learnt every label by heart
    # from the words, the fusion would have no reason to look at the pictures.
    pictured = (rows.filter(["image", "video"]) != "").any(axis=1)
    hidden = pictured & (pictured.cumsum() % 2 == 0)
    train = examples(rows[(rows.split == "train") & ~hidden])
    val = examples(rows[rows.split == "val"])

    def batches(epoch: int, rng: random.Random) -> list[list[Example]]:
        return schedule.batches(rng.sample(train, len(train)))

    def validate() -> dict[str, float]:
        loss = sum(float(task(batch)) * len(batch) for batch in schedule.batches(val)) / len(val)
        return {"score": -loss, "validation loss": loss}

    if train and val:
        fit(task, batches, validate, schedule, work, engine.hardware.device)
    return {name: weight.half().cpu() for name, weight in encoder.adapter().items()}
