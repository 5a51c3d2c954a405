"""LaTeX tables that fit the text width with no package but booktabs, and with no scaling.

A table that is too wide gets its intervals under their values, then wrapped text, and is at last
cut into blocks of columns. Widths are estimated in ems, so they hold at any font size.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from anyascii import anyascii

TEXT_WIDTH = 38.8  # of an A4 article at 10, 11 or 12 points, in ems of \footnotesize
COLUMN_GAP = 0.9
SCRIPT_SCALE = 0.94  # of \scriptsize against \footnotesize, at most
WRAPPED_WIDTHS = (18.0, 13.0, 10.0, 8.0, 6.5)  # tried in turn for columns of text
HEADER_LETTERS = 11  # in one line
UNBROKEN_LETTERS = 3  # a word that is wider than its column may be broken after so many
PAGE_LINES = 37  # which leaves room for a long caption at 12 points
HEADER_LINES = 3  # with the rules
_NARROW, _WIDE = " .,:;!'|[]()-fijltI", "mwMW%@&±"
_KEPT = "áàâäãéèêëíìîïóòôöõúùûüñçÁÀÂÄÉÈÊËÍÓÖÚÜÑÇ–—‘’“”"  # pdflatex prints these as they are
_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "→": r"$\rightarrow$",
}


@dataclass(frozen=True)
class _Column:
    header: str
    cells: list[str]
    width: float
    alignment: str  # l or r
    lines: list[int]  # the height of each cell


def latex_table(
    headers: list[str], rows: list[list[str]], numeric: list[bool], caption: str, label: str
) -> str:
    """A cell of a numeric column may end in a spread: `0.5 [0.4, 0.6]` or `0.5 ± 0.1`."""
    # The first of those that need the fewest blocks.
    blocks = min(map(_blocks, _layouts(headers, rows, numeric)), key=len)
    label = f"tab:{anyascii(label)}"
    floats = []
    for number, page in enumerate(_pages(blocks)):
        if number == 0:
            heading = rf"\caption{{{escape(caption)}}}\label{{{label}}}"
        else:
            heading = rf"\caption{{Table~\ref{{{label}}}, continued.}}"
        lines = [
            r"\begin{table}[htbp]",
            heading,
            rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}em}}",
            "\n\\par\\medskip\n".join(page),
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(floats) + "\n"


def escape(text: str) -> str:
    """Letters that pdflatex lacks are transliterated."""
    return "".join(_ESCAPES.get(character, character) for character in _printable(text))


def _printable(text: str) -> str:
    letters = (c if c in _KEPT or c in _ESCAPES else anyascii(c) for c in " ".join(text.split()))
    return "".join(filter(str.isprintable, "".join(letters)))


def _layouts(
    headers: list[str], rows: list[list[str]], numeric: list[bool]
) -> Iterator[list[_Column]]:
    """From the roomiest to the narrowest."""
    for stacked in (False, True):
        for limit in WRAPPED_WIDTHS if stacked else WRAPPED_WIDTHS[:1]:
            columns = []
            for at, header in enumerate(headers):
                cells = [row[at] for row in rows]
                if numeric[at]:
                    columns.append(_numbers(header, cells, stacked))
                else:
                    columns.append(_words(header, cells, limit))
            yield columns


def _numbers(header: str, cells: list[str], stacked: bool) -> _Column:
    header_lines = textwrap.wrap(_printable(header), HEADER_LETTERS) or [""]
    widths = list(map(_ems, header_lines))
    parts = [_value_and_spread(cell) for cell in cells]
    spread_width = SCRIPT_SCALE * max((_ems(spread) for _, spread in parts), default=0)
    written, lines = [], []
    for value, spread in parts:
        small = rf"{{\scriptsize {_number(spread)}}}" if spread else ""
        if stacked or not spread_width:
            written.append(_lines([_number(value), small] if spread else [_number(value)], "t"))
            widths += [_ems(value), spread_width]
        else:  # the intervals get boxes of one width, so that the values line up
            written.append(rf"{_number(value)} \makebox[{spread_width:.1f}em][r]{{{small}}}")
            widths.append(_ems(f"{value} ") + spread_width)
        lines.append(2 if stacked and spread else 1)
    return _Column(_lines(list(map(escape, header_lines)), "b"), written, max(widths), "r", lines)


def _value_and_spread(cell: str) -> tuple[str, str]:
    value, *spread = re.split(r" (?=[\[±])", cell, maxsplit=1)
    return value, "".join(spread)


def _words(header: str, cells: list[str], limit: float) -> _Column:
    width = max(map(_ems, [header, *cells]))
    if width <= limit:
        return _Column(escape(header), list(map(escape, cells)), width, "l", [1] * len(cells))

    def wrapped(text: str, anchor: str) -> str:
        words = []
        for word in _printable(text).split():
            pieces = textwrap.wrap(word, UNBROKEN_LETTERS) if _ems(word) > limit else [word]
            words.append(r"\allowbreak{}".join(map(escape, pieces)))
        return rf"\parbox[{anchor}]{{{limit}em}}{{\raggedright {' '.join(words)}\strut}}"

    lines = [1 + int(1.2 * _ems(cell) // limit) for cell in cells]
    return _Column(wrapped(header, "b"), [wrapped(c, "t") for c in cells], limit, "l", lines)


def _number(text: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", escape(text))


def _lines(lines: list[str], anchor: str) -> str:
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}r@{{}}}}{body}\end{{tabular}}"


def _ems(text: str) -> float:
    """Errs on the wide side for Computer Modern, which is wider than Times."""
    printable = _printable(text)
    width = 0.45 * len(re.findall(r"(?<!\w)-\d", printable))  # a minus is wider than a hyphen
    for character in printable:
        if character in _NARROW:
            width += 0.39 if character.isalpha() else 0.31
        elif character in _WIDE:
            width += 0.95
        else:
            width += 0.78 if character.isupper() or character in "+=<>#" else 0.51
    return width


def _width(columns: list[_Column]) -> float:
    return sum(column.width for column in columns) + COLUMN_GAP * (len(columns) - 1)


def _blocks(columns: list[_Column]) -> list[list[_Column]]:
    """Each block repeats the leading columns of text, which say what a row is."""
    keys = columns[:1]
    for column in columns[1:]:
        if column.alignment == "r" or _width([*keys, column]) > 0.7 * TEXT_WIDTH:
            break
        keys.append(column)
    blocks = [list(keys)]
    for column in columns[len(keys) :]:
        if _width([*blocks[-1], column]) > TEXT_WIDTH and len(blocks[-1]) > len(keys):
            blocks.append(list(keys))
        blocks[-1].append(column)
    return blocks


def _pages(blocks: list[list[_Column]]) -> list[list[str]]:
    """The tabulars on each page. A block is parted only if it is taller than a page."""
    pages: list[list[str]] = [[]]
    used = 0
    for block in blocks:
        for rows, height in _page_lengths(block):
            if pages[-1] and used + height > PAGE_LINES:
                pages.append([])
                used = 0
            pages[-1].append(_tabular(block, rows))
            used += height
    return pages


def _page_lengths(block: list[_Column]) -> Iterator[tuple[list[int], int]]:
    """As many rows at a time as fit on a page, with their height."""
    rows: list[int] = []
    height = HEADER_LINES
    for row in range(len(block[0].cells)):
        lines = max(column.lines[row] for column in block)
        if rows and height + lines > PAGE_LINES:
            yield rows, height
            rows, height = [], HEADER_LINES
        rows.append(row)
        height += lines
    yield rows, height


def _tabular(columns: list[_Column], rows: list[int]) -> str:
    alignments = "".join(column.alignment for column in columns)
    lines = [
        rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}",
        r"\toprule",
        " & ".join(column.header for column in columns) + r" \\",
        r"\midrule",
        *(" & ".join(column.cells[row] for column in columns) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)
