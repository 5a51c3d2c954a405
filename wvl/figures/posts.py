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
COLUMNS = {
    "Text": 2.2,
    "Image": 1.4,
    "Video": 1.4,
    "Words read and heard": 2.2,
    "Reference captions": 2.0,
    "Label": 1.3,
}


def mask_handles(text: str) -> str:
    """@names, and names with an underscore, as OCR reads them from a screenshot."""
    return re.sub(r"@[\w.]+|\b[\w.]+_[\w.]+", "@user", text)


def posts_figure(table: pd.DataFrame) -> str:
    """`table` holds judged posts. Handles are masked in the words, not in the pictures."""
    if not 0 < len(table) <= MAX_POSTS:
        raise InputError(f"Tick from 1 to {MAX_POSTS} posts for the figure.")
    rows: list[list[str | Pixels]] = [
        [
            post.text,
            previews.picture(Path(post.image), 320) if post.image else "",
            _middle_frame(Path(post.video)) if post.video else "",
            " / ".join(filter(None, [post.image_text, post.video_text, post.speech])),
            " ".join(filter(None, [post.image_caption, post.video_caption])),
            f"true: {post.true or 'unknown'}\nmodel: {post.said} ({post.confidence:.0%})",
        ]
        for _, post in table.iterrows()
    ]
    heights = [_height(row) for row in rows]
    with figure(sum(COLUMNS.values()), 0.3 + sum(heights)) as plot:
        grid = plot.subplots(
            len(rows),
            len(COLUMNS),
            squeeze=False,
            width_ratios=list(COLUMNS.values()),
            height_ratios=heights,
        )
        for number, row in enumerate(rows):
            for axes, cell, (title, inches) in zip(grid[number], row, COLUMNS.items(), strict=True):
                axes.set_axis_off()
                axes.set_title("" if number else title, fontweight="bold", fontsize=9, loc="left")
                if isinstance(cell, str):
                    lines = [
                        textwrap.fill(part, int(inches * 14), max_lines=8)
                        for part in mask_handles(cell).split("\n" if title == "Label" else "\0")
                    ]
                    axes.text(0, 1, "\n".join(lines), va="top", fontsize=8, in_layout=False)
                else:
                    axes.imshow(cell, interpolation="none")
                    axes.set_anchor("NW")
        return to_svg(plot)


def _height(row: list[str | Pixels]) -> float:
    """In inches."""
    return 0.6 if all(isinstance(cell, str) and len(cell) < 80 for cell in row) else 1.5


def _middle_frame(path: Path) -> Pixels | str:
    frame = previews.middle_frame(path)
    return "(sound only)" if frame is None else frame
