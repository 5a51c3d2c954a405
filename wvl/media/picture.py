"""Reading an image file: its pixels, and the words of every frame."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from wvl.media.decoders import Report
from wvl.media.image import Pixels, image_frames, shrink
from wvl.media.ocr import PICTURE_SEARCH_SIDE, Ocr, Screen
from wvl.media.reading import PICTURE_SIDE, Line


def read_picture(path: Path, find_words: bool, report: Report) -> tuple[Pixels, list[Line]]:
    """The first frame, and the words. How many frames and lines there are shows only at the end."""
    steps = 0

    def step() -> None:
        nonlocal steps
        steps += 1
        report(steps / (steps + 50))

    ocr, screen, first = Ocr(PICTURE_SEARCH_SIDE, step), Screen(), None
    for frame in image_frames(path):
        first = shrink(frame, PICTURE_SIDE) if first is None else first
        if not find_words:
            break
        screen.see(ocr.lines(np.asarray(frame)), 0)
    assert first is not None
    return first, [replace(line, seconds=None) for line in screen.lines]
