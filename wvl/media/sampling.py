"""Choosing, from frames that go by once, those to encode and those to search for words."""

from collections.abc import Callable
from math import ceil
from typing import Generic, TypeVar

import numpy as np

from wvl.media.image import Pixels
from wvl.media.ocr import FRAME_SEARCH_SIDE, Ocr
from wvl.media.reading import Line
from wvl.media.screen import Screen, changed_words

Frame = TypeVar("Frame")
FRAMES = 8
MOST_KEPT = 6 * FRAMES
LOOK_SECONDS = 0.9  # under one second, so that no cue of that length falls between two looks
TICKS = (
    4  # from one look to the next; the frame of each is held, and read only if subtitles changed
)


class Sampler(Generic[Frame]):
    """Evenly spaced frames. It keeps a thinning selection, as the length shows only at the end."""

    def __init__(self) -> None:
        self.kept: list[tuple[float, Frame]] = []
        self.gap = 0.0

    def wants(self, seconds: float) -> bool:
        return not self.kept or seconds - self.kept[-1][0] >= self.gap

    def keep(self, seconds: float, frame: Frame) -> None:
        self.kept.append((seconds, frame))
        if len(self.kept) > MOST_KEPT:
            self.kept = self.kept[::2]
            mean_gap = self.kept[-1][0] / (len(self.kept) - 1)
            self.gap = 0.99 * mean_gap  # a little less, so that rounding skips no frame

    def chosen(self, seconds: float) -> list[tuple[float, Frame]]:
        """The frame nearest to the middle of each of FRAMES equal parts."""
        if not self.kept:
            return []
        times = np.array([time for time, _ in self.kept])
        middles = [(part + 0.5) * seconds / FRAMES for part in range(FRAMES)]
        nearest = {int(abs(times - middle).argmin()) for middle in middles}
        return [self.kept[index] for index in sorted(nearest)]


class Search(Generic[Frame]):
    """Reads the frame that is on screen at every LOOK_SECONDS, however unevenly frames come."""

    def __init__(self, pixels: Callable[[Frame], Pixels]) -> None:
        self.pixels, self.screen, self.ocr = pixels, Screen(), Ocr(FRAME_SEARCH_SIDE)
        # Print that is unreadable at one look only is most often fading or moving, and read later.
        self.unreadable = False
        self._waiting: list[tuple[float, Frame]] = []
        self._lines: list[Line] = []  # at the last look
        self._showing: tuple[float, Frame] | None = None
        self._tick = -1  # the last that has passed

    def offer(self, seconds: float, frame: Frame) -> None:
        tick = ceil(seconds * TICKS / LOOK_SECONDS) - 1
        if self._showing and tick > self._tick:
            self._waiting.append(self._showing)
            if tick // TICKS > self._tick // TICKS:
                self._look()
            self._tick = tick
        self._showing = seconds, frame

    def finish(self) -> Screen:
        if self._showing:
            self._waiting.append(self._showing)
            self._look()
        return self.screen

    def _look(self) -> None:
        *between, (seconds, frame) = self._waiting
        was_unreadable = self.ocr.unreadable
        lines = self.ocr.lines(self.pixels(frame))
        if was_unreadable and self.ocr.unreadable:
            self.unreadable = True
        if changed_words(self._lines, lines):
            for earlier, skipped in between:
                self.screen.see(self.ocr.lines(self.pixels(skipped)), earlier)
        self.screen.see(lines, seconds)
        self._waiting, self._lines = [], lines
