"""What a cell holds: its value as text, and whether that is a number, prose or a file's name."""

import hashlib
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from PIL import Image

from wvl.files import atomic_write
from wvl.labels import is_label, parse_label
from wvl.post import image_bytes

_PICTURES = "jpg jpeg jfif png apng webp gif avif avifs heic heif bmp tif tiff mpo"
_CLIPS = "mp4 m4v mov webm mkv avi 3gp flv wmv mpg mpeg ts mts ogv"
_SOUNDS = "mp3 m4a wav ogg opus flac aac amr"
MEDIA_SUFFIXES = {
    **{f".{suffix}": "image" for suffix in _PICTURES.split()},
    **{f".{suffix}": "video" for suffix in [*_CLIPS.split(), *_SOUNDS.split()]},
}
# How R, pandas, SQL, Excel and people write that there is no value.
NO_VALUE = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "--", "–", "—"}


@dataclass(frozen=True)
class Unreadable:
    """Stands for a row that could not be parsed."""

    reason: str


Row = list[str] | Unreadable


def cell_text(value: Any, embedded: Path) -> str:
    """A picture or clip that the cell itself holds is saved in `embedded`, and its path given."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half of an emoji
    if isinstance(value, Image.Image):
        return _save(image_bytes(value), "", embedded)
    if isinstance(value, Mapping) and value.keys() <= {"bytes", "path"}:  # as `datasets` has media
        name = value.get("path") or ""
        return _save(value["bytes"], Path(name).suffix, embedded) if value.get("bytes") else name
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return _save(value, "", embedded)
    if isinstance(value, list):
        return ", ".join(cell_text(item, embedded) for item in value)
    if pd.isna(value) is True:  # of an array, it gives an array
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def filled(row: list[str]) -> int:
    """How many of its cells are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?\d[\d.,]*(e[+-]?\d+)?", cell.strip(), re.IGNORECASE))


def is_our_label(cell: str) -> bool:
    return is_label(parse_label(cell))


def is_link(cell: str) -> bool:
    return bool(re.match(r"\w\w+://", cell))


def modality_of(cell: str) -> str:
    """`image` or `video` for a file name that ends as those do, else nothing."""
    if is_link(cell):
        return ""
    return MEDIA_SUFFIXES.get(PurePosixPath(cell).suffix.lower(), "")


def _save(content: bytes, suffix: str, folder: Path) -> str:
    with suppress(OSError, ValueError, Image.DecompressionBombError):
        suffix = f".{Image.open(io.BytesIO(content)).format}".lower()
    if suffix.lower() not in MEDIA_SUFFIXES:
        suffix = ""
    path = folder.absolute() / f"{hashlib.sha256(content).hexdigest()[:24]}{suffix}"
    if not path.exists():
        with atomic_write(path) as part:
            part.write_bytes(content)
    return str(path)
