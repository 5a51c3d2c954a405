"""Small pictures of a post's files, for the explorer. They too are decoded out of process."""

from pathlib import Path

from wvl.media.decoders import Decoders
from wvl.media.image import Pixels, thumbnail
from wvl.media.video import first_frame, read_clip
from wvl.progress import silent

_decoders = Decoders(2)


def picture(path: Path, side: int) -> Pixels:
    return _decoders.run(thumbnail, path, side, report=silent)


def poster(path: Path) -> Pixels | None:
    """None for sound alone. A file that is no clip is refused."""
    return _decoders.run(first_frame, path, report=silent)


def middle_frame(path: Path) -> Pixels | None:
    frames = _decoders.run(read_clip, path, False, report=silent).frames
    return frames[len(frames) // 2] if frames else None
