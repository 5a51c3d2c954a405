"""From a post's files to a `Reading`. What a file gave is remembered by its content."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, TypeVar

import diskcache
from cachetools import LRUCache

from wvl.errors import Cancelled, InputError
from wvl.files import file_digest, fingerprint, folder_digest
from wvl.media.decoders import ALL_CORES, POLL_SECONDS, Decoders
from wvl.media.limits import MAX_CHARACTERS, MAX_MEGABYTES
from wvl.media.picture import read_picture
from wvl.media.processors import Processors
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


class _Batch(list[Post]):
    """Posts whose files are being decoded on threads, until it is closed."""

    def __init__(
        self,
        posts: Sequence[Post],
        decode: Callable[[Post, Progress, Processors], _Decoded],
        processors: Processors,
        threads: ThreadPoolExecutor,
    ) -> None:
        super().__init__(posts)
        # A text alone is not worth a thread.
        with_files = [at for at, post in enumerate(posts) if post.image or post.video]
        self._decode, self._share = decode, processors.shared_by(len(with_files))
        self._closed = Event()
        self._jobs = {at: threads.submit(self._decoded, posts[at]) for at in with_files}

    def results(self, progress: Progress) -> list[_Decoded | InputError]:
        while wait(self._jobs.values(), POLL_SECONDS).not_done:
            progress("Reading", 0)
        return [
            self._jobs[at].result() if at in self._jobs else self._decoded(post)
            for at, post in enumerate(self)
        ]

    def close(self) -> None:
        self._closed.set()
        for job in self._jobs.values():
            job.cancel()

    def _decoded(self, post: Post) -> _Decoded | InputError:
        try:
            return self._decode(post, self._stop_if_closed, self._share)
        except InputError as refusal:
            return refusal

    def _stop_if_closed(self, step: str, done: float) -> None:
        if self._closed.is_set():
            raise Cancelled


class Reader:
    """Safe to share between threads. With a `folder`, readings are also kept on disk."""

    def __init__(
        self, speech_model: str, folder: Path | None = None, processors: Processors = ALL_CORES
    ) -> None:
        self.speech_model, self.processors = speech_model, processors
        self._memory: LRUCache[str, Any] = LRUCache(REMEMBERED_FILES)
        self._lock = Lock()
        self._disk = None if folder is None else diskcache.Cache(folder, size_limit=DISK_BYTES)
        # Apart, so that an image never waits for someone's long clip, nor a post for a table.
        self._images = Decoders(processors.decoders + 1)
        self._clips = Decoders(processors.decoders + 2)

    def read(self, post: Post, transcribe: Transcribe, progress: Progress = silent) -> Reading:
        decoded = self._decode(post, progress, self.processors)
        self._hear([decoded], transcribe, progress)
        return decoded.finished()

    def read_all(
        self, posts: Sequence[Post], transcribe: Transcribe, progress: Progress = silent
    ) -> list[Reading | InputError]:
        """Several files are decoded at once, and then all is heard."""
        if not isinstance(posts, _Batch):
            with closing(self.prefetch([posts], ahead=0)) as batches:
                return self.read_all(next(batches), transcribe, progress)
        found = posts.results(progress)
        self._hear([one for one in found if isinstance(one, _Decoded)], transcribe, progress)
        return [one.finished() if isinstance(one, _Decoded) else one for one in found]

    def prefetch(
        self, batches: Iterable[Sequence[Post]], ahead: int
    ) -> Generator[list[Post], None, None]:
        """The batches, for `read_all`. While one is in use, `ahead` more are being decoded."""
        started: deque[_Batch] = deque()
        with ThreadPoolExecutor(self.processors.decoders) as threads:
            try:
                for posts in batches:
                    started.append(_Batch(posts, self._decode, self.processors, threads))
                    if len(started) > ahead:
                        yield started[0]
                        started.popleft().close()
                while started:
                    yield started[0]
                    started.popleft().close()
            finally:
                for batch in started:
                    batch.close()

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

    def _decode(self, post: Post, progress: Progress, processors: Processors) -> _Decoded:
        scripts = _given_words(post)
        image = _File.checked(Path(post.image)) if post.image else None
        video = _File.checked(Path(post.video)) if post.video else None
        if not (scripts or image or video):
            raise InputError("The post is empty. Give it a text, an image or a video.")
        reading = Reading(scripts)
        if image:
            reading = self._with_image(reading, image, post.image_text, progress, processors)
        if video:
            reading = self._with_video(reading, video, post.video_text, progress, processors)
        if not video or post.speech is not None:
            return _Decoded(reading)

        speech_key = f"speech {video.digest} {self.speech_model}"
        heard = self._recall(speech_key)
        if heard is not None:
            reading.scripts["speech"] = Script.of_lines(heard)
            return _Decoded(reading)
        report = partial(progress, "Reading the sound")
        tracks = self._clips.run(read_tracks, video.path, report=report, processors=processors)
        return _Decoded(reading, tracks, speech_key)

    def _with_image(
        self,
        reading: Reading,
        file: _File,
        words: str | None,
        progress: Progress,
        processors: Processors,
    ) -> Reading:
        """`words`, if given, take the place of those that would be read."""
        report = partial(progress, "Reading the image")
        read = partial(
            self._images.run,
            read_picture,
            file.path,
            words is None,
            report=report,
            processors=processors,
        )
        picture = self._once(f"image {file.digest}", words is None, read)
        if words is None:
            reading.scripts["image_text"] = Script.of_lines(picture.printed)
            if picture.unreadable:
                reading = replace(reading, unreadable=(*reading.unreadable, "image"))
        else:
            reading.scripts["image_text"] = Script.typed(words)
        return replace(reading, picture=picture.pixels)

    def _with_video(
        self,
        reading: Reading,
        file: _File,
        words: str | None,
        progress: Progress,
        processors: Processors,
    ) -> Reading:
        report = partial(progress, "Reading the video")
        read = partial(
            self._clips.run,
            read_clip,
            file.path,
            words is None,
            report=report,
            processors=processors,
        )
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
