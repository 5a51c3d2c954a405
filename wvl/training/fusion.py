"""Stage two: train the fusion on cached features, then calibrate it."""

import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from accelerate.utils import set_seed
from torch import Tensor, nn

from wvl.labels import allowed
from wvl.model.config import Config
from wvl.model.features import Stream, only, worst_verdict
from wvl.model.fusion import Fusion
from wvl.post import MODALITIES
from wvl.training.compose import Sample
from wvl.training.loop import Schedule, fit, set_loss

MEASURED_POSTS = 400
TRAINING_WORDS = 24  # of one passage
ANCHOR, LABEL_SHARE = 1.2, 0.05  # loss weights on posts that are labelled by their words
Draw = Callable[[random.Random], list[Sample]]


@dataclass(frozen=True)
class Variant:
    """The full model, or an ablation of it."""

    modalities: tuple[str, ...] = MODALITIES
    bmhca: bool = True
    gate: bool = True
    gate_guidance: float = 0.1  # weights of the two auxiliary losses
    caption_loss: float = 0.05

    def restrict(self, sample: Sample) -> Sample:
        if self.modalities == MODALITIES:
            return sample
        features = only(sample.features, self.modalities)
        # A caption describes the post's one picture or clip, and is void once that is hidden.
        pictured = any(stream.pictures is not None for stream in features.values())
        return replace(
            sample,
            features=features,
            culprit=sample.culprit if sample.culprit in features else None,
            caption=sample.caption if pictured else None,
        )


class FusionTask(nn.Module):
    def __init__(self, fusion: Fusion, variant: Variant) -> None:
        super().__init__()
        self.fusion, self.variant = fusion, variant

    def forward(self, batch: Sequence[Sequence[Sample]]) -> Tensor:
        """A batch comes in groups of like posts, which pad less."""
        losses = [self._summed_loss(group) for group in batch]
        return torch.stack(losses).sum() / sum(map(len, batch))

    def _summed_loss(self, samples: Sequence[Sample]) -> Tensor:
        output = self.fusion([sample.features for sample in samples])
        loss = _label_loss(output.logits, samples).sum()

        if self.variant.gate and self.variant.gate_guidance:
            known = [
                (row, MODALITIES.index(s.culprit))
                for row, s in enumerate(samples)
                # Where the adapter missed the bad words, guidance could only teach them by heart.
                if s.culprit and (s.way != "words" or s.features[s.culprit].verdict is _verdict(s))
            ]
            missed = -output.log_gate[[row for row, _ in known], [column for _, column in known]]
            loss = loss + self.variant.gate_guidance * missed.log1p().sum()

        captions = {row: s.caption for row, s in enumerate(samples) if s.caption}
        if captions and self.variant.caption_loss:
            tokens, mask = (part[list(captions)] for part in output.visual())
            mean = self.fusion.decoder.loss(list(captions.values()), tokens, mask)
            loss = loss + self.variant.caption_loss * len(captions) * mean
        return loss


def train_fusion(
    start: Config | Fusion,
    variant: Variant,
    draw: Draw,
    val: Sequence[Sample],
    schedule: Schedule,
    folder: Path,
) -> Fusion:
    """A new fusion, or one trained on, at the epoch with the least loss on `val`.

    `draw` gives one epoch's posts.
    """
    set_seed(schedule.seed)
    if isinstance(start, Fusion):
        fusion = deepcopy(start)
    else:
        fusion = Fusion(replace(start, bmhca=variant.bmhca, gate=variant.gate))
        fusion.project.measure([s.features for s in draw(random.Random(0))[:MEASURED_POSTS]])
    val = [sample for sample in map(variant.restrict, val) if sample.features]

    def batches(rng: random.Random) -> list[list[list[Sample]]]:
        samples = [sample for sample in map(variant.restrict, draw(rng)) if sample.features]
        return [_like_posts(batch) for batch in schedule.batches(samples)]

    def validate() -> dict[str, float]:
        if not val:  # no post has this variant's modalities
            return {"score": 0}
        losses = _label_loss(fusion.score([sample.features for sample in val])[0], val)
        by_way = {
            f"{way} loss": float(losses[[sample.way == way for sample in val]].mean())
            for way in sorted({sample.way for sample in val})
        }
        return {"score": -sum(by_way.values()) / len(by_way)} | by_way

    fit(FusionTask(fusion, variant), batches, validate, schedule, folder)
    return fusion


def calibrate(fusion: Fusion, val: Sequence[Sample]) -> None:
    """Set the temperature that gives `val` the least loss."""
    fusion.temperature.fill_(1)
    scores, _ = fusion.score([sample.features for sample in val])
    truth, options = _allowed(val), torch.linspace(0.5, 3, 51).tolist()
    fusion.temperature.fill_(min(options, key=lambda t: float(set_loss(scores / t, truth).mean())))


def _label_loss(logits: Tensor, samples: Sequence[Sample]) -> Tensor:
    """Cross-entropy for each post, but where words alone carry the label, mostly the distance from
    the adapter's verdict on them. Fusion sees a tenth of the adapter's texts, and would relearn
    them worse, and differently for each stream.
    """
    verdicts = torch.stack([_verdict(sample) for sample in samples]).softmax(-1).to(logits)
    drift = (logits.softmax(-1) - verdicts).abs().sum(-1)
    labelled = set_loss(logits, _allowed(samples).to(logits.device))
    anchored = logits.new_tensor([sample.way == "words" for sample in samples])
    return labelled.lerp(ANCHOR * drift + LABEL_SHARE * labelled, anchored)


def _verdict(sample: Sample) -> Tensor:
    return worst_verdict([stream.verdict for stream in sample.features.values()])


def _allowed(samples: Sequence[Sample]) -> Tensor:
    return torch.tensor([allowed(sample.label) for sample in samples])


def _like_posts(samples: list[Sample]) -> list[list[Sample]]:
    """Groups with the same modalities and no long passage: padding would double the time."""
    groups: dict[object, list[Sample]] = {}
    for sample in samples:
        features = {m: _shortened(stream) for m, stream in sample.features.items()}
        key = "image" in features if "video" in features else tuple(features)  # clips are few
        groups.setdefault(key, []).append(replace(sample, features=features))
    return list(groups.values())


def _shortened(stream: Stream) -> Stream:
    """Each passage keeps its verdict and summary, and the first words of its worst window."""
    passages = {
        channel: replace(p, vectors=p.vectors[p.kept >= p.worst[0]][:TRAINING_WORDS])
        for channel, p in stream.passages.items()
    }
    return replace(stream, passages=passages)
