"""For each of many posts: what its heads do, and where gate, attention and effects each point.

Every effect here is on the probability of toxic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from wvl.inference.engine import Engine
from wvl.inference.explain import MAX_EXPLAINED, head_effects, score_subsets, shapley_values
from wvl.labels import LABELS, TOXIC
from wvl.media.reading import Reading
from wvl.result import Result

TARGET = LABELS.index(TOXIC)
WordKey = tuple[str, int]  # a word's channel, and its number there


@dataclass(frozen=True)
class PostEffects:
    heads: dict[tuple[str, str], list[float]]  # by direction: the change with each head off
    lessons: dict[tuple[str, str], tuple[str, ...]]  # likewise: what each head was taught
    gate: dict[str, float]  # of the modalities present
    shapley: dict[str, float]  # of the same
    attention: list[float]  # that each word receives; empty for a long post
    deletion: list[float]  # the change when each of the same words is deleted


@torch.no_grad()
def post_effects(engine: Engine, readings: Sequence[Reading]) -> list[PostEffects]:
    return [_effects(engine, reading) for reading in readings]


def _effects(engine: Engine, reading: Reading) -> PostEffects:
    result = engine.analyze(reading)
    (features,) = engine.encoders.encode([reading])
    subsets = {one.modalities: one.probabilities for one in score_subsets(features, engine.fusion)}
    received = _attention_received(result)
    if len(received) > MAX_EXPLAINED:
        received = {}
    readings = [reading, *(_without(reading, word) for word in received)]
    scores, _ = engine.fusion.score(engine.encoders.encode(readings))
    whole, *without = scores[:, TARGET].exp().tolist()
    return PostEffects(
        heads=head_effects(features, engine.fusion, TARGET),
        lessons={direction: found.lessons for direction, found in result.attention.items()},
        gate={modality: result.gate[modality] for modality in features},
        shapley=shapley_values(subsets, TOXIC, engine.config.class_prior[TARGET]),
        attention=list(received.values()),
        deletion=[chance - whole for chance in without],
    )


def _attention_received(result: Result) -> dict[WordKey, float]:
    """The mean over heads, queries and directions, as a multiple of an even spread."""
    shares: dict[WordKey, list[float]] = {}
    for attention in result.attention.values():
        received = attention.weights.mean((0, 1)) * len(attention.keys)
        for key, share in zip(attention.keys, received.tolist(), strict=True):
            if key.channel is not None and key.word is not None:
                shares.setdefault((key.channel, key.word), []).append(share)
    return {word: sum(found) / len(found) for word, found in shares.items()}


def _without(reading: Reading, word: WordKey) -> Reading:
    channel, at = word
    script = reading.scripts[channel]
    shorter = replace(script, words=script.words[:at] + script.words[at + 1 :])
    return replace(reading, scripts=reading.scripts | {channel: shorter})
