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
from cachetools import LRUCache

from wvl.errors import Cancelled, InputError
from wvl.files import file_digest, fingerprint, folder_digest
from wvl.media.decoders import POLL_SECONDS, Decoders
from wvl.media.limits import MAX_CHARACTERS, MAX_MEGABYTES
from wvl.media.picture import read_picture
from wvl.media.reading import Reading, Script
from wvl.media.sound import Track, read_tracks
from wvl.media.video import read_clip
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
class _File:
    path: Path
    digest: str

    @classmethod
    def checked(cls, path: Path) -> "_File":
        try:
            if not path.is_file():
                raise InputError(f"There is no file at {path}.")
            if path.stat().st_size > MAX_MEGABYTES * 10**6:
                raise InputError(f"{path.name} is larger than {MAX_MEGABYTES} MB.")
            return cls(path, file_digest(path))
        except OSError as error:
            raise InputError(f"{path} could not be opened: {error.strerror}.") from error


@dataclass(frozen=True)
class _Decoded:
    """All of a reading that needs no model."""

    reading: Reading
    tracks: list[Track] | None = None  # if they have yet to be heard
    speech_key: str = ""  # under which to remember what is heard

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
                at: threads.submit(decode, post)
                for at, post in enumerate(posts)
                if post.image or post.video  # a text alone is not worth a thread
            }
            try:
                while wait(jobs.values(), POLL_SECONDS).not_done:
                    progress("Reading", 0)
                found = [
                    jobs[at].result() if at in jobs else decode(post)
                    for at, post in enumerate(posts)
                ]
            finally:
                stopped.set()
                threads.shutdown(cancel_futures=True)
        self._hear([one for one in found if isinstance(one, _Decoded)], transcribe, progress)
        return [one.finished() if isinstance(one, _Decoded) else one for one in found]

    def _hear(self, posts: list[_Decoded], transcribe: Transcribe, progress: Progress) -> None:
        unheard = {post.speech_key: post.tracks for post in posts if post.tracks is not None}
        report = partial(progress, "Transcribing speech")
        spoken = spoken_lines(list(unheard.values()), transcribe, report)
        heard = dict(zip(unheard, spoken, strict=True))
        for key, lines in heard.items():
            self._keep(key, lines)
        for post in posts:
            if post.tracks is not None:
                post.reading.scripts["speech"] = Script.of_lines(heard[post.speech_key])

    def _decode(self, post: Post, progress: Progress) -> _Decoded:
        scripts = _given_words(post)
        image = _File.checked(Path(post.image)) if post.image else None
        video = _File.checked(Path(post.video)) if post.video else None
        if not (scripts or image or video):
            raise InputError("The post is empty. Give it a text, an image or a video.")
        reading = Reading(scripts)
        if image:
            reading = self._with_image(reading, image, post.image_text, progress)
        if video:
            reading = self._with_video(reading, video, post.video_text, progress)
        if not video or post.speech is not None:
            return _Decoded(reading)

        speech_key = f"speech {video.digest} {self.speech_model}"
        heard = self._recall(speech_key)
        if heard is not None:
            reading.scripts["speech"] = Script.of_lines(heard)
            return _Decoded(reading)
        report = partial(progress, "Reading the sound")
        tracks = self._clips.run(read_tracks, video.path, report=report)
        return _Decoded(reading, tracks, speech_key)

    def _with_image(
        self, reading: Reading, file: _File, words: str | None, progress: Progress
    ) -> Reading:
        """`words`, if given, take the place of those that would be read."""
        report = partial(progress, "Reading the image")
        read = partial(self._images.run, read_picture, file.path, words is None, report=report)
        picture = self._once(f"image {file.digest}", words is None, read)
        if words is None:
            reading.scripts["image_text"] = Script.of_lines(picture.printed)
            if picture.unreadable:
                reading = replace(reading, unreadable=(*reading.unreadable, "image"))
        else:
            reading.scripts["image_text"] = Script.typed(words)
        return replace(reading, picture=picture.pixels)

    def _with_video(
        self, reading: Reading, file: _File, words: str | None, progress: Progress
    ) -> Reading:
        report = partial(progress, "Reading the video")
        read = partial(self._clips.run, read_clip, file.path, words is None, report=report)
        clip = self._once(f"video {file.digest}", words is None, read)
        if words is None:
            reading.scripts["video_text"] = Script.of_lines(clip.shown)
            reading = replace(reading, brief=clip.brief)
            if clip.unreadable:
                reading = replace(reading, unreadable=(*reading.unreadable, "video"))
        else:
            reading.scripts["video_text"] = Script.typed(words)
        return replace(
            reading,
            frames=clip.frames,
            times=clip.times,
            seconds=clip.seconds,
            cut_short=clip.cut_short,
        )

    def _once(self, key: str, with_words: bool, read: Callable[[], Read]) -> Read:
        """A reading with words also serves a request for one without."""
        found: Read | None = self._recall(key)
        if found is None and not with_words:
            key = f"{key} without words"
            found = self._recall(key)
        if found is None:
            found = read()
            self._keep(key, found)
        return found

    def _recall(self, key: str) -> Any:
        with self._lock:
            found = self._memory.get(key)
        if found is None and self._disk is not None:
            found = self._disk.get(f"{CODE} {key}")
        return found

    def _keep(self, key: str, read: object) -> None:
        with self._lock:
            self._memory[key] = read
        if self._disk is not None:
            self._disk[f"{CODE} {key}"] = read


def _given_words(post: Post) -> dict[str, Script]:
    given = {channel: getattr(post, channel) or "" for channel in CHANNELS}
    for channel, text in given.items():
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"The {channel.replace('_', ' ')} has {len(text):,} characters; "
                f"the limit is {MAX_CHARACTERS:,}."
            )
    return {channel: Script.typed(text) for channel, text in given.items() if text.strip()}
