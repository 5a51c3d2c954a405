"""The way from a matplotlib figure to SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, Literal

import matplotlib
from matplotlib.figure import Figure

_INK = "#010101"  # becomes the page's text colour, light or dark
_STYLE: Any = {
    **dict.fromkeys(
        ["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], _INK
    ),
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_drawing = RLock()  # matplotlib's settings are shared by all threads


@contextmanager
def figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Iterator[Figure]:
    """A figure of so many inches. Call `to_svg` inside the block."""
    with _drawing, matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout=layout)


def to_svg(drawn: Figure) -> str:
    buffer = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text, not ours
        drawn.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    return buffer.getvalue()[buffer.getvalue().index("<svg") :].replace(_INK, "currentColor")
