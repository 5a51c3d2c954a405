"""What was read from a post: plain data, with no model or open file in it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wvl.media.orientation import UPRIGHT, Orientation
from wvl.media.orientation import Box as Box
from wvl.media.text import STOP, Word, split_words
from wvl.post import CHANNELS, MODALITIES

PICTURE_SIDE = 896  # the longer side of what is kept, for the encoder and for display
FRAME_SIDE = 448
SAMPLE_RATE = 16_000
_SENTENCE_END = re.compile(r"[.!?…][\"”)]?\s|\n")


@dataclass(frozen=True)
class Line:
    """Words that were seen or heard together."""

    text: str
    box: Box | None = None
    seconds: tuple[float, float] | None = None  # of its first and its last word
    orientation: Orientation = UPRIGHT  # what sets its print upright

    def place(self, word: Word) -> Word:
        """A word of this line with its box and time: its share of the line's, by characters."""
        start, end = word.start / len(self.text), word.end / len(self.text)
        if self.box:
            left, top, right, bottom = self.orientation.apply_to_box(self.box)
            upright = left + start * (right - left), top, left + end * (right - left), bottom
            word = replace(word, box=self.orientation.inverse().apply_to_box(upright))
        if self.seconds:
            first, last = self.seconds
            word = replace(word, seconds=first + start * (last - first))
        return word


@dataclass(frozen=True)
class Script:
    """The words of one channel, as written and as cleaned."""

    text: str
    words: tuple[Word, ...]

    @classmethod
    def typed(cls, text: str) -> "Script":
        return cls(text, tuple(split_words(text)))

    @classmethod
    def of_lines(cls, lines: Iterable[Line]) -> "Script":
        texts, words, offset = [], [], 0
        for line in lines:
            for word in map(line.place, split_words(line.text)):
                words.append(replace(word, start=word.start + offset, end=word.end + offset))
            texts.append(line.text)
            offset += len(line.text) + 1
        return cls(" ".join(texts), tuple(words))

    @cached_property
    def cleaned(self) -> tuple[str, ...]:
        """The words as the model reads them. One that ends a sentence is followed by STOP."""
        cleaned = [word.clean for word in self.words]
        for at, (word, after) in enumerate(pairwise(self.words)):
            if _SENTENCE_END.search(self.text, word.end - 1, after.start):
                cleaned[at] += STOP
        return tuple(cleaned)


@dataclass(frozen=True)
class Reading:
    scripts: dict[str, Script]  # by channel; a modality that is present has at least one
    picture: NDArray[np.uint8] | None = field(default=None, repr=False)
    frames: tuple[NDArray[np.uint8], ...] = field(default=(), repr=False)
    times: tuple[float, ...] = ()  # of the frames, in seconds
    seconds: float = 0.0  # how much of the clip was read
    brief: str = ""  # the words that were on screen only briefly
    cut_short: str = ""  # says how far a damaged clip was read
    unreadable: tuple[str, ...] = ()  # the modalities with print that could not be read

    @property
    def incomplete(self) -> str:
        """Says what of the post's files could not be read, if anything."""
        return " ".join(self._losses())

    @property
    def notes(self) -> list[str]:
        """What the user should know about the reading."""
        notes = self._losses()
        if "text" in self.scripts and not self.scripts["text"].words:
            notes.append("The text has no words once links, mentions and symbols are removed.")
        return notes

    def _losses(self) -> list[str]:
        losses = [self.cut_short] if self.cut_short else []
        for kind in self.unreadable:
            losses.append(f"The {kind} has print that could not be read, so words may be missing.")
        return losses

    @property
    def modalities(self) -> list[str]:
        present = {CHANNELS[channel] for channel in self.scripts}
        return [modality for modality in MODALITIES if modality in present]

    def pictures(self, modality: str) -> tuple[NDArray[np.uint8], ...]:
        if modality == "image" and self.picture is not None:
            return (self.picture,)
        return self.frames if modality == "video" else ()

    def written(self, channel: str) -> str:
        return self.scripts[channel].text if channel in self.scripts else ""

    @property
    def image_text(self) -> str:
        return self.written("image_text")

    @property
    def video_text(self) -> str:
        return self.written("video_text")

    @property
    def speech(self) -> str:
        return self.written("speech")


def letters_of(text: str) -> str:
    """Its letters and digits in lower case, by which two readings of a line are compared."""
    return "".join(filter(str.isalnum, text.lower()))


def clock(seconds: float) -> str:
    """72.4 as 1:12."""
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def pixels_key(pixels: NDArray[np.uint8]) -> tuple[object, ...]:
    """The same for the same picture, to remember it by."""
    return pixels.shape, hashlib.sha1(pixels.tobytes()).digest()
