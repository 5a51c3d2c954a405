"""A post, as the user gives it."""

from dataclasses import dataclass
from pathlib import Path

MODALITIES = ("text", "image", "video")
# The four ways in which words reach us, and the modality that each belongs to.
CHANNELS = {"text": "text", "image_text": "image", "video_text": "video", "speech": "video"}
READ_CHANNELS = ("image_text", "video_text", "speech")


@dataclass(frozen=True)
class Post:
    """Any non-empty subset of text, image and video.

    `image_text`, `video_text` and `speech` replace what would be read from the file, and may stand
    without it. An empty string there means "no words"; None means "read them".
    """

    text: str | None = None
    image: str | Path | None = None
    video: str | Path | None = None
    image_text: str | None = None
    video_text: str | None = None
    speech: str | None = None
