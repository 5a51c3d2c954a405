"""From a post's files to a `Reading`. What a file gave is remembered by its content."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, TypeVar

import diskcache
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from wvl.errors import Cancelled, InputError
from wvl.files import file_digest, fingerprint, folder_digest
from wvl.media.decoders import POLL_SECONDS, Decoders
from wvl.media.limits import MAX_CHARACTERS, MAX_MEGABYTES
from wvl.media.picture import read_picture
from wvl.media.reading import Reading, Script
from wvl.media.video import read_audio, read_clip
from wvl.media.voice import Transcribe, spoken_lines
from wvl.paths import PACKAGE
from wvl.post import CHANNELS, Post
from wvl.progress import Progress, silent

Read = TypeVar("Read")
REMEMBERED_FILES = 48
DISK_BYTES = 10**10
AT_ONCE = max(2, min(8, (os.cpu_count() or 2) // 2))  # files of a table decoded at once
# What is on disk was read by this code, so a change to it starts the cache anew.
CODE = fingerprint(
    [folder_digest(PACKAGE / "media", "*.py"), folder_digest(PACKAGE / "model", "speech.py")]
)


@dataclass(frozen=True)
class _Decoded:
    """All of a reading that needs no model."""

    reading: Reading
    sound: NDArray[np.float32] | None  # if it has yet to be heard
    speech_key: str

    def finished(self) -> Reading:
        scripts = self.reading.scripts
        return replace(self.reading, scripts={c: scripts[c] for c in CHANNELS if c in scripts})


class Reader:
    """Safe to share between threads. With a `folder`, readings are also kept on disk."""

    def __init__(self, speech_model: str, folder: Path | None = None) -> None:
        self.speech_model = speech_model
        self._memory: LRUCache[str, Any] = LRUCache(REMEMBERED_FILES)
        self._lock = Lock()
        self._disk = None if folder is None else diskcache.Cache(folder, size_limit=DISK_BYTES)
        # Apart, so that an image never waits for someone's long clip.
        self._images, self._clips = Decoders(AT_ONCE), Decoders(AT_ONCE + 2)

    def read(self, post: Post, transcribe: Transcribe, progress: Progress = silent) -> Reading:
        decoded = self._decode(post, progress)
        self._hear([decoded], transcribe, progress)
        return decoded.finished()

    def read_all(
        self, posts: Sequence[Post], transcribe: Transcribe, progress: Progress = silent
    ) -> list[Reading | InputError]:
        """Several files are decoded at once, and then all is heard.

        Not both together: a model's threads all wait for the one that a decoder holds up.
        """
        stopped = Event()

        def watch(step: str, done: float) -> None:
            if stopped.is_set():
                raise Cancelled

        def decode(post: Post) -> _Decoded | InputError:
            try:
                return self._decode(post, watch)
            except InputError as refusal:
                return refusal

        with ThreadPoolExecutor(AT_ONCE) as threads:
            jobs = {
                at: threads.submit(decode, p) for at, p in enumerate(posts) if p.image or p.video
            }
            try:
                while wait(jobs.values(), POLL_SECONDS).not_done:
                    progress("Reading", 0)
                found = [
                    jobs[at].result() if at in jobs else decode(p) for at, p in enumerate(posts)
                ]
            finally:
                stopped.set()
                threads.shutdown(cancel_futures=True)
        self._hear([one for one in found if isinstance(one, _Decoded)], transcribe, progress)
        return [one.finished() if isinstance(one, _Decoded) else one for one in found]

    def _hear(self, posts: list[_Decoded], transcribe: Transcribe, progress: Progress) -> None:
        sounds = {post.speech_key: post.sound for post in posts if post.sound is not None}
        report = partial(progress, "Transcribing speech")
        heard = dict(
            zip(sounds, spoken_lines(list(sounds.values()), transcribe, report), strict=True)
        )
        for key, lines in heard.items():
            self._keep(key, lines)
        for post in posts:
            if post.sound is not None:
                post.reading.scripts["speech"] = Script.of_lines(heard[post.speech_key])

    def _decode(self, post: Post, progress: Progress) -> _Decoded:
        scripts = _given_words(post)
        image, video = (Path(file) if file else None for file in (post.image, post.video))
        digests = {path: _digest(path) for path in (image, video) if path}
        if not scripts and not digests:
            raise InputError("The post is empty. Give it a text, an image or a video.")
        reading, sound, speech_key = Reading(scripts), None, ""

        if image:
            words, report = post.image_text is None, partial(progress, "Reading the image")
            picture, printed = self._once(
                f"image {digests[image]}",
                words,
                lambda: self._images.run(read_picture, image, words, report=report),
            )
            scripts["image_text"] = Script.of_lines(printed) if words else _typed(post.image_text)
            reading = replace(reading, picture=picture)

        if video:
            words, report = post.video_text is None, partial(progress, "Reading the video")
            clip = self._once(
                f"video {digests[video]}",
                words,
                lambda: self._clips.run(read_clip, video, words, report=report),
            )
            scripts["video_text"] = (
                Script.of_lines(clip.shown) if words else _typed(post.video_text)
            )
            reading = replace(
                reading,
                frames=clip.frames,
                times=clip.times,
                seconds=clip.seconds,
                cut_short=clip.cut_short,
                brief=clip.brief if words else "",
            )
            speech_key = f"speech {digests[video]} {self.speech_model}"
            if post.speech is None and (heard := self._recall(speech_key)) is not None:
                scripts["speech"] = Script.of_lines(heard)
            elif post.speech is None:
                report = partial(progress, "Reading the sound")
                sound = self._clips.run(read_audio, video, report=report)
        return _Decoded(reading, sound, speech_key)

    def _once(self, key: str, words: bool, read: Callable[[], Read]) -> Read:
        """A reading with words also serves a request for one without."""
        found: Read | None = self._recall(key) or (None if words else self._recall(f"{key} bare"))
        if found is None:
            self._keep(key if words else f"{key} bare", found := read())
        return found

    def _recall(self, key: str) -> Any:
        with self._lock:
            found = self._memory.get(key)
        return (
            self._disk.get(f"{CODE} {key}") if found is None and self._disk is not None else found
        )

    def _keep(self, key: str, read: object) -> None:
        with self._lock:
            self._memory[key] = read
        if self._disk is not None:
            self._disk[f"{CODE} {key}"] = read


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
        return file_digest(path)
    except OSError as error:
        raise InputError(f"{path} could not be opened: {error.strerror}.") from error
