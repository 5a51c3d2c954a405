"""The attention view's data, and the word and head that it opens on."""

import base64
import json
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from wvl.figures.style import picture_url
from wvl.labels import NON_TOXIC
from wvl.post import CHANNELS
from wvl.result import LESSONS, PARTS, AttentionMap, Effect, Explanation, Result, Token
from wvl.views.html import render

Direction = tuple[str, str]  # what the queries are of, and what the keys are of
PART_NAMES = {
    "text": "typed words",
    "image_text": "printed words",
    "image": "picture",
    "video_text": "words on screen",
    "speech": "speech",
    "video": "frames",
}
# No weight under this many even shares is drawn at full strength, so that a flat map looks flat.
FULL_SHADE_SHARES, MAX_FULL_SHADE = 4, 0.5
NOTICED_WEIGHT = 0.1  # the view opens on no word that gets less of the mean query's attention


@dataclass(frozen=True)
class Focus:
    direction: Direction
    head: int | None = None  # None for the mean of the heads
    side: Literal["queries", "keys"] = "queries"
    token: int | None = None


def attention(result: Result, why: Explanation | None = None) -> str:
    """Without `why`, the view does not say what switching a head off does."""
    taught = {lesson for found in result.attention.values() for lesson in found.lessons}
    return render(
        "analyse/attention",
        data=json.dumps(_data(result, why)) if result.attention else "",
        lessons={name: sentence for name, sentence in LESSONS.items() if name in taught},
        has_network=bool(result.gate),
    )


def most_telling(result: Result, why: Explanation | None, directions: list[Direction]) -> Focus:
    """Where words decided a flagged label, a word that raised it and a head that looks at it.
    Otherwise the word that points hardest at a patch.
    """
    maps = {direction: result.attention[direction] for direction in directions}
    on_word = None
    if why and why.words and why.parts:
        on_word = _looking_at(maps, why.words)
        deciding_part = max(why.parts, key=why.parts.__getitem__)
        if on_word and deciding_part in CHANNELS and why.label != NON_TOXIC:
            return on_word
    return _pointing_hardest(maps) or on_word or Focus(directions[0])


def side_names(direction: Direction) -> tuple[str, str]:
    """Between modalities the sides are whole modalities; within one they are its parts."""
    queries, keys = direction
    if PARTS[queries] == PARTS[keys]:
        return PART_NAMES[queries], PART_NAMES[keys]
    return direction


def full_shade(found: AttentionMap) -> float:
    return min(FULL_SHADE_SHARES / len(found.keys), MAX_FULL_SHADE)


def indices(tokens: tuple[Token, ...], kind: str) -> list[int]:
    return [index for index, token in enumerate(tokens) if token.kind == kind]


def _looking_at(maps: dict[Direction, AttentionMap], words: tuple[Effect, ...]) -> Focus | None:
    """The word and head with the largest effect times weight, of the abuse heads if any."""
    effects = {(word.channel, word.word): word.score for word in words}
    ranks = {}
    for direction, found in maps.items():
        for key in indices(found.keys, "word"):
            effect = effects.get((found.keys[key].channel, found.keys[key].word), 0)
            for head, lesson in enumerate(found.lessons):
                weight = found.weights[head, :, key].mean()
                if effect > 0 and weight >= NOTICED_WEIGHT:
                    focus = Focus(direction, head, "keys", key)
                    ranks[focus] = (lesson == "abuse", effect * weight)
    return max(ranks, key=ranks.__getitem__, default=None)


def _pointing_hardest(maps: dict[Direction, AttentionMap]) -> Focus | None:
    """The word and head with the largest weight on one patch, of the taught heads if any."""
    ranks = {}
    for direction, found in maps.items():
        words, patches = indices(found.queries, "word"), indices(found.keys, "patch")
        if not words or not patches:
            continue
        for head, lesson in enumerate(found.lessons):
            peaks = found.weights[head][np.ix_(words, patches)].max(axis=1)
            focus = Focus(direction, head, "queries", words[int(peaks.argmax())])
            ranks[focus] = (lesson in ("names", "subject"), peaks.max())
    return max(ranks, key=ranks.__getitem__, default=None)


def _data(result: Result, why: Explanation | None) -> dict[str, Any]:
    """All that attention.js needs. A side that several directions share is sent once."""
    sides: dict[tuple[str, str, tuple[Token, ...]], int] = {}
    maps = []
    for direction, found in result.attention.items():
        titles = side_names(direction)
        queries = (titles[0], PARTS[direction[0]], found.queries)
        keys = (titles[1], PARTS[direction[1]], found.keys)
        heads = zip_longest(found.lessons, found.sharpness, why.heads[direction] if why else [])
        weights = np.rint(np.sqrt(found.weights) * 255).astype(np.uint8)
        maps.append(
            {
                "title": " → ".join(titles),
                "queries": sides.setdefault(queries, len(sides)),
                "keys": sides.setdefault(keys, len(sides)),
                "heads": [_head(*facts) for facts in heads],
                "fullShade": full_shade(found),
                "weights": base64.b64encode(weights.tobytes()).decode(),
            }
        )
    directions = list(result.attention)
    focus = most_telling(result, why, directions)
    return {
        "sides": [
            {"title": title, "modality": modality, "tokens": [asdict(token) for token in tokens]}
            for title, modality, tokens in sides
        ],
        "pictures": {
            modality: [picture_url(picture) for picture in result.read.pictures(modality)]
            for modality in result.read.modalities
        },
        "maps": maps,
        "label": why.label if why else result.label,
        "opening": asdict(focus) | {"map": directions.index(focus.direction)},
    }


def _head(lesson: str, sharpness: float, off: float | None) -> dict[str, Any]:
    sentence = LESSONS.get(lesson, "This head learnt from the labels alone.")
    return {"taught": lesson, "lesson": sentence, "sharpness": sharpness, "off": off}
