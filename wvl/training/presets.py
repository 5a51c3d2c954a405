"""Where training on a user's table starts, and how long and fast it goes."""

from dataclasses import dataclass, replace
from typing import Any

from transformers import AutoConfig

from wvl.model.checkpoint import Checkpoint
from wvl.model.config import PRESETS
from wvl.model.fusion import Fusion
from wvl.model.pretrained import loaded_revision, pretrained
from wvl.model.vision import token_width
from wvl.training.loop import Schedule


@dataclass(frozen=True)
class Plan:
    adapter: Schedule
    fusion: Schedule

    def changed(self, **changes: Any) -> "Plan":
        given = {name: value for name, value in changes.items() if value is not None}
        return Plan(*(replace(stage, **given) for stage in (self.adapter, self.fusion)))


_PAPER = Schedule(epochs=10, rate=3e-4, batch=4, ema_decay=0.98)
PLANS = {
    "checkpoint": Plan(
        Schedule(epochs=3, rate=4e-4, batch=16, ema_decay=0.9, from_trained=True),
        Schedule(epochs=5, rate=1e-3, batch=16, ema_decay=0.9, weight_decay=0.1, from_trained=True),
    ),
    "compact": Plan(
        Schedule(epochs=4, rate=7e-4, batch=16, ema_decay=0.95),
        Schedule(epochs=5, rate=2.5e-3, batch=16, ema_decay=0.95, weight_decay=0.5),
    ),
    "paper": Plan(_PAPER, _PAPER),
}


def untrained(preset: str) -> Checkpoint:
    """A preset with no adapter yet. Its sizes are its backbones', at their present commits."""
    config = PRESETS[preset]
    names = [config.text_backbone, config.vision_backbone, config.video_backbone, config.captioner]
    found = {name: loaded_revision(config.pinned(name)) for name in names if name}
    config = replace(config, revisions=config.revisions | {n: r for n, r in found.items() if r})
    text = pretrained(AutoConfig, config.pinned(config.text_backbone))
    config = replace(
        config,
        text_width=text.hidden_size,
        text_layers=text.num_hidden_layers,
        vision_width=token_width(config.pinned(config.vision_backbone)),
        video_width=token_width(config.pinned(config.video_backbone))
        if config.video_backbone
        else 0,
    )
    return Checkpoint(config, {}, Fusion(config), preset)
