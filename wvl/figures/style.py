"""One colour for each class and each modality, everywhere, and pictures as data URLs."""

import base64
import io
from collections.abc import Sequence

import numpy as np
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
FRAME_MILLISECONDS = 700


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def picture_url(pixels: NDArray[np.uint8]) -> str:
    """Decoded pixels, so that any format shows in any browser and no EXIF goes with it."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=82)
    return data_url(buffer.getvalue(), "image/jpeg")


def animation_url(frames: Sequence[NDArray[np.uint8]]) -> str:
    """The frames in turn, over and over."""
    first, *rest = map(Image.fromarray, frames)
    buffer = io.BytesIO()
    first.save(buffer, "WEBP", save_all=True, append_images=rest, duration=FRAME_MILLISECONDS)
    return data_url(buffer.getvalue(), "image/webp")
