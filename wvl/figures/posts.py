"""Chosen posts side by side with their labels, like the paper's Table 7."""

import re
import textwrap
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.figures.canvas import figure, to_svg
from wvl.media import previews
from wvl.media.image import Pixels

MAX_POSTS = 8
MAX_LINES = 10
LETTERS_PER_INCH = 14
TITLE_INCHES, LINE_INCHES, PICTURE_INCHES = 0.3, 0.16, 1.5
# Their widths in inches. One that is empty for every post is left out.
COLUMNS = {
    "Text": 2.2,
    "Image": 1.4,
    "Video": 1.4,
    "Words read and heard": 2.2,
    "Reference captions": 2.0,
    "Label": 1.7,
}


def mask_handles(text: str) -> str:
    """@names, and names with an underscore, as OCR reads them from a screenshot."""
    return re.sub(r"@[\w.]+|\b[\w.]+_[\w.]+", "@user", text)


def posts_figure(table: pd.DataFrame) -> str:
    """`table` holds judged posts. Handles are masked in the words, not in the pictures."""
    if not 0 < len(table) <= MAX_POSTS:
        raise InputError(f"Tick from 1 to {MAX_POSTS} posts for the figure.")
    rows = [_cells(post) for _, post in table.iterrows()]
    titles = [title for title in COLUMNS if any(len(row[title]) for row in rows)]
    widths, heights = [COLUMNS[title] for title in titles], [_height(row) for row in rows]
    with figure(sum(widths), TITLE_INCHES + sum(heights)) as plot:
        grid = plot.subplots(
            len(rows), len(titles), squeeze=False, width_ratios=widths, height_ratios=heights
        )
        for axes, title in zip(grid[0], titles, strict=True):
            axes.set_title(title, fontweight="bold", fontsize=9, loc="left")
        for row_of_axes, row in zip(grid, rows, strict=True):
            for axes, title in zip(row_of_axes, titles, strict=True):
                axes.set_axis_off()
                if isinstance(row[title], str):
                    axes.text(0, 1, row[title], va="top", fontsize=8, in_layout=False)
                else:
                    axes.imshow(row[title], interpolation="none")
                    axes.set_anchor("NW")
        return to_svg(plot)


def _cells(post: pd.Series) -> dict[str, str | Pixels]:
    words = {
        "Text": [post.text],
        "Words read and heard": [post.image_text, post.video_text, post.speech],
        "Reference captions": [post.image_caption, post.video_caption],
    }
    cells: dict[str, str | Pixels] = {
        title: _wrapped(mask_handles(" / ".join(filter(None, parts))), title)
        for title, parts in words.items()
    }
    labels = [f"true: {post.true or 'unknown'}", f"model: {post.said} ({post.confidence:.0%})"]
    return cells | {
        "Image": previews.picture(Path(post.image), 320) if post.image else "",
        "Video": _middle_frame(Path(post.video)) if post.video else "",
        "Label": "\n".join(_wrapped(line, "Label") for line in labels),
    }


def _wrapped(text: str, column: str) -> str:
    return textwrap.fill(text, int(COLUMNS[column] * LETTERS_PER_INCH), max_lines=MAX_LINES)


def _height(row: dict[str, str | Pixels]) -> float:
    """In inches."""
    return max(
        LINE_INCHES * (cell.count("\n") + 2) if isinstance(cell, str) else PICTURE_INCHES
        for cell in row.values()
    )


def _middle_frame(path: Path) -> Pixels | str:
    frame = previews.middle_frame(path)
    return "(sound only)" if frame is None else frame
