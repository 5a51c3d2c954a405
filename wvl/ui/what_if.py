"""What if: the post that is showing with other words, without some parts, or another picture."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wvl.media.reading import Reading
from wvl.post import CHANNELS, Post
from wvl.views.analysis import parts_of


def edited(
    post: Post,
    reading: Reading,
    words: Mapping[str, str],
    dropped: Collection[str] = (),
    picture: Path | None = None,
) -> Post:
    """`reading` is the post's, `words` are by channel, and `dropped` names parts.

    Another picture is read anew, unless words are given for it.
    """
    changes: dict[str, Any] = {}
    if picture:
        changes |= {"image": picture, "image_text": None}
    changes |= words
    changes |= {part: "" for part in dropped if part in CHANNELS}
    for modality in ("image", "video"):
        channels = [channel for channel in CHANNELS if CHANNELS[channel] == modality]
        parts = {modality, *channels} & set(parts_of(reading))
        nothing_left = bool(parts) and parts <= set(dropped)  # as of a voice note without speech
        if modality in dropped or nothing_left:
            changes[modality] = None
            for channel in channels:  # they stay without their file
                if changes.get(channel) is None:
                    changes[channel] = reading.written(channel)
    return replace(post, **changes)
