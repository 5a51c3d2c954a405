"""Choosing, from frames that go by once, those to encode and those to search for words."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from wvl.media.image import Pixels
from wvl.media.ocr import FRAME_SEARCH_SIDE, Ocr, Screen, changed_words
from wvl.media.reading import Line

Frame = TypeVar("Frame")
FRAMES = 8
LOOK_SECONDS = 0.9  # under one second, so that no cue of that length falls between two looks
GLANCES = 4  # frames held from one look to the next, read only if subtitles changed


class Sampler(Generic[Frame]):
    """Evenly spaced frames. It keeps a thinning selection, as the length shows only at the end."""

    def __init__(self) -> None:
        self.kept: list[tuple[float, Frame]] = []
        self.gap = 0.0

    def wants(self, seconds: float) -> bool:
        return not self.kept or seconds - self.kept[-1][0] >= self.gap

    def keep(self, seconds: float, frame: Frame) -> None:
        self.kept.append((seconds, frame))
        if len(self.kept) > 6 * FRAMES:
            self.kept = self.kept[::2]
            self.gap = 0.99 * self.kept[-1][0] / (len(self.kept) - 1)

    def chosen(self, seconds: float) -> list[tuple[float, Frame]]:
        times = np.array([time for time, _ in self.kept])
        wanted = [(place + 0.5) * seconds / FRAMES for place in range(FRAMES) if self.kept]
        return [self.kept[i] for i in sorted({int(abs(times - at).argmin()) for at in wanted})]


class Search(Generic[Frame]):
    """Reads the frame that is on screen at every LOOK_SECONDS, however unevenly frames come."""

    def __init__(self, pixels: Callable[[Frame], Pixels]) -> None:
        self.pixels, self.screen, self.ocr = pixels, Screen(), Ocr(FRAME_SEARCH_SIDE)
        self.waiting: list[tuple[float, Frame]] = []
        self.lines: list[Line] = []
        self.showing: tuple[float, Frame] | None = None
        self.glance = -1  # the last that has passed

    def offer(self, seconds: float, frame: Frame) -> None:
        glance = int(np.ceil(seconds * GLANCES / LOOK_SECONDS)) - 1
        if self.showing and glance > self.glance:
            self.waiting.append(self.showing)
            if glance // GLANCES > self.glance // GLANCES:
                self._look()
            self.glance = glance
        self.showing = seconds, frame

    def finish(self) -> Screen:
        if self.showing:
            self.waiting.append(self.showing)
            self._look()
        return self.screen

    def _look(self) -> None:
        *between, (seconds, frame) = self.waiting
        lines = self.ocr.lines(self.pixels(frame))
        for earlier, skipped in between if changed_words(self.lines, lines) else ():
            self.screen.see(self.ocr.lines(self.pixels(skipped)), earlier)
        self.screen.see(lines, seconds)
        self.waiting, self.lines = [], lines
