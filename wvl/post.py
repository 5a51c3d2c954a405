"""A post, as the user gives it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

MODALITIES = ("text", "image", "video")
# The four ways in which words reach us, and the modality that each belongs to.
CHANNELS = {"text": "text", "image_text": "image", "video_text": "video", "speech": "video"}
READ_CHANNELS = ("image_text", "video_text", "speech")
BATCH = 256  # texts' worth: enough to pack rows well, and a second or two of work
IMAGE_COST, VIDEO_COST = 16, 32  # in texts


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


def edited(
    post: Post,
    words: Mapping[str, str],
    dropped: Collection[str] = (),
    image: str | Path | None = None,
) -> Post:
    """The post with other words by channel, without some modalities, or with another picture."""
    changes: dict[str, Any] = {"image": image, "image_text": None} if image else {}
    changes |= words
    changes |= {name: None for c, m in CHANNELS.items() if m in dropped for name in (c, m)}
    return replace(post, **changes)


def cost(post: Post) -> int:
    """Roughly how much work and memory the post takes, in short texts."""
    characters = sum(len(getattr(post, channel) or "") for channel in CHANNELS)
    return 1 + characters // 500 + IMAGE_COST * bool(post.image) + VIDEO_COST * bool(post.video)


def batched(posts: Iterable[Post], limit: int = BATCH) -> Iterator[list[Post]]:
    batch: list[Post] = []
    size = 0
    for post in posts:
        batch.append(post)
        if (size := size + cost(post)) >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
