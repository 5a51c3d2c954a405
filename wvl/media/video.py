"""Decoding a clip with PyAV. Timestamps are trusted; frame counts and durations are not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.media.image import Pixels
from wvl.media.limits import MAX_MINUTES
from wvl.media.ocr import FRAME_SEARCH_SIDE, Ocr, Screen, changed_words
from wvl.media.reading import FRAME_SIDE, Line

FRAMES = 8
SAMPLE_RATE = 16_000
LOOK_SECONDS = 0.9  # under one second, so that no cue of that length falls between two looks
GLANCES = 4  # frames held from one look to the next, read only if subtitles changed
OCR_SIDE = 1280
# Containers that hold their own media. A playlist would make the decoder open other files.
_CONTAINERS = "mov,matroska,avi,flv,asf,mpeg,mpegts,ogg,gif,mp3,wav,flac,aac,amr"


@dataclass(frozen=True)
class Clip:
    frames: tuple[Pixels, ...]  # none if the file holds only sound
    times: tuple[float, ...]
    seconds: float
    shown: tuple[Line, ...]
    brief: str
    notes: tuple[str, ...]


def read_clip(path: Path, find_words: bool, progress: Callable[[float], None]) -> Clip:
    """Evenly spaced frames and the words on screen, in one pass."""
    with _open(path) as container:
        stated = _stated_seconds(container)
        sampler, search = _Sampler(), _Search()
        seconds = 0.0
        for seconds, frame in _frames(container):
            _check_length(path, seconds)
            sampler.offer(seconds, frame)
            if find_words:
                search.offer(seconds, frame)
            progress(min(seconds / stated, 1) if stated else 0)
        search.look()
        chosen = sampler.chosen(seconds)
        notes = []
        if _picture_stream(container) is not None:
            if not chosen:
                raise InputError(f"{path.name} is damaged: none of its frames could be decoded.")
            if seconds < stated - max(1.5, stated / 20):
                notes.append(f"The video decodes only to {seconds:.1f} s of {stated:.1f} s.")
    return Clip(
        frames=tuple(upright(frame, FRAME_SIDE) for _, frame in chosen),
        times=tuple(time for time, _ in chosen),
        seconds=max(seconds, 0 if notes else stated),
        shown=tuple(search.screen.lines),
        brief=search.screen.brief() if seconds > 3 else "",
        notes=tuple(notes),
    )


def check_clip(path: Path) -> None:
    """Refuse a file that is no clip, without decoding it."""
    with _open(path):
        pass


def read_audio(path: Path) -> NDArray[np.float32]:
    """The sound as mono at SAMPLE_RATE, as far as it decodes; empty if there is none."""
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    parts, samples = [np.zeros(0, np.float32)], 0
    with _open(path) as container:
        for frame in _decode(container, container.streams.best("audio")):
            for part in resampler.resample(frame):
                parts.append(part.to_ndarray()[0].astype(np.float32))
                samples += part.samples
            _check_length(path, samples / SAMPLE_RATE)
    return np.concatenate(parts)


def upright(frame: VideoFrame, side: int) -> Pixels:
    """The frame in RGB, at most `side` long, turned and mirrored as a player shows it."""
    scale = min(1.0, side / max(frame.width, frame.height))
    width, height = (max(1, round(length * scale)) for length in (frame.width, frame.height))
    pixels = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels, np.uint8)


class _Sampler:
    """Keeps a thinning selection of frames, since the length is known only at the end."""

    def __init__(self) -> None:
        self.kept: list[tuple[float, VideoFrame]] = []
        self.gap = 0.0

    def offer(self, seconds: float, frame: VideoFrame) -> None:
        if not self.kept or seconds - self.kept[-1][0] >= self.gap:
            self.kept.append((seconds, frame))
        if len(self.kept) > 6 * FRAMES:
            self.kept = self.kept[::2]
            self.gap = 0.99 * self.kept[-1][0] / (len(self.kept) - 1)

    def chosen(self, seconds: float) -> list[tuple[float, VideoFrame]]:
        times = np.array([time for time, _ in self.kept])
        wanted = [(place + 0.5) * seconds / FRAMES for place in range(FRAMES) if self.kept]
        return [self.kept[i] for i in sorted({int(abs(times - at).argmin()) for at in wanted})]


class _Search:
    def __init__(self) -> None:
        self.screen, self.ocr = Screen(), Ocr(FRAME_SEARCH_SIDE)
        self.waiting: list[tuple[float, VideoFrame]] = []
        self.lines: list[Line] = []
        self.glance = -1

    def offer(self, seconds: float, frame: VideoFrame) -> None:
        glance = int(seconds * GLANCES / LOOK_SECONDS)
        if glance > self.glance:
            self.waiting.append((seconds, frame))
            if glance // GLANCES > self.glance // GLANCES:
                self.look()
            self.glance = glance

    def look(self) -> None:
        if not self.waiting:
            return
        *between, (seconds, frame) = self.waiting
        lines = self.ocr.lines(upright(frame, OCR_SIDE))
        for earlier, skipped in between if changed_words(self.lines, lines) else ():
            self.screen.see(self.ocr.lines(upright(skipped, OCR_SIDE)), earlier)
        self.screen.see(lines, seconds)
        self.waiting, self.lines = [], lines


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    unreadable = InputError(
        f"{path.name} could not be read as a video. It is damaged, or is not a video or sound "
        "file such as MP4, MOV, WebM, MKV or MP3."
    )
    try:
        # Given as an open file, its name can never be taken for an address.
        with (
            path.open("rb") as file,
            av.open(
                file,
                "r",
                container_options={"format_whitelist": _CONTAINERS},
                metadata_errors="ignore",
            ) as container,
        ):
            if not (container.streams.video or container.streams.audio):
                raise unreadable
            _check_length(path, (container.duration or 0) / av.time_base)
            yield container
    except (av.FFmpegError, OSError) as error:
        raise unreadable from error


def _picture_stream(container: InputContainer) -> av.VideoStream | None:
    """Cover art of a sound file does not count."""
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def _stated_seconds(container: InputContainer) -> float:
    stream = _picture_stream(container)
    if stream is not None and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def _frames(container: InputContainer) -> Iterator[tuple[float, VideoFrame]]:
    stream = _picture_stream(container)
    if stream is None:
        return
    stream.thread_type = "AUTO"
    start = None
    for number, frame in enumerate(_decode(container, stream)):
        time = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
        start = time if start is None else start
        yield time - start, frame


def _decode(container: InputContainer, stream: Any) -> Iterator[Any]:
    """Frames, passing over damaged packets, until the file ends or breaks off."""
    if stream is None:
        return
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):
                yield from packet.decode()


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_MINUTES * 60:
        raise InputError(f"{path.name} is longer than {MAX_MINUTES} minutes.")
