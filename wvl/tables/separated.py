"""Splitting the lines of a CSV or TSV file into rows.

Many such files are written by joining cells, with no quoting, and posts are full of quotation
marks. `csv` alone would refuse those files, or join several rows into one post. So it is given one
row at a time, and where its reading is broken or swallows rows, the marks are the post's own.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from wvl.tables.cells import is_our_label
from wvl.tables.spreadsheet import unguarded

ONE_COLUMN = "\x1f"  # a separator that no post holds
SEPARATORS = [ONE_COLUMN, "\t", ",", ";", "|"]
MAX_CELL_LINES = 10_000
MAX_CELL_CHARACTERS = 2**31 - 1  # an overlong post is refused later, in its own row
_QUOTED = '"(?:[^"]|"")*"'
_CARELESSLY_QUOTED = '".*?"'  # with the marks inside it not doubled


@dataclass(frozen=True)
class Dialect:
    separator: str
    sample: list[str]  # the file's first lines
    width: int = 0  # the header's cells, once they are known

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        source = _Lines(iter(lines))
        while line := source.take():
            cells = self._with_quotes(line, source) if '"' in line else self._split(line)
            yield [unguarded(cell) for cell in cells]

    def _split(self, line: str) -> list[str]:
        return [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(self.separator)]

    def _with_quotes(self, line: str, source: "_Lines") -> list[str]:
        taken = [line]

        def lines() -> Iterator[str]:
            yield line
            while len(taken) < MAX_CELL_LINES and (following := source.take()):
                taken.append(following)
                yield following

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        if cells is not None and not self._swallows(taken, cells):
            return cells
        source.put_back(taken[1:])
        cells = self._leniently(line, _QUOTED)
        if len(cells) > self.width:
            return self._leniently(line, _CARELESSLY_QUOTED)
        return cells

    def _leniently(self, line: str, quoted: str) -> list[str]:
        """Only a cell that is quoted from end to end loses its quotation marks."""
        separator = re.escape(self.separator)
        pattern = rf"{separator} *(?:({quoted}) *(?={separator}|$)|([^{separator}]*))"
        found = re.findall(pattern, self.separator + line.rstrip("\r\n"))
        return [inside[1:-1].replace('""', '"') if inside else bare for inside, bare in found]

    def _swallows(self, lines: list[str], cells: list[str]) -> bool:
        """Whether what was read as one row is several, between two posts' quotation marks."""
        if not self.width or self._writer_quotes:
            return False
        rows = [self._split(line) for line in lines if line.strip()]
        if len(lines) == 1:
            return len(cells) < self.width == len(rows[0])
        if self.width == 1:
            return self._has_bare_quotes
        if len(rows[0]) != self.width or len(rows[-1]) != self.width:
            return False
        if self.separator == "\t" and len(rows) > 2:
            return all(len(row) == self.width for row in rows)
        return any(
            _shape(rows[0][at]) in shapes and _shape(rows[-1][at]) in shapes
            for at, shapes in enumerate(self._column_shapes)
        )

    @cached_property
    def _writer_quotes(self) -> bool:
        """Whether some cell is quoted because it had to be, as a CSV library does."""
        separator = re.escape(self.separator)
        pattern = rf"(?:^|{separator})({_QUOTED})(?={separator}|\r|$)"
        for line in self.sample:
            for cell in re.findall(pattern, line):
                if self.separator in cell or '""' in cell[1:-1]:
                    return True
        return False

    @cached_property
    def _has_bare_quotes(self) -> bool:
        """In a lone column: whether a mark stands inside a line, and is not doubled."""
        return any('"' in line.replace('""', "").strip()[1:-1] for line in self.sample)

    @cached_property
    def _column_shapes(self) -> list[set[str]]:
        """What each column holds in the rows that have no quotation mark."""
        rows = [self._split(line) for line in self.sample if '"' not in line]
        whole = [row for row in rows if len(row) == self.width]
        columns = ({_shape(row[at]) for row in whole if row[at]} for at in range(self.width))
        return [shapes | {_shape("toxic")} for shapes in columns]


def _shape(cell: str) -> str:
    """The same for all of our labels, and for numbers or dates of one length."""
    return "toxic" if is_our_label(cell) and '"' not in cell else re.sub(r"\d", "0", cell)


class _Lines:
    """Lines, some of which can be put back to be read again."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._returned: deque[str] = deque()

    def take(self) -> str:
        """Nothing at the end of the file."""
        return self._returned.popleft() if self._returned else next(self._lines, "")

    def put_back(self, lines: list[str]) -> None:
        self._returned.extendleft(reversed(lines))
