"""Finding the header among a table's first rows. Titles may stand above it, and it may be absent.

A post can read "video" or "teks", so a row below the first must show more than such a word.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from wvl.tables.cells import filled, is_number, is_our_label
from wvl.tables.names import CONTENT, name_key, role_of
from wvl.tables.options import TableOptions

SEARCH_ROWS = 30
TOP_ROWS = 200  # the rows under a header help to tell it from a post
Rows = list[list[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: int  # how many of the table's rows are titles and the header; 0 if it has no header
    known: int = 0  # how many of our columns it names; 0 unless one of them holds posts


def find_header(top: Rows, options: TableOptions) -> Header:
    """Where the first row is a post, the columns are named `column_1`, `column_2` and so on."""
    found = None
    for at, row in enumerate(top[:SEARCH_ROWS]):
        known = _known(row, options)
        if known and _is_header(top, at, found, options):
            found = Header(row, at + 1, known)
    return found or _unknown_header(top)


def _known(row: list[str], options: TableOptions) -> int:
    roles = {role_of(cell, options) for cell in row} - {""}
    return 0 if roles.isdisjoint(CONTENT) else len(roles)


def _is_header(top: Rows, at: int, earlier: Header | None, options: TableOptions) -> bool:
    row = top[at]
    above = [one for one in top[:at] if filled(one)]
    below = _rows_below(top, at)
    if _shares_a_kind(row, below, is_our_label):
        return False
    if not above:
        return True
    if _is_data(row, below):
        return False
    is_wider = filled(row) > max(map(filled, above))
    if earlier:  # it may have been a title, such as "Komentar"
        wide_below = [one for one in below if len(one) >= filled(row)]
        is_table = 2 * len(wide_below) > len(below)
        return is_wider and is_table and _known(row, options) >= earlier.known
    follows_a_gap = not filled(top[at - 1])
    sure_names = {"text", "teks", *map(name_key, options.columns.values())}
    names_the_text = not sure_names.isdisjoint(map(name_key, row))
    is_all_names = _known(row, options) == filled(row)
    return is_wider or follows_a_gap or (names_the_text and is_all_names)


def _unknown_header(top: Rows) -> Header:
    """The first row that is no title, unless it is data."""
    widths = [filled(row) for row in top if filled(row)]
    if not widths:
        return Header([], 0)
    first = next(at for at, row in enumerate(top) if filled(row))
    at = next(at for at, row in enumerate(top) if 2 * filled(row) > median(widths))
    row = top[at]
    if not _is_data(row, _rows_below(top, at)):
        return Header(row, at + 1)
    if at > first or all(is_number(cell) for cell in row if cell):  # pandas numbers its columns
        return Header(top[first], first + 1)
    return Header([f"column_{number}" for number in range(1, len(row) + 1)], 0)


def _rows_below(top: Rows, at: int) -> Rows:
    return [row for row in top[at + 1 :] if filled(row) and row != top[at]]


def _is_data(row: list[str], below: Rows) -> bool:
    """Whether a cell is like those under it: a label, a number, or the very same value."""
    if _shares_a_kind(row, below, is_our_label) or _shares_a_kind(row, below, is_number):
        return True
    return any(cell in _column(below, at) for at, cell in enumerate(row))


def _shares_a_kind(row: list[str], below: Rows, is_kind: Callable[[str], bool]) -> bool:
    for at, cell in enumerate(row):
        if is_kind(cell):
            column = _column(below, at)
            if 2 * sum(map(is_kind, column)) > len(column):
                return True
    return False


def _column(rows: Rows, at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at].strip()]
