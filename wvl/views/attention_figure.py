"""One direction of cross-attention as an SVG: for each head, its weights and where they fall.

All heads share each colour scale. The SVG is written from a template, since laying out a dozen such
figures with a plotting library takes seconds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wvl.figures.style import COLOURS, picture_url
from wvl.result import LESSONS, PARTS, AttentionMap, Explanation, Result, Token
from wvl.views.attention import (
    Direction,
    Focus,
    full_shade,
    indices,
    most_telling,
    side_names,
)
from wvl.views.html import render

NAMED_QUERIES, NAMED_KEYS = 10, 18  # words; the others are pooled
LABEL_CHARACTERS = 18
PICTURE_BOX, FRAME_BOX = 220, 108  # in the figure's units
PIXELS_PER_UNIT = 2
Weights = NDArray[np.float32]
Group = tuple[str, list[int]]  # a row's or column's label, and the tokens that it stands for


@dataclass(frozen=True)
class Overlay:
    """Weights on the patches of a picture, or of each frame."""

    title: str
    urls: list[str]
    width: int
    height: int
    patches: list[Token]
    weights: Weights  # [heads, patches]
    top: float  # of the colour scale


def attention_figure(result: Result, why: Explanation, direction: Direction) -> str:
    found = result.attention[direction]
    focus = most_telling(result, why, [direction])
    rows = _groups(found.queries, _named_queries(found, focus), "mean")
    columns = _groups(found.keys, _named_keys(found, focus), "sum")
    by_row = np.stack([found.weights[:, tokens].mean(axis=1) for _, tokens in rows], axis=1)
    cells = np.stack([by_row[:, :, tokens].sum(axis=2) for _, tokens in columns], axis=2)
    return render(
        "analyse/figure",
        sides=side_names(direction),
        lessons=[LESSONS.get(lesson, "") for lesson in found.lessons],
        rows=[label for label, _ in rows],
        columns=[label for label, _ in columns],
        cells=cells.tolist(),
        colour=COLOURS[PARTS[direction[1]]],
        overlay=_overlay(result, focus),
        overlay_colour=COLOURS["toxic"],
    )


def _named_queries(found: AttentionMap, focus: Focus) -> list[int]:
    """The words that give most to any one key, special tokens aside."""
    plain = [index for index, token in enumerate(found.keys) if token.kind != "special"]
    strengths = found.weights[:, :, plain].max(axis=(0, 2), initial=0)
    first = focus.token if focus.side == "queries" else None
    return _strongest_words(found.queries, strengths, NAMED_QUERIES, first)


def _named_keys(found: AttentionMap, focus: Focus) -> list[int]:
    """The words that get most from the mean query, in any head."""
    strengths = found.weights.mean(axis=1).max(axis=0)
    first = focus.token if focus.side == "keys" else None
    return _strongest_words(found.keys, strengths, NAMED_KEYS, first)


def _strongest_words(
    tokens: tuple[Token, ...], strengths: Weights, count: int, first: int | None
) -> list[int]:
    ranked = sorted(indices(tokens, "word"), key=lambda index: (index != first, -strengths[index]))
    return sorted(ranked[:count])


def _groups(tokens: tuple[Token, ...], named: list[int], pooling: str) -> list[Group]:
    """Every token is in one group, so each row of the figure adds up to 100%."""
    groups = [(_shortened(tokens[index].label), [index]) for index in named]
    pooled = {
        "other words": [index for index in indices(tokens, "word") if index not in named],
        "whole pictures": indices(tokens, "picture"),
        "patches": indices(tokens, "patch"),
        "special": indices(tokens, "special"),
    }
    return groups + [(f"{name} ({pooling})", group) for name, group in pooled.items() if group]


def _shortened(label: str) -> str:
    """It is also kept to what XML allows."""
    label = "".join(filter(str.isprintable, label))
    return label if len(label) <= LABEL_CHARACTERS else label[: LABEL_CHARACTERS - 1] + "…"


def _overlay(result: Result, focus: Focus) -> Overlay | None:
    found = result.attention[focus.direction]
    if patches := indices(found.keys, "patch"):
        side, tokens = focus.direction[1], found.keys
        if focus.side == "queries" and focus.token is not None:
            title = f"Where “{_shortened(found.queries[focus.token].label)}” looks"
            weights = found.weights[:, focus.token][:, patches]
        else:
            title = "Where the mean query looks"
            weights = found.weights.mean(axis=1)[:, patches]
    elif (patches := indices(found.queries, "patch")) and focus.token is not None:
        side, tokens = focus.direction[0], found.queries
        title = f"What looks at “{_shortened(found.keys[focus.token].label)}”"
        weights = found.weights[:, :, focus.token][:, patches]
    else:
        return None
    pictures = result.read.pictures(PARTS[side])
    box = PICTURE_BOX if len(pictures) == 1 else FRAME_BOX
    height, width, _ = pictures[0].shape
    shrink = box / max(height, width)
    size = max(1, round(width * shrink)), max(1, round(height * shrink))
    return Overlay(
        title,
        [_grey_url(picture, size) for picture in pictures],
        *size,
        [tokens[index] for index in patches],
        weights,
        top=max(float(weights.max()), full_shade(found)),
    )


def _grey_url(pixels: NDArray[np.uint8], size: tuple[int, int]) -> str:
    """In grey, so that the only colour is the weights'."""
    width, height = (side * PIXELS_PER_UNIT for side in size)
    return picture_url(np.asarray(Image.fromarray(pixels).convert("L").resize((width, height))))
