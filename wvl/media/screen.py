"""Words on screen over time, gathered into one script."""

from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches

from wvl.media.reading import Line, letters_of

SAME_LINE = 0.92  # similarity of two readings of one line
SIMILAR_LINE = 0.8  # at this similarity a line has not changed, but is misread
GROWING_LETTERS = 3  # a shorter line is the start of the next one only by chance
WATERMARK_LETTERS = 10  # a line this long that returns is a watermark; a shorter one is said twice
SUBTITLE_WORDS = 3
BRIEF_SECONDS = 1.2


class Screen:
    """Holds each line once, from when it first appears."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._last_seen: dict[int, float] = {}  # by index in `lines`
        self._first: dict[str, int] = {}  # the same index, by letters
        self._showing: dict[int, str] = {}  # index in `lines`, and its letters

    def see(self, lines: list[Line], seconds: float) -> None:
        showing = {}
        for line in lines:
            letters = letters_of(line.text)
            index = self._index_of(letters)
            if index is None:
                index = len(self.lines)
                self.lines.append(replace(line, seconds=(seconds, seconds)))
            elif len(letters) > len(letters_of(self.lines[index].text)):  # it grew by a word
                self.lines[index] = replace(line, seconds=self.lines[index].seconds)
            self._first.setdefault(letters, index)
            self._last_seen[index] = seconds
            showing[index] = letters
        self._showing = showing

    def brief(self) -> str:
        """The lines of several words that were on screen for about a second or less."""
        texts = []
        for index, line in enumerate(self.lines):
            assert line.seconds
            if " " in line.text and self._last_seen[index] - line.seconds[0] < BRIEF_SECONDS:
                texts.append(line.text)
        return " ".join(texts)

    def _index_of(self, letters: str) -> int | None:
        for index, earlier in self._showing.items():
            if letters.startswith(earlier) and len(earlier) >= GROWING_LETTERS:
                return index
            if SequenceMatcher(None, letters, earlier).ratio() >= SAME_LINE:
                return index
        return self._first.get(letters) if len(letters) >= WATERMARK_LETTERS else None


def changed_words(before: list[Line], after: list[Line]) -> bool:
    """Whether only a few words came or went, as in subtitles that appear word by word."""
    changed = _missing_from(after, before) + _missing_from(before, after)
    return bool(changed) and all(len(line.text.split()) <= SUBTITLE_WORDS for line in changed)


def _missing_from(others: list[Line], lines: list[Line]) -> list[Line]:
    """Those of `lines` that have a word and are like none of the others."""
    known = [letters_of(line.text) for line in others]
    return [
        line
        for line in lines
        if sum(map(str.isalpha, line.text)) > 1
        and not get_close_matches(letters_of(line.text), known, 1, SIMILAR_LINE)
    ]
