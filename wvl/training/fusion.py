"""Training the fusion on cached features, then calibrate it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from accelerate.utils import set_seed
from torch import Tensor, nn

from wvl.labels import allowed
from wvl.model.config import Config
from wvl.model.features import Stream, has_pixels, only_parts, worst_verdict
from wvl.model.fusion import Fusion, Output
from wvl.model.lessons import Lessons
from wvl.post import MODALITIES
from wvl.result import PARTS
from wvl.training.compose import Sample
from wvl.training.loop import Schedule, fit, set_loss

MEASURED_POSTS = 400
TRAINING_WORDS = 24  # of one passage
TEMPERATURES = torch.linspace(0.5, 3, 51).tolist()
ANCHOR, LABEL_SHARE = 1.2, 0.05  # loss weights on posts that are labelled by their words
STREAM_ANCHOR, CLUE_LOSS = 0.7, 0.6  # weights of the two losses that shape composed posts
Draw = Callable[[random.Random], list[Sample]]


@dataclass(frozen=True)
class Variant:
    """The full model, or an ablation of it."""

    parts: tuple[str, ...] = tuple(PARTS)
    bmhca: bool = True  # False is late fusion, with a joint hidden layer in its place
    taught: bool = True
    gate: bool = True
    gate_guidance: float = 0.1  # weights of the two auxiliary losses
    caption_loss: float = 0.05

    def restrict(self, sample: Sample) -> Sample:
        if self.parts == tuple(PARTS):
            return sample
        features = only_parts(sample.features, self.parts)
        # A caption describes the post's one picture or clip, and is void once that is hidden.
        return replace(
            sample,
            features=features,
            culprit=sample.culprit if sample.culprit in features else None,
            caption=sample.caption if has_pixels(features) else None,
            clues=None,
        )


class FusionTask(nn.Module):
    def __init__(self, fusion: Fusion, variant: Variant) -> None:
        super().__init__()
        self.fusion, self.variant = fusion, variant
        self.clues = nn.Linear(fusion.config.width, 2)  # inference drops it

    def forward(self, batch: Sequence[Sequence[Sample]]) -> Tensor:
        """A batch comes in groups of like posts, which pad less."""
        losses = [self._summed_loss(group) for group in batch]
        return torch.stack(losses).sum() / sum(map(len, batch))

    def _summed_loss(self, samples: Sequence[Sample]) -> Tensor:
        config = self.fusion.config
        output = self.fusion([sample.features for sample in samples])
        loss = _label_loss(output.logits, samples, config).sum()
        loss = loss + STREAM_ANCHOR * _stream_drift(output, samples).sum()
        loss = loss + CLUE_LOSS * self._clue_loss(output, samples)

        if self.variant.gate and self.variant.gate_guidance:
            known = [
                (row, MODALITIES.index(s.culprit))
                for row, s in enumerate(samples)
                if s.culprit and _can_be_guided(s, s.culprit, config)
            ]
            missed = -output.log_gate[[row for row, _ in known], [column for _, column in known]]
            loss = loss + self.variant.gate_guidance * missed.log1p().sum()

        captions = {row: s.caption for row, s in enumerate(samples) if s.caption}
        if captions and self.variant.caption_loss:
            tokens, mask = (part[list(captions)] for part in output.visual())
            mean = self.fusion.decoder.loss(list(captions.values()), tokens, mask)
            loss = loss + self.variant.caption_loss * len(captions) * mean
        return loss

    def _clue_loss(self, output: Output, samples: Sequence[Sample]) -> Tensor:
        """A pair's label needs two facts at once, and so is slow to teach either. Each is also
        asked by itself, of the stream with the words or, in late fusion, of all streams together.
        """
        known = {row: sample.clues for row, sample in enumerate(samples) if sample.clues}
        columns = [MODALITIES.index(clues.modality) for clues in known.values()]
        pooled = output.pooled[list(known)]
        asked = pooled[range(len(known)), columns] if self.variant.bmhca else pooled.sum(1)
        truth = asked.new_tensor([(clues.likens, clues.unflattering) for clues in known.values()])
        logits = self.clues(asked)
        return F.binary_cross_entropy_with_logits(logits, truth.view(-1, 2), reduction="sum")


def new_fusion(
    config: Config, variant: Variant, lessons: Lessons | None, draw: Draw, seed: int
) -> Fusion:
    """Untrained but for its `lessons`, and scaled to the posts that `draw` gives."""
    taught = lessons if variant.taught and variant.bmhca else None
    set_seed(seed)
    fusion = Fusion(
        replace(
            config,
            bmhca=variant.bmhca,
            joint_layer=not variant.bmhca,
            needs_pixels=False,
            gate=variant.gate,
            lessons=taught.config.lessons if taught else (),
            meanings=taught.config.meanings if taught else (),
        )
    )
    if fusion.lessons and taught:
        fusion.lessons.load_state_dict(taught.state_dict())
    fusion.project.measure([sample.features for sample in draw(random.Random(0))[:MEASURED_POSTS]])
    return fusion


def train_fusion(
    fusion: Fusion,
    variant: Variant,
    draw: Draw,
    val: Sequence[Sample],
    schedule: Schedule,
    folder: Path,
    device: torch.device,
) -> None:
    """Train in place, and keep the epoch with the least loss on `val`. `draw` gives an epoch."""
    val = [sample for sample in map(variant.restrict, val) if sample.features]

    def batches(epoch: int, rng: random.Random) -> list[list[list[Sample]]]:
        samples = [sample for sample in map(variant.restrict, draw(rng)) if sample.features]
        return [_like_posts(batch) for batch in schedule.batches(samples)]

    def validate() -> dict[str, float]:
        if not val:  # no post has this variant's parts
            return {"score": 0}
        scores, _ = fusion.score([sample.features for sample in val])
        losses = _label_loss(scores, val, fusion.config)
        by_kind = {
            f"{kind} loss": float(losses[[sample.kind == kind for sample in val]].mean())
            for kind in sorted({sample.kind for sample in val})
        }
        return {"score": -sum(by_kind.values()) / len(by_kind)} | by_kind

    fit(FusionTask(fusion, variant), batches, validate, schedule, folder, device)


def calibrate(fusion: Fusion, val: Sequence[Sample]) -> None:
    """Set the temperature that gives `val` the least loss."""
    fusion.temperature.fill_(1)
    scores, _ = fusion.score([sample.features for sample in val])
    truth = _allowed(val)
    fusion.temperature.fill_(min(TEMPERATURES, key=lambda t: set_loss(scores / t, truth).mean()))


def _label_loss(logits: Tensor, samples: Sequence[Sample], config: Config) -> Tensor:
    """Cross-entropy for each post, but where words alone carry the label, mostly the distance from
    the adapter's verdict on them. Fusion sees a tenth of the adapter's texts, and would relearn
    them worse, and differently for each stream.
    """
    verdicts = torch.stack([worst_verdict(sample.features.values(), config) for sample in samples])
    drift = (logits.softmax(-1) - verdicts.softmax(-1).to(logits)).abs().sum(-1)
    labelled = set_loss(logits, _allowed(samples).to(logits.device))
    anchored = logits.new_tensor([sample.kind == "words" for sample in samples])
    return labelled.lerp(ANCHOR * drift + LABEL_SHARE * labelled, anchored)


def _stream_drift(output: Output, samples: Sequence[Sample]) -> Tensor:
    """For each post and modality: the distance from the verdict on its words, where that holds.

    In a composed post, only words that liken someone to a picture may go beyond it. They must see
    the picture to do so, which makes the label flow through the heads from words to pixels.
    """
    drift = (output.opinions.softmax(-1) - output.verdicts.softmax(-1)).abs().sum(-1)
    anchored = [[_keeps_verdict(sample, m) for m in MODALITIES] for sample in samples]
    return drift * drift.new_tensor(anchored)


def _keeps_verdict(sample: Sample, modality: str) -> bool:
    if modality not in sample.features:
        return False
    return sample.kind == "words" or (sample.kind == "pair" and modality != sample.culprit)


def _can_be_guided(sample: Sample, culprit: str, config: Config) -> bool:
    """Where the adapter missed the bad words, guidance could only teach them by heart."""
    if sample.kind != "words":
        return True
    worst = worst_verdict(sample.features.values(), config)
    return worst_verdict([sample.features[culprit]], config) is worst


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
