"""Reading an image file: its pixels, and the words of every frame."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from wvl.media.decoders import Report
from wvl.media.image import Pixels, image_frames, shrink
from wvl.media.ocr import PICTURE_SEARCH_SIDE, Ocr
from wvl.media.reading import PICTURE_SIDE, Line
from wvl.media.screen import Screen

# How many frames and lines there are shows only at the end. After so many, progress is one half.
HALFWAY_STEPS = 50


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # of the first frame
    printed: tuple[Line, ...] = ()
    unreadable: bool = False  # it has print that could not be read


def read_picture(path: Path, find_words: bool, report: Report) -> Picture:
    frames = image_frames(path)
    first = next(frames)
    pixels = shrink(first, PICTURE_SIDE)
    if not find_words:
        return Picture(pixels)
    steps = 0

    def step() -> None:
        nonlocal steps
        steps += 1
        report(steps / (steps + HALFWAY_STEPS))

    ocr, screen, unreadable = Ocr(PICTURE_SEARCH_SIDE, step), Screen(), False
    for frame in chain([first], frames):
        screen.see(ocr.lines(np.asarray(frame)), 0)
        unreadable = unreadable or ocr.unreadable
    return Picture(pixels, tuple(replace(line, seconds=None) for line in screen.lines), unreadable)
