"""A post, as the user gives it."""

from __future__ import annotations

import io
import os
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

from wvl.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

MODALITIES = ("text", "image", "video")
# The four ways in which words reach us, and the modality that each belongs to.
CHANNELS = {"text": "text", "image_text": "image", "video_text": "video", "speech": "video"}
READ_CHANNELS = ("image_text", "video_text", "speech")
BATCH = 256  # texts' worth: enough to pack rows well, and a second or two of work
TEXT_CHARACTERS = 500  # a longer text counts as several
IMAGE_COST, VIDEO_COST = 16, 32  # in texts
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@dataclass(frozen=True, init=False)
class Post:
    """Any non-empty subset of text, image and video.

    An image is a path, a PIL image or a file's bytes, and a video is a path or bytes. None, NaN and
    `pd.NA` mean that a part is absent.

    `image_text`, `video_text` and `speech` replace what would be read from the file, and may stand
    without it. An empty string there means "no words"; None means "read them".
    """

    text: str | None = None
    image: str | Path | None = None
    video: str | Path | None = None
    image_text: str | None = None
    video_text: str | None = None
    speech: str | None = None

    def __init__(
        self,
        text: str | None = None,
        image: str | Path | bytes | Image | None = None,
        video: str | Path | bytes | None = None,
        image_text: str | None = None,
        video_text: str | None = None,
        speech: str | None = None,
    ) -> None:
        words = {"text": text, "image_text": image_text, "video_text": video_text, "speech": speech}
        for channel, value in words.items():
            object.__setattr__(self, channel, _words(channel, value))
        object.__setattr__(self, "image", _file("image", image))
        object.__setattr__(self, "video", _file("video", video))


def as_post(value: object) -> Post:
    """A string is a post's text."""
    if isinstance(value, Post):
        return value
    if isinstance(value, str):
        return Post(value)
    if _is_absent(value):
        return Post()
    raise InputError(f"A post is a Post or a string, not {type(value).__name__}.")


def image_bytes(image: Image) -> bytes:
    """As a lossless file, with its EXIF rotation and all its frames."""
    file = io.BytesIO()
    try:
        if image.mode in _PNG_MODES:
            is_animated = getattr(image, "is_animated", False)
            image.save(file, "PNG", exif=image.getexif(), save_all=is_animated, compress_level=1)
        else:
            image.save(file, "TIFF", exif=image.getexif())
    except (OSError, ValueError) as error:
        raise InputError(f"The PIL image could not be read: {error}.") from error
    return file.getvalue()


class _TemporaryPath(str):
    """The path of a file that is deleted when no post holds this value any more."""


def _temporary_file(content: bytes | bytearray, modality: str) -> _TemporaryPath:
    with NamedTemporaryFile(prefix=f"{modality}-", delete=False) as file:
        file.write(content)
    path = _TemporaryPath(file.name)
    weakref.finalize(path, Path(file.name).unlink, missing_ok=True)
    return path


def _is_absent(value: Any) -> bool:
    import pandas as pd  # here, since `wvl --help` imports this module

    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def _words(channel: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if _is_absent(value):
        return None
    raise InputError(f"A post's {channel} is a string, not {type(value).__name__}.")


def _file(modality: str, value: object) -> str | Path | None:
    if value is None or isinstance(value, str | Path):
        return value
    if isinstance(value, os.PathLike):
        return Path(value)
    if isinstance(value, bytes | bytearray):
        return _temporary_file(value, modality)
    if _is_absent(value):
        return None
    from PIL.Image import Image

    if modality == "image" and isinstance(value, Image):
        return _temporary_file(image_bytes(value), modality)
    kinds = "a path, a PIL image or bytes" if modality == "image" else "a path or bytes"
    raise InputError(f"A post's {modality} is {kinds}, not {type(value).__name__}.")


def cost(post: Post) -> int:
    """Roughly how much work and memory the post takes, in short texts."""
    characters = sum(len(getattr(post, channel) or "") for channel in CHANNELS)
    total = 1 + characters // TEXT_CHARACTERS
    if post.image:
        total += IMAGE_COST
    if post.video:
        total += VIDEO_COST
    return total


def batched(posts: Iterable[Post], limit: int = BATCH) -> Iterator[list[Post]]:
    batch: list[Post] = []
    size = 0
    for post in posts:
        batch.append(post)
        size += cost(post)
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
