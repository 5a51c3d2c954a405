"""What each ninth of a picture adds to a probability, by its pixels and the words printed in it.

Hiding one region seldom hides a whole dog, so that alone would call every region unimportant. A
region's effect is the mean of what it adds to all the others and what it adds to none.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wvl.inference.encoding import centred_in, grid_boxes
from wvl.media.image import Pixels
from wvl.media.reading import Box, Reading
from wvl.result import Effect

REGION_GRID = 3
BOXES = grid_boxes(REGION_GRID)
NAMES = [f"{y} {x}" for y in ("top", "middle", "bottom") for x in ("left", "centre", "right")]
NEGLIGIBLE = 0.02  # if hiding all pixels changes the probability by less, only words are hidden
Probability = Callable[[list[Reading]], list[float]]  # of the label, for each post


def region_effects(reading: Reading, probability: Probability) -> tuple[Effect, ...]:
    picture = reading.picture
    if picture is None:
        return ()
    blank, wordless = _painted(picture, BOXES), _without_words(reading, BOXES)
    whole, words_only, pixels_only, nothing = probability(
        [reading, replace(reading, picture=blank), wordless, replace(wordless, picture=blank)]
    )
    pixels_matter = max(abs(whole - words_only), abs(pixels_only - nothing)) >= NEGLIGIBLE

    def hiding(boxes: Sequence[Box]) -> Reading:
        shown = _painted(picture, boxes) if pixels_matter else picture
        return replace(_without_words(reading, boxes), picture=shown)

    hidden = np.array(probability([hiding([box]) for box in BOXES]))
    alone = np.array(probability([hiding([b for b in BOXES if b != box]) for box in BOXES]))
    none = nothing if pixels_matter else pixels_only
    scores = ((whole - hidden + alone - none) / 2).tolist()
    return tuple(
        Effect("image", name, score, box=box)
        for name, score, box in zip(NAMES, scores, BOXES, strict=True)
    )


def _painted(picture: Pixels, boxes: Sequence[Box]) -> Pixels:
    """With these regions in the picture's mean colour."""
    height, width, _ = picture.shape
    painted, mean = picture.copy(), picture[::8, ::8].mean((0, 1))
    for left, top, right, bottom in boxes:
        rows = slice(round(top * height), round(bottom * height))
        columns = slice(round(left * width), round(right * width))
        painted[rows, columns] = mean
    return painted


def _without_words(reading: Reading, boxes: Sequence[Box]) -> Reading:
    script = reading.scripts["image_text"]
    words = tuple(
        word
        for word in script.words
        if not (word.box and any(centred_in(word.box, box) for box in boxes))
    )
    return replace(reading, scripts=reading.scripts | {"image_text": replace(script, words=words)})
