"""One colour for each class and each modality, everywhere, and the way from a figure to SVG."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = {
    "toxic": "#D55E00",
    "neutral": "#E0B000",
    "non-toxic": "#009E73",
    "text": "#0072B2",
    "image": "#CC79A7",
    "video": "#56B4E9",
}
COLOURS |= {
    "flagged": COLOURS["toxic"],
    "clean": COLOURS["non-toxic"],
    "not toxic": COLOURS["non-toxic"],
}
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


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def picture_url(pixels: NDArray[np.uint8]) -> str:
    """Decoded pixels, so that any format shows in any browser and no EXIF goes with it."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=82)
    return data_url(buffer.getvalue(), "image/jpeg")
