"""The order in which a person reads a picture's lines: from the top, and each panel in turn."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wvl.media.image import Pixels

MIN_GUTTER = 0.5  # the clear space between two columns, in line heights
PARAGRAPH_GAP = 1.0  # lines further apart than this many line heights are not one paragraph
BORDER_CONTRAST = 20  # grey levels
BORDER_SHARE = 0.7  # of the picture's width


class Place(NamedTuple):
    """Where a line stands, in pixels."""

    left: float
    top: float
    right: float
    bottom: float
    number: int  # of the line

    @property
    def height(self) -> float:
        return self.bottom - self.top


Row = list[Place]  # from the left


def reading_order(places: Sequence[Place], borders: Sequence[float] = ()) -> list[int]:
    """The lines' numbers. `borders` are the heights at which a panel ends and another begins."""
    order: list[int] = []
    regions = [list(places)]  # still to be read, the next one last
    while regions:
        rows = _rows(regions.pop())
        parts = _split_at_gutter(rows, borders)
        if parts:
            regions += reversed(parts)
        else:
            order += [place.number for place in _joined(rows)]
    return order


def panel_borders(grey: Pixels) -> list[float]:
    """The heights at which a level edge runs across most of the picture."""
    steps = np.abs(grey[2:].astype(np.int16) - grey[:-2])
    across = (steps > BORDER_CONTRAST).mean(1) > BORDER_SHARE
    return [float(row + 1) for row in np.flatnonzero(across)]


def _rows(places: list[Place]) -> list[Row]:
    rows: list[Row] = []
    for place in sorted(places, key=lambda place: place.top + place.bottom):
        if rows and _is_beside(place, rows[-1]):
            rows[-1].append(place)
        else:
            rows.append([place])
    return [sorted(row) for row in rows]


def _is_beside(place: Place, row: Row) -> bool:
    """The row spans its middle. Slanted lines span each other's too, but stand one over another."""
    centre = (place.left + place.right) / 2
    stacked = any(other.left < centre < other.right for other in row)
    return (place.top + place.bottom) / 2 < row[0].bottom and not stacked


def _split_at_gutter(rows: list[Row], borders: Sequence[float]) -> list[list[Place]] | None:
    """What lies above the first two columns, the left one, the right one, and what lies below."""
    for at, row in enumerate(rows):
        for left, right in pairwise(row):
            width = MIN_GUTTER * min(left.height, right.height)
            if right.left - left.right < width:
                continue
            above, gutter = _follow(rows[at::-1], (left.right, right.left), width, borders)
            below, gutter = _follow(rows[at:], gutter, width, borders)
            first, end = at - above, at + below + 1
            inside = _joined(rows[first:end])
            return [
                _joined(rows[:first]),
                [place for place in inside if place.left < gutter[0]],
                [place for place in inside if place.left >= gutter[0]],
                _joined(rows[end:]),
            ]
    return None


def _follow(
    rows: list[Row], gutter: tuple[float, float], width: float, borders: Sequence[float]
) -> tuple[int, tuple[float, float]]:
    """Through how many more rows the first row's gutter runs, and what is left of it there.

    The columns end with the last paragraph that has print on both sides. So the bubbles of a
    chat, which take turns, are not taken for two columns.
    """
    start, end = gutter
    count = 0
    for number, (before, row) in enumerate(pairwise(rows), 1):
        upper, lower = sorted([before, row], key=lambda row: row[0].top + row[0].bottom)
        gap_top = max(place.bottom for place in upper)
        gap_bottom = min(place.top for place in lower)
        if any(gap_top < border < gap_bottom for border in borders):
            break
        on_left = [place for place in row if place.left + place.right < start + end]
        on_right = [place for place in row if place not in on_left]
        start = max([start, *(place.right for place in on_left)])
        end = min([end, *(place.left for place in on_right)])
        if end - start < width:
            break
        same_paragraph = gap_bottom - gap_top < PARAGRAPH_GAP * row[0].height
        if (on_left and on_right) or (same_paragraph and count == number - 1):
            count, gutter = number, (start, end)
    return count, gutter


def _joined(rows: list[Row]) -> list[Place]:
    return [place for row in rows for place in row]
