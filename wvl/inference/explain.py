"""Measured effects: what changes when a modality, word, region, moment or head is taken out.

Nothing here needs gradients. Words, regions and moments are scored in log-odds, since a probability
near 1 barely moves when one of two insults is removed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import factorial
from statistics import median

import numpy as np
import torch

from wvl.errors import InputError
from wvl.inference.encoding import Encoders, grid_boxes
from wvl.labels import LABELS, NON_TOXIC
from wvl.media.reading import Reading, clock
from wvl.model.bmhca import Direction
from wvl.model.features import Features, only
from wvl.model.fusion import Fusion
from wvl.post import CHANNELS, MODALITIES
from wvl.result import Effect, Explanation, Subset

MAX_OCCLUDED = 64  # words of one passage; of a longer one, the window that decides is explained
REGION_GRID = 3
_REGIONS = [f"{y} {x}" for y in ("top", "middle", "bottom") for x in ("left", "centre", "right")]
_VERBS = {
    "text": "typed",
    "image_text": "printed in the image",
    "video_text": "shown",
    "speech": "spoken",
}
Trial = tuple[Effect, Reading]  # what is taken out, and the post without it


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
    contributions = shapley_values(subsets, label, baseline)

    def measure(whole: Reading, trials: list[Trial]) -> tuple[Effect, ...]:
        if not trials:
            return ()
        scores, _ = fusion.score(encoders.encode([whole, *(without for _, without in trials)]))
        others = [index for index in range(len(LABELS)) if index != target]
        odds = (scores[:, target] - scores[:, others].logsumexp(-1)).tolist()
        return tuple(
            replace(effect, score=odds[0] - after)
            for (effect, _), after in zip(trials, odds[1:], strict=True)
        )

    focused, offsets = _focus(reading, features)
    removed, alone = (
        measure(focused, list(_word_trials(focused, offsets, only_it))) for only_it in (False, True)
    )
    words = _word_effects(removed, alone)
    return Explanation(
        label=label,
        baseline=baseline,
        contributions={modality: contributions.get(modality, 0.0) for modality in MODALITIES},
        subsets=subsets,
        words=words,
        regions=measure(reading, list(_without_regions(reading))),
        moments=measure(reading, list(_without_moments(reading))),
        heads=_head_effects(features, fusion, target),
        sentence=_sentence(label, contributions, subsets, words),
    )


def score_subsets(features: Features, fusion: Fusion) -> tuple[Subset, ...]:
    """Every non-empty subset of the modalities present, the whole post last."""
    groups = [group for size in (1, 2, 3) for group in combinations(features, size)]
    scores, _ = fusion.score([only(features, group) for group in groups])
    return tuple(
        Subset(group, LABELS[int(row.argmax())], dict(zip(LABELS, row.exp().tolist(), strict=True)))
        for group, row in zip(groups, scores, strict=True)
    )


def shapley_values(subsets: Sequence[Subset], label: str, baseline: float) -> dict[str, float]:
    """Each present modality's exact share of the label's probability above the baseline."""
    values = {frozenset(subset.modalities): subset.probabilities[label] for subset in subsets}
    values[frozenset()] = baseline
    players = max(values, key=len)
    count = len(players)
    return {
        player: sum(
            factorial(len(others))
            * factorial(count - len(others) - 1)
            / factorial(count)
            * (values[others | {player}] - values[others])
            for others in values
            if player not in others
        )
        for player in MODALITIES
        if player in players
    }


def _focus(reading: Reading, features: Features) -> tuple[Reading, dict[str, int]]:
    """The post with each long passage cut to its worst window, and where each now starts."""
    scripts, offsets = dict(reading.scripts), dict.fromkeys(reading.scripts, 0)
    for channel, script in reading.scripts.items():
        if len(script.words) > MAX_OCCLUDED:
            start, stop = features[CHANNELS[channel]].passages[channel].worst
            scripts[channel], offsets[channel] = (
                replace(script, words=script.words[start:stop]),
                start,
            )
    return replace(reading, scripts=scripts), offsets


def _word_effects(removed: Sequence[Effect], alone: Sequence[Effect]) -> tuple[Effect, ...]:
    """The mean of what is lost without a word, and what it gives alone over its passage's median.

    Removal by itself scores each of two insults near 0, since the other keeps the label.
    """
    channels = {effect.channel for effect in alone}
    usual = {c: median(effect.score for effect in alone if effect.channel == c) for c in channels}
    return tuple(
        replace(word, score=(word.score + usual[word.channel] - single.score) / 2)
        for word, single in zip(removed, alone, strict=True)
    )


def _word_trials(reading: Reading, offsets: dict[str, int], alone: bool) -> Iterator[Trial]:
    """For each word, the post with its passage lacking it, or else holding it alone."""
    for channel, script in reading.scripts.items():
        for at, word in enumerate(script.words):
            others = script.words[:at] + script.words[at + 1 :]
            rest = replace(script, words=(word,) if alone else others)
            yield (
                Effect(
                    CHANNELS[channel],
                    word.text,
                    0,
                    channel,
                    offsets[channel] + at,
                    word.box,
                    word.seconds,
                ),
                replace(reading, scripts=reading.scripts | {channel: rest}),
            )


def _without_regions(reading: Reading) -> Iterator[Trial]:
    """A region is painted in the picture's mean colour, and the words printed in it go too."""
    if reading.picture is None:
        return
    height, width, _ = reading.picture.shape
    script, mean = reading.scripts["image_text"], reading.picture[::8, ::8].mean((0, 1))
    for name, box in zip(_REGIONS, grid_boxes(REGION_GRID), strict=True):
        left, top, right, bottom = box
        picture = reading.picture.copy()
        picture[
            round(top * height) : round(bottom * height), round(left * width) : round(right * width)
        ] = mean
        words = tuple(
            word
            for word in script.words
            if not word.box
            or not (
                left <= sum(word.box[::2]) / 2 < right and top <= sum(word.box[1::2]) / 2 < bottom
            )
        )
        scripts = reading.scripts | {"image_text": replace(script, words=words)}
        yield Effect("image", name, 0, box=box), replace(reading, picture=picture, scripts=scripts)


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


def _head_effects(features: Features, fusion: Fusion, target: int) -> dict[Direction, list[float]]:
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


def _sentence(
    label: str,
    contributions: dict[str, float],
    subsets: tuple[Subset, ...],
    words: tuple[Effect, ...],
) -> str:
    name = label.capitalize()
    if subsets[-1].label != label:
        return f"Not {label}: the post is labelled {subsets[-1].label}."
    smallest = next(subset.modalities for subset in subsets if subset.label == label)
    if len(smallest) > 1:
        parts = " and the ".join(smallest)
        return f"{name} only because the {parts} stand together: no part is {label} alone."
    if label == NON_TOXIC:
        flagged = [s for s in subsets if len(s.modalities) == 1 and s.label != label]
        if flagged:
            part = flagged[0]
            return f"{name} as a whole, though the {part.modalities[0]} alone is {part.label}."
        return f"{name}: nothing in the {' or the '.join(subsets[-1].modalities)} is flagged."
    modality = max(contributions, key=contributions.__getitem__)
    ranked = sorted((w for w in words if w.modality == modality), key=lambda w: -w.score)
    if not ranked or ranked[0].score < 0.3:
        return f"{name} mainly because of the {modality} as a whole; no one word decides it."
    top = ranked[0]
    strong = [w for w in ranked[:3] if w.channel == top.channel and w.score > top.score / 2]
    quoted = ", ".join(f"“{w.text}”" for w in sorted(strong, key=words.index))
    when = "" if top.seconds is None else f" at {clock(top.seconds)}"
    return f"{name} mainly because of the words {_VERBS[top.channel or 'text']}{when}: {quoted}."
