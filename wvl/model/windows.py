"""Cutting a passage of any length into windows, and packing windows into rows.

A long passage is cut at its sentences, since a window that joins unrelated sentences both hides
insults and makes them up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wvl.media.text import STOP
from wvl.model.config import Config

SPECIAL_PIECES = 2  # one opens a window, and one closes it


@dataclass(frozen=True)
class Window:
    pieces: list[int]  # token ids, without the special ones
    words: list[int]  # for each piece, its word's index in the passage
    text: str
    sentence: int = 0  # of a long passage


@dataclass(frozen=True)
class Rows:
    """Packed windows, each between its two special pieces, as tables [rows, pieces]."""

    ids: NDArray[np.intp]
    positions: NDArray[np.intp]  # within the window
    owners: NDArray[np.intp]  # the window's number here; -1 is padding
    lengths: NDArray[np.intp]  # [windows], in the order of the rows

    @classmethod
    def of(cls, windows: Sequence[Window], rows: list[list[int]], ends: tuple[int, int]) -> "Rows":
        """`rows` holds indices of `windows`, and `ends` the opening and the closing piece."""
        opening, closing = ends
        packed = [[opening, *windows[index].pieces, closing] for row in rows for index in row]
        lengths = np.array(list(map(len, packed)))
        filled = np.bincount(np.repeat(range(len(rows)), list(map(len, rows))), lengths)
        is_piece = np.arange(filled.max()) < filled[:, None]
        ids, positions, owners = np.full((3, *is_piece.shape), -1)
        ids[is_piece] = [piece for window in packed for piece in window]
        owners[is_piece] = np.repeat(np.arange(len(packed)), lengths)
        starts = lengths.cumsum() - lengths
        positions[is_piece] = np.arange(lengths.sum()) - np.repeat(starts, lengths)
        return cls(ids, positions, owners, lengths)


def cut(words: Sequence[str], pieces_by_word: list[list[int]], config: Config) -> list[Window]:
    """An empty passage is one empty window."""

    def slide(span: range, sentence: int) -> Iterator[Window]:
        pieces = [piece for index in span for piece in pieces_by_word[index]]
        owners = [index for index in span for _ in pieces_by_word[index]]
        # The last window is pulled back to full length: a short tail would lack its context.
        last = max(len(pieces) - config.window_pieces, 0)
        for start in [*range(0, last, config.window_pieces - config.window_overlap), last]:
            part = slice(start, start + config.window_pieces)
            text = " ".join(words[index] for index in dict.fromkeys(owners[part]))
            yield Window(pieces[part], owners[part], text, sentence)

    whole = list(slide(range(len(words)), 0))
    if len(whole) <= config.max_windows:
        return whole
    starts = [0]
    for after, word in enumerate(words, 1):
        if word.endswith(STOP) and starts[-1] + 1 < after < len(words):  # "Dr." is no sentence
            starts.append(after)
    sentences = enumerate(pairwise([*starts, len(words)]))
    return [window for number, span in sentences for window in slide(range(*span), number)]


def pack(windows: Sequence[Window], config: Config) -> list[list[int]]:
    """Indices in rows of one full window's length: longest first, each where it fits best."""
    full = config.window_pieces + SPECIAL_PIECES
    rows: list[list[int]] = []
    rows_by_room: list[list[list[int]]] = [[] for _ in range(full + 1)]
    for index in sorted(range(len(windows)), key=lambda i: -len(windows[i].pieces)):
        length = len(windows[index].pieces) + SPECIAL_PIECES
        room = next((room for room in range(length, full) if rows_by_room[room]), full)
        if room == full:
            row: list[int] = []
            rows.append(row)
        else:
            row = rows_by_room[room].pop()
        row.append(index)
        rows_by_room[room - length].append(row)
    return rows
