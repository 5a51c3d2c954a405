"""The words on a picture or a frame, whichever way up they stand.

Every line is first read as it lies. Only where that reading is doubtful is a piece of the line
tried upside down and mirrored. If most of the print proves to be turned, the whole picture is set
upright and searched again.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wvl.media.image import Pixels
from wvl.media.layout import Place, panel_borders, reading_order
from wvl.media.orientation import FLIPS, QUARTER_TURN, UPRIGHT, Orientation
from wvl.media.reading import Line, letters_of
from wvl.media.recognition import Corners, Recognised, cut_out, detect, recognise
from wvl.progress import silent

PICTURE_SEARCH_SIDE = 960  # text is found on a copy this large, and read from the full picture
FRAME_SEARCH_SIDE = 640
MAX_ENLARGEMENT = 2
TILE_ASPECT = 2.4  # a picture longer than this is searched in overlapping tiles
SMALLEST_PRINT = 6  # pixels
SIDEWAYS_ASPECT = 1.5  # a line this much taller than wide runs up or down

MIN_CONFIDENCE = 0.6
# Textures and logos are read as a few doubtful letters, which the text encoder can take for abuse.
FRAGMENT_LETTERS, FRAGMENT_CONFIDENCE = 3, 0.9

# So many letters, read so surely, show a picture to be upright. Without them nearly any reading is
# doubtful, since a mirrored word can look much like another word.
SURE_LETTERS, SURE = 12, 0.98
DOUBTFUL_IF_UPRIGHT, DOUBTFUL_OTHERWISE = 0.85, 0.998
TRIAL_LINES = 2  # of one picture, the largest doubtful ones
TRIAL_HEIGHT = 10  # pixels; smaller print is doubtful any way up
TRIAL_ASPECTS = (1.3, 4)  # a shorter line is no word, and of a longer one only so much is tried
TURNED_CONFIDENCE, TURNED_LETTERS = 0.9, 3  # what a turned reading needs to be believed
MAX_TURNS = 2  # a picture on its side may show only once it is level that it is mirrored too

# A line counts as unreadable if it is read with less confidence, and is too long to be a texture.
READABLE_CONFIDENCE = 0.8
UNREADABLE_ASPECT, UNREADABLE_SHARE = 4, 0.3  # of its height; of the picture's shorter side

CHANGED_INK = 0.015  # share of one letter's pixels
UNCHANGED = 40  # grey levels by which no pixel of a thumbnail differs
THUMBNAIL_HEIGHT = 16  # of a line that is remembered
REMEMBERED_LINES = 64


@dataclass(frozen=True)
class _Print:
    """A line that was found, and its best reading so far."""

    corners: Corners
    crop: Pixels  # as it lies
    orientation: Orientation  # in which it was read
    reading: Recognised

    @property
    def text(self) -> str:
        """Empty if the reading is not to be trusted."""
        letters = letters_of(self.reading.text)
        if len(letters) == 1 and not letters.isascii():  # a window is read as a Chinese character
            return ""
        needed = MIN_CONFIDENCE if len(letters) > FRAGMENT_LETTERS else FRAGMENT_CONFIDENCE
        return self.reading.text if letters and self.reading.confidence >= needed else ""

    @property
    def letters(self) -> int:
        return len(letters_of(self.text))

    @property
    def height(self) -> int:
        return int(self.crop.shape[1 if self.orientation.swap_axes else 0])

    @property
    def length(self) -> int:
        return int(self.crop.shape[0 if self.orientation.swap_axes else 1])


class _Ink:
    """A line as it looked when it was read, to know it again over footage that has moved."""

    def __init__(self, line: _Print, pixels: Pixels) -> None:
        left, top, width, height = cv2.boundingRect(line.corners.clip(0))
        self.line = line
        self.region = np.s_[top : top + height, left : left + width]
        self.grey = _grey(pixels[self.region])

    def is_at(self, pixels: Pixels, corners: Corners) -> bool:
        """Whether a line found there is in the same place, with no letter's edges changed."""
        if abs(corners - self.line.corners).max() > self.line.height / 4:
            return False
        if pixels[self.region].shape[:2] != self.grey.shape:
            return False
        grey = _grey(pixels[self.region])
        edges = np.maximum(_edges(grey), _edges(self.grey))
        strong = np.percentile(edges, 90) / 2
        changed = (cv2.absdiff(grey, self.grey) > strong) & (edges > strong)
        along_line = changed.mean(1 if self.line.orientation.swap_axes else 0)
        letter = np.ones(max(self.line.height // 2, 1))
        return bool(np.convolve(along_line, letter / len(letter)).max() < CHANGED_INK)


class Ocr:
    """Reads one picture, or the frames of one clip. What has not changed is not read again."""

    def __init__(self, search_side: int, step: Callable[[], None] = silent) -> None:
        """`step` is called for each frame, tile and line."""
        self.search_side, self.step = search_side, step
        self.unreadable = False  # whether the last frame has print that could not be read
        self._orientation = UPRIGHT  # of the last frame, and so the first guess for the next
        self._last: tuple[Pixels, list[Line]] | None = None  # a thumbnail, and its lines
        self._inks: list[_Ink] = []  # of the last frame
        self._known: deque[tuple[Pixels, Recognised]] = deque(maxlen=REMEMBERED_LINES)

    def lines(self, pixels: Pixels) -> list[Line]:
        """In reading order, with their boxes on the picture as it was given."""
        self.step()
        height, width, _ = pixels.shape
        if min(height, width) < SMALLEST_PRINT:
            return []
        thumbnail = _grey(pixels, (width // 4, height // 4))
        if self._last and _alike(thumbnail, self._last[0]):
            return self._last[1]

        upright = self._orientation.apply(pixels)
        found = self._search(upright)
        for _ in range(MAX_TURNS):
            turn = _commonest_orientation(found)
            if turn == UPRIGHT:
                break
            self._orientation = self._orientation.then(turn)
            self._inks = []
            upright = self._orientation.apply(pixels)
            found = self._search(upright)

        self.unreadable = any(_is_unreadable(line, min(height, width)) for line in found)
        lines = self._in_order([line for line in found if line.text], upright)
        self._last = thumbnail, lines
        return lines

    def _search(self, pixels: Pixels) -> list[_Print]:
        kept: list[_Ink] = []
        new: list[_Print] = []
        for corners in self._find(pixels):
            ink = next((ink for ink in self._inks if ink.is_at(pixels, corners)), None)
            if ink:
                kept.append(ink)
            else:
                new.append(self._read_as_it_lies(pixels, corners))
        old = [ink.line for ink in kept]
        for suspect in _suspects(new, old):
            if not any(line is suspect for line in new):  # the trial of another has mended it
                continue
            orientation = self._better_orientation(suspect)
            if orientation:
                new = [self._read_again(line, orientation) for line in new]
        self._inks = kept + [_Ink(line, pixels) for line in new if line.text]
        return old + new

    def _find(self, pixels: Pixels) -> list[Corners]:
        height, width, _ = pixels.shape
        shorter, longer = sorted([height, width])
        length = int(min(longer, max(shorter * TILE_ASPECT, self.search_side)))  # of a tile
        scale = min(self.search_side / length, MAX_ENLARGEMENT)
        starts = [*range(0, longer - length, length * 3 // 4), longer - length]
        found: list[Corners] = []
        for start in starts:
            self.step()
            if height > width:
                tile, offset = pixels[start : start + length], (0, start)
            else:
                tile, offset = pixels[:, start : start + length], (start, 0)
            found += [corners + np.array(offset, np.float32) for corners in detect(tile, scale)]
        return _without_repeats(found) if len(starts) > 1 else found

    def _read_as_it_lies(self, pixels: Pixels, corners: Corners) -> _Print:
        crop = cut_out(pixels, corners)
        sideways = crop.shape[0] >= SIDEWAYS_ASPECT * crop.shape[1]
        orientation = QUARTER_TURN if sideways else UPRIGHT
        return _Print(corners, crop, orientation, self._read(orientation.apply(crop)))

    def _better_orientation(self, line: _Print) -> Orientation | None:
        """One in which the middle of a doubtful line reads well, if there is any."""
        strip = line.orientation.apply(line.crop)
        margin = max(0, line.length - int(TRIAL_ASPECTS[1] * line.height)) // 2
        middle = strip[:, margin : line.length - margin]
        trials = {flip: self._read(flip.apply(middle)) for flip in FLIPS}
        best = max(trials, key=lambda flip: trials[flip].confidence)
        return line.orientation.then(best) if _is_better(trials[best], line.reading) else None

    def _read_again(self, line: _Print, orientation: Orientation) -> _Print:
        """The line with the better of its two readings."""
        if line.orientation == orientation or line.orientation.swap_axes != orientation.swap_axes:
            return line
        if line.reading.confidence >= DOUBTFUL_OTHERWISE:
            return line
        reading = self._read(orientation.apply(line.crop))
        if _is_better(reading, line.reading):
            return replace(line, orientation=orientation, reading=reading)
        return line

    def _read(self, strip: Pixels) -> Recognised:
        self.step()
        aspect = max(1, round(strip.shape[1] / strip.shape[0]))
        thumbnail = _grey(strip, (THUMBNAIL_HEIGHT * aspect, THUMBNAIL_HEIGHT))
        for known, reading in self._known:
            if _alike(thumbnail, known):
                return reading
        reading = recognise(strip)
        self._known.appendleft((thumbnail, reading))
        return reading

    def _in_order(self, found: list[_Print], upright: Pixels) -> list[Line]:
        height, width, _ = upright.shape
        places = []
        for number, line in enumerate(found):
            left, top = line.corners.min(0).tolist()
            right, bottom = line.corners.max(0).tolist()
            places.append(Place(left, top, right, bottom, number))
        borders = panel_borders(_grey(upright)) if len(found) > 2 else []
        lines = []
        for number in reading_order(places, borders):
            line, place = found[number], places[number]
            box = place.left / width, place.top / height, place.right / width, place.bottom / height
            as_given = self._orientation.inverse().apply_to_box(box)
            orientation = self._orientation.then(line.orientation)
            lines.append(Line(line.text, as_given, orientation=orientation))
        return lines


def _suspects(new: list[_Print], old: list[_Print]) -> list[_Print]:
    """Which of the new lines are worth a trial in other orientations."""
    sure_letters = sum(line.letters for line in old + new if line.reading.confidence >= SURE)
    doubtful_under = DOUBTFUL_IF_UPRIGHT if sure_letters >= SURE_LETTERS else DOUBTFUL_OTHERWISE
    doubtful = [
        line
        for line in new
        if line.reading.confidence < doubtful_under
        and line.height >= TRIAL_HEIGHT
        and line.length >= TRIAL_ASPECTS[0] * line.height
    ]
    return sorted(doubtful, key=lambda line: line.length, reverse=True)[:TRIAL_LINES]


def _is_better(turned: Recognised, first: Recognised) -> bool:
    """Whether it is a good reading, with less than half of the first one's doubt."""
    needed = max(TURNED_CONFIDENCE, (1 + first.confidence) / 2)
    return turned.confidence > needed and len(letters_of(turned.text)) >= TURNED_LETTERS


def _commonest_orientation(found: list[_Print]) -> Orientation:
    """That of most of the letters."""
    letters = Counter({UPRIGHT: TURNED_LETTERS - 1})  # a tall "I" or "1" turns no picture
    for line in found:
        letters[line.orientation] += line.letters
    return letters.most_common(1)[0][0]


def _is_unreadable(line: _Print, picture_side: int) -> bool:
    long_enough = max(UNREADABLE_ASPECT * line.height, UNREADABLE_SHARE * picture_side)
    return line.reading.confidence < READABLE_CONFIDENCE and line.length >= long_enough


def _grey(pixels: Pixels, size: tuple[int, int] | None = None) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if size:
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return np.asarray(grey, np.uint8)


def _edges(grey: Pixels) -> Pixels:
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))), np.uint8)


def _alike(one: Pixels, other: Pixels) -> bool:
    return one.shape == other.shape and int(cv2.absdiff(one, other).max()) < UNCHANGED


def _without_repeats(found: list[Corners]) -> list[Corners]:
    """Of a line that two tiles found, the larger finding."""
    lines = np.array(sorted(found, key=cv2.contourArea, reverse=True)).reshape(-1, 4, 2)
    top_lefts, bottom_rights = lines.min(1), lines.max(1)
    kept = np.zeros(len(lines), bool)
    for at, centre in enumerate(lines.mean(1)):
        around_centre = ((top_lefts <= centre) & (centre <= bottom_rights)).all(1)
        kept[at] = not (kept & around_centre).any()
    return list(lines[kept])
