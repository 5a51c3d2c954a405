"""Words on a picture, and words on screen over time, by RapidOCR."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wvl.media.image import Pixels
from wvl.media.reading import Box, Line
from wvl.progress import silent

PICTURE_SEARCH_SIDE = 960  # text is found on a copy this large, and read from the full picture
FRAME_SEARCH_SIDE = 640
TILE_ASPECT = 2.4  # a picture longer than this is searched in overlapping tiles
SMALLEST_PRINT = 6  # pixels
MIN_CONFIDENCE = 0.6
# Textures and logos are read as a few doubtful letters, which the text encoder can take for abuse.
FRAGMENT_LETTERS, FRAGMENT_CONFIDENCE = 3, 0.9
SAME_LINE = 0.92  # similarity of two readings of one line
SUBTITLE_WORDS = 3
BRIEF_SECONDS = 1.2
CHANGED_INK = 0.015  # share of one letter's pixels
UNCHANGED = 40  # grey levels by which no pixel of a thumbnail differs


@cache
def engine() -> Any:
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    off = ("use_cls", "use_rec", "use_preprocess_img", "use_vertical_padding")
    ocr = RapidOCR(
        params={f"Global.{name}": False for name in off}
        | {"Global.log_level": "error", "Det.limit_type": "max", "Det.limit_side_len": 4096}
        | {"Rec.rec_batch_num": 1}
    )
    # By default idle threads spin, and slow down the other session and the other decoders.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(4, os.cpu_count() or 1)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    ocr.cfg._set_flag("allow_objects", True)
    ocr.cfg.Det.mean = ocr.cfg.Det.std = np.float32(0.5)  # its own, but not in float64
    for part in ("Det", "Rec"):
        file = next(Path(ocr.cfg.Global.model_root_dir).glob(f"*_{part.lower()}_*.onnx"))
        ocr.cfg[part].session = onnxruntime.InferenceSession(file, options)
    return ocr


@dataclass(frozen=True)
class _Ink:
    """A line as it looked when it was read, to know it again over footage that has moved."""

    text: str
    corners: Any
    place: tuple[slice, slice]
    grey: Pixels

    @classmethod
    def of(cls, pixels: Pixels, corners: Any, text: str) -> "_Ink":
        left, top, width, height = cv2.boundingRect(corners.clip(0))
        place = np.s_[top : top + height, left : left + width]
        return cls(text, corners, place, _grey(pixels[place]))

    def is_at(self, pixels: Pixels, corners: Any) -> bool:
        """Whether a line found there is in the same place, with no letter's edges changed."""
        height = len(self.grey)
        if (
            abs(corners - self.corners).max() > height / 4
            or pixels[self.place].shape[:2] != self.grey.shape
        ):
            return False
        grey = _grey(pixels[self.place])
        edges = np.maximum(
            *(cv2.morphologyEx(x, cv2.MORPH_GRADIENT, np.ones((3, 3))) for x in (grey, self.grey))
        )
        strong = np.percentile(edges, 90) / 2
        changed = ((cv2.absdiff(grey, self.grey) > strong) & (edges > strong)).mean(0)
        letter = np.ones(max(height // 2, 1))
        return bool(np.convolve(changed, letter / len(letter)).max() < CHANGED_INK)


class Ocr:
    """Reads one picture, or the frames of one clip. What has not changed is not read again."""

    def __init__(self, search_side: int, step: Callable[[], None] = silent) -> None:
        """`step` is called for each frame, tile and line."""
        self.search_side, self.step = search_side, step
        self._last: tuple[Pixels, list[Line]] | None = None
        self._inks: list[_Ink] = []  # of the last frame that was read
        self._known: list[tuple[Pixels, str]] = []

    def lines(self, pixels: Pixels) -> list[Line]:
        """In reading order."""
        from rapidocr.utils.process_img import get_rotate_crop_image

        self.step()
        height, width, _ = pixels.shape
        if min(height, width) < SMALLEST_PRINT:
            return []
        thumbnail = _grey(pixels, (max(width // 4, 1), max(height // 4, 1)))
        if self._last and _alike(thumbnail, self._last[0]):
            return self._last[1]
        lines, inks = [], []
        for corners in self._find(pixels):
            ink = next((old for old in self._inks if old.is_at(pixels, corners)), None)
            ink = ink or _Ink.of(
                pixels, corners, self._read(get_rotate_crop_image(pixels, corners))
            )
            inks.append(ink)
            text = ink.text
            left, top = (corners.min(0) / (width, height)).tolist()
            right, bottom = (corners.max(0) / (width, height)).tolist()
            if text:
                lines.append(Line(text, (left, top, right, bottom)))
        self._inks = [ink for ink in inks if ink.text]
        self._last = thumbnail, _in_reading_order(lines)
        return self._last[1]

    def _find(self, pixels: Pixels) -> list[Any]:
        """The four corners of each line of text."""
        size = np.array(pixels.shape[1::-1])  # width, height
        axis = int(size.argmax())
        length = int(min(size.max(), max(size.min() * TILE_ASPECT, self.search_side)))
        starts = [*range(0, size.max() - length, length * 3 // 4), size.max() - length]
        found: list[Any] = []
        for start in starts:
            self.step()
            tile = pixels[start : start + length] if axis else pixels[:, start : start + length]
            scale = min(self.search_side / length, 2)
            fitted = [max(32, round(side * scale / 32) * 32) for side in tile.shape[1::-1]]
            small = cv2.resize(tile, fitted, interpolation=cv2.INTER_AREA)[..., ::-1]
            boxes = getattr(engine()(np.ascontiguousarray(small)), "boxes", None)
            for corners in () if boxes is None else boxes:
                corners = (corners * tile.shape[1::-1] / fitted).astype(np.float32)
                corners[:, axis] += start
                found.append(corners)
        return _without_repeats(found) if len(starts) > 1 else found

    def _read(self, crop: Pixels) -> str:
        self.step()
        thumbnail = _grey(crop, (16 * max(1, round(crop.shape[1] / crop.shape[0])), 16))
        for known, text in self._known:
            if _alike(thumbnail, known):
                return text
        result = engine().recognize_txt([np.ascontiguousarray(crop[..., ::-1])])
        text = str(result.txts[0]).strip()
        needed = MIN_CONFIDENCE if len(_letters(text)) > FRAGMENT_LETTERS else FRAGMENT_CONFIDENCE
        text = text if _letters(text) and result.scores[0] >= needed else ""
        self._known = [(thumbnail, text), *self._known[:63]]
        return text


class Screen:
    """Gathers what a clip shows into one script: each line once, from when it first appears."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.last_seen: dict[int, float] = {}  # by index in `lines`
        self._first: dict[str, int] = {}  # the same index, by letters
        self._showing: dict[int, str] = {}  # index in `lines`, and its letters

    def see(self, lines: list[Line], seconds: float) -> None:
        showing = {}
        for line in lines:
            letters = _letters(line.text)
            index = self._index_of(letters)
            if index is None:
                index = len(self.lines)
                self.lines.append(replace(line, seconds=(seconds, seconds)))
            elif len(letters) > len(_letters(self.lines[index].text)):  # it grew by a word
                self.lines[index] = replace(line, seconds=self.lines[index].seconds)
            self._first.setdefault(letters, index)
            showing[index], self.last_seen[index] = letters, seconds
        self._showing = showing

    def brief(self) -> str:
        """The lines of several words that were on screen for about a second or less."""
        return " ".join(
            line.text
            for index, line in enumerate(self.lines)
            if " " in line.text
            and self.last_seen[index] - (line.seconds or (0,))[0] < BRIEF_SECONDS
        )

    def _index_of(self, letters: str) -> int | None:
        for index, earlier in self._showing.items():
            if letters.startswith(earlier) and len(earlier) > 2:
                return index
            if SequenceMatcher(None, letters, earlier).ratio() >= SAME_LINE:
                return index
        if len(letters) < 10:  # a short word may be said twice; a long line is a watermark
            return None
        return self._first.get(letters)


def changed_words(before: list[Line], after: list[Line]) -> bool:
    """Whether only a few words came or went, as in subtitles that appear word by word."""
    old, new = ({_letters(line.text): line.text for line in lines} for lines in (before, after))
    changed = [
        text
        for these, others in ((old, new), (new, old))
        for letters, text in these.items()
        if sum(map(str.isalpha, letters)) > 1 and not get_close_matches(letters, others, 1, 0.8)
    ]
    return bool(changed) and all(len(text.split()) <= SUBTITLE_WORDS for text in changed)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _grey(pixels: Pixels, size: tuple[int, int] | None = None) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(
        cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if size else grey, np.uint8
    )


def _alike(one: Pixels, other: Pixels) -> bool:
    return one.shape == other.shape and int(cv2.absdiff(one, other).max()) < UNCHANGED


def _without_repeats(found: list[Any]) -> list[Any]:
    """Of a line that two tiles found, the larger finding."""
    lines = np.array(sorted(found, key=cv2.contourArea, reverse=True)).reshape(-1, 4, 2)
    low, high, kept = lines.min(1), lines.max(1), np.zeros(len(lines), bool)
    for at, centre in enumerate(lines.mean(1)):
        kept[at] = not (kept & ((low <= centre) & (centre <= high)).all(1)).any()
    return list(lines[kept])


def _in_reading_order(lines: list[Line]) -> list[Line]:
    """Rows from the top, each from the left. A line joins the row that spans its middle."""

    def box(line: Line) -> Box:
        return line.box or (0, 0, 0, 0)

    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: box(line)[1] + box(line)[3]):
        if rows and (box(line)[1] + box(line)[3]) / 2 < box(rows[-1][0])[3]:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=box)]
