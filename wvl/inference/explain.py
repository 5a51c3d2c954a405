"""Measured effects: what a modality, part, word, region, moment or head adds to a probability.

Modalities and parts get exact Shapley values, and words get Shapley values by sampling. Moments
and heads are taken out one at a time. Nothing here needs gradients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np
import torch
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.inference.encoding import Encoders
from wvl.inference.regions import Probability, region_effects
from wvl.inference.sentence import sentence
from wvl.inference.shapley import Coalitions, exact_shapley, sampled_shapley
from wvl.labels import LABELS
from wvl.media.reading import Reading, clock
from wvl.model.bmhca import Direction
from wvl.model.features import Features, only, only_parts, parts_of
from wvl.model.fusion import Fusion
from wvl.post import CHANNELS, MODALITIES
from wvl.result import PARTS, Effect, Explanation, Subset

MAX_EXPLAINED = 64  # words of one passage; of a longer one, the window that decides is explained
Trial = tuple[Effect, Reading]  # what is taken out, and the post without it
Probabilities = dict[tuple[str, ...], dict[str, float]]  # given each subset of the post


@torch.no_grad()
def explain(
    reading: Reading, encoders: Encoders, fusion: Fusion, label: str | None = None
) -> Explanation:
    if label not in (None, *LABELS):
        raise InputError(f"The label to explain must be one of {', '.join(LABELS)}.")
    (features,) = encoders.encode([reading])
    subsets = score_subsets(features, fusion)
    label = label or subsets[-1].label
    target = LABELS.index(label)
    baseline = fusion.config.class_prior[target]
    by_modalities = {subset.modalities: subset.probabilities for subset in subsets}
    by_parts = score_parts(features, fusion)
    parts = dict.fromkeys(PARTS, 0.0) | shapley_values(by_parts, label, baseline)
    words = word_effects(reading, encoders, fusion, label)
    probability = probability_of(label, encoders, fusion)
    return Explanation(
        label=label,
        baseline=baseline,
        contributions=(
            dict.fromkeys(MODALITIES, 0.0) | shapley_values(by_modalities, label, baseline)
        ),
        parts=parts,
        alone={part: by_parts[part,] for part in parts_of(features)},
        subsets=subsets,
        words=words,
        regions=region_effects(reading, probability),
        moments=_moment_effects(reading, probability),
        heads=head_effects(features, fusion, target),
        sentence=sentence(label, by_parts, parts, words),
    )


def score_subsets(features: Features, fusion: Fusion) -> tuple[Subset, ...]:
    """Every non-empty subset of the modalities present, the whole post last."""
    groups = _subsets(list(features))
    scores, _ = fusion.score([only(features, group) for group in groups])
    return tuple(
        Subset(group, LABELS[int(row.argmax())], _by_label(row))
        for group, row in zip(groups, scores, strict=True)
    )


def score_parts(features: Features, fusion: Fusion) -> Probabilities:
    """Every non-empty subset of the parts present, the smallest first."""
    groups = _subsets(parts_of(features))
    scores, _ = fusion.score([only_parts(features, group) for group in groups])
    return dict(zip(groups, map(_by_label, scores), strict=True))


def shapley_values(given: Probabilities, label: str, baseline: float) -> dict[str, float]:
    """Each member's exact share of the label's probability above the baseline."""
    players = max(given, key=len)

    def value(coalitions: Coalitions) -> list[float]:
        groups = (tuple(compress(players, row)) for row in coalitions)
        return [given[group][label] if group else baseline for group in groups]

    return dict(zip(players, exact_shapley(value, len(players)).tolist(), strict=True))


def word_effects(
    reading: Reading, encoders: Encoders, fusion: Fusion, label: str
) -> tuple[Effect, ...]:
    """The players are the words of every channel. One that is left out is deleted."""
    (features,) = encoders.encode([reading])
    focused, offsets = _focus(reading, features)
    probability = probability_of(label, encoders, fusion)
    players = [
        (channel, offsets[channel] + at, word)
        for channel, script in focused.scripts.items()
        for at, word in enumerate(script.words)
    ]

    def with_words(coalition: NDArray[np.bool_]) -> Reading:
        kept = list(compress(players, coalition))
        scripts = {
            channel: replace(script, words=tuple(word for c, _, word in kept if c == channel))
            for channel, script in focused.scripts.items()
        }
        return replace(focused, scripts=scripts)

    def value(coalitions: Coalitions) -> list[float]:
        return probability(list(map(with_words, coalitions)))

    scores = sampled_shapley(value, len(players)).tolist()
    return tuple(
        Effect(CHANNELS[channel], word.text, score, channel, index, word.box, word.seconds)
        for (channel, index, word), score in zip(players, scores, strict=True)
    )


def probability_of(label: str, encoders: Encoders, fusion: Fusion) -> Probability:
    def probability(readings: list[Reading]) -> list[float]:
        scores, _ = fusion.score(encoders.encode(readings))
        return scores[:, LABELS.index(label)].exp().tolist()

    return probability


def _subsets(members: Sequence[str]) -> list[tuple[str, ...]]:
    return [group for size in range(len(members)) for group in combinations(members, size + 1)]


def _by_label(log_probabilities: torch.Tensor) -> dict[str, float]:
    return dict(zip(LABELS, log_probabilities.exp().tolist(), strict=True))


def _moment_effects(whole: Reading, probability: Probability) -> tuple[Effect, ...]:
    trials = list(_without_moments(whole))
    if not trials:
        return ()
    before, *after = probability([whole, *(without for _, without in trials)])
    return tuple(
        replace(effect, score=before - without)
        for (effect, _), without in zip(trials, after, strict=True)
    )


def _focus(reading: Reading, features: Features) -> tuple[Reading, dict[str, int]]:
    """The post with each long passage cut to its worst window, and where each now starts."""
    scripts, offsets = dict(reading.scripts), dict.fromkeys(reading.scripts, 0)
    for channel, script in reading.scripts.items():
        if len(script.words) > MAX_EXPLAINED:
            start, stop = features[CHANNELS[channel]].passages[channel].worst
            scripts[channel] = replace(script, words=script.words[start:stop])
            offsets[channel] = start
    return replace(reading, scripts=scripts), offsets


def _without_moments(reading: Reading) -> Iterator[Trial]:
    """A moment is a sampled frame, with the words shown or spoken nearer to it than to another."""
    times = np.array(reading.times)
    for at, seconds in enumerate(reading.times):
        scripts = {
            channel: replace(
                script,
                words=tuple(
                    word
                    for word in script.words
                    if word.seconds is None or abs(times - word.seconds).argmin() != at
                ),
            )
            for channel, script in reading.scripts.items()
        }
        yield (
            Effect("video", clock(seconds), 0, seconds=seconds),
            replace(
                reading,
                scripts=scripts,
                frames=reading.frames[:at] + reading.frames[at + 1 :],
                times=reading.times[:at] + reading.times[at + 1 :],
            ),
        )


def head_effects(features: Features, fusion: Fusion, target: int) -> dict[Direction, list[float]]:
    """The change in the probability of the class `target` with each head switched off."""
    whole = fusion([features])
    before = whole.logits.softmax(-1)[0, target]
    each_off = 1 - torch.eye(fusion.config.heads, device=before.device)
    return {
        direction: (
            fusion([features] * len(each_off), {direction: each_off}).logits.softmax(-1)[:, target]
            - before
        ).tolist()
        for direction in whole.attention
    }
