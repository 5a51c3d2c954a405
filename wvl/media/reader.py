"""From a post's files to a `Reading`. What a file gave is remembered by its content."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from wvl.errors import InputError
from wvl.media.image import Pixels, image_frames, shrink
from wvl.media.limits import MAX_CHARACTERS, MAX_MEGABYTES
from wvl.media.ocr import PICTURE_SEARCH_SIDE, Ocr, Screen
from wvl.media.reading import PICTURE_SIDE, Line, Reading, Script
from wvl.media.speech import Transcriber
from wvl.media.video import read_audio, read_clip
from wvl.post import CHANNELS, Post

Progress = Callable[[str, float], None]  # what is being done, and how much of it, from 0 to 1
Read = TypeVar("Read")
REMEMBERED_FILES = 48


def silent(step: str, done: float) -> None:
    """The progress callback that shows nothing."""


class Reader:
    def __init__(self, transcriber: Transcriber) -> None:
        self.transcriber = transcriber
        self._cache: LRUCache[tuple[str, str, bool], Any] = LRUCache(REMEMBERED_FILES)

    def read(self, post: Post, progress: Progress = silent) -> Reading:
        scripts = _given_words(post)
        image, video = (Path(file) if file else None for file in (post.image, post.video))
        digests = {path: _digest(path) for path in (image, video) if path}
        if not scripts and not digests:
            raise InputError("The post is empty. Give it a text, an image or a video.")
        reading = Reading(scripts)

        if image:
            progress("Reading the image", 0)
            words = post.image_text is None
            picture, printed = self._once(
                "image", digests[image], words, lambda: _read_picture(image, words)
            )
            scripts["image_text"] = Script.of_lines(printed) if words else _typed(post.image_text)
            reading = replace(reading, picture=picture)

        if video:
            words = post.video_text is None
            clip = self._once(
                "video",
                digests[video],
                words,
                lambda: read_clip(video, words, lambda done: progress("Reading the video", done)),
            )
            scripts["video_text"] = (
                Script.of_lines(clip.shown) if words else _typed(post.video_text)
            )
            if post.speech is None:
                heard = self._once(
                    "speech", digests[video], True, lambda: self._hear(video, progress)
                )
                scripts["speech"] = Script.of_lines(heard)
            reading = replace(
                reading,
                frames=clip.frames,
                times=clip.times,
                seconds=clip.seconds,
                notes=clip.notes,
                brief=clip.brief if words else "",
            )

        if "text" in scripts and not scripts["text"].words:
            note = "The text has no words once links, mentions and symbols are removed."
            reading = replace(reading, notes=(*reading.notes, note))
        return replace(reading, scripts={c: scripts[c] for c in CHANNELS if c in scripts})

    def _hear(self, video: Path, progress: Progress) -> list[Line]:
        return self.transcriber.lines(
            read_audio(video),
            lambda done: progress("Transcribing speech", done),
        )

    def _once(self, what: str, digest: str, words: bool, read: Callable[[], Read]) -> Read:
        """A reading with words also serves a request for one without."""
        key = (what, digest, words or (what, digest, True) in self._cache)
        if key not in self._cache:
            self._cache[key] = read()
        remembered: Read = self._cache[key]
        return remembered


def _typed(text: str | None) -> Script:
    return Script.typed(text or "")


def _given_words(post: Post) -> dict[str, Script]:
    given = {channel: getattr(post, channel) or "" for channel in CHANNELS}
    for channel, text in given.items():
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"The {channel.replace('_', ' ')} has {len(text):,} characters; "
                f"the limit is {MAX_CHARACTERS:,}."
            )
    return {channel: _typed(text) for channel, text in given.items() if text.strip()}


def _digest(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path.name} is larger than {MAX_MEGABYTES} MB.")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} could not be opened: {error.strerror}.") from error


def _read_picture(path: Path, find_words: bool) -> tuple[Pixels, list[Line]]:
    """The first frame, and the words of every frame."""
    frames = image_frames(path)
    first = next(frames)
    ocr, screen = Ocr(PICTURE_SEARCH_SIDE), Screen()
    for frame in chain([first], frames) if find_words else ():
        screen.see(ocr.lines(np.asarray(frame)), 0)
    return shrink(first, PICTURE_SIDE), [replace(line, seconds=None) for line in screen.lines]
