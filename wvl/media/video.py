"""Decoding a clip with PyAV. Timestamps are trusted; frame counts and durations are not."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.media.decoders import Report
from wvl.media.image import Pixels
from wvl.media.limits import MAX_MINUTES
from wvl.media.reading import FRAME_SIDE, SAMPLE_RATE, Line
from wvl.media.sampling import Sampler, Search
from wvl.progress import silent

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
    cut_short: str


def read_clip(path: Path, find_words: bool, report: Report = silent) -> Clip:
    """Evenly spaced frames and the words on screen, in one pass."""
    stated = _stated_seconds(path)
    sampler: Sampler[Callable[[], Pixels]] = Sampler()
    search: Search[VideoFrame] = Search(partial(upright, side=OCR_SIDE))
    seconds = longest_gap = 0.0
    with _open(path) as container:
        pictured = _picture_stream(container) is not None
        for now, frame in _frames(container):
            seconds, longest_gap = now, max(longest_gap, now - seconds)
            _check_length(path, seconds)
            if sampler.wants(seconds):
                sampler.keep(seconds, _held(frame))
            if find_words:
                search.offer(seconds, frame)
            report(seconds / max(stated, seconds + 1))
        screen, chosen = search.finish(), sampler.chosen(seconds)
    if pictured and not chosen:
        raise InputError(f"{path.name} is damaged: none of its frames could be decoded.")
    cut_short = pictured and seconds < stated - max(1.5, 1.5 * longest_gap)
    note = f"The video decodes only to {seconds:.1f} s of {stated:.1f} s."
    return Clip(
        frames=tuple(pixels() for _, pixels in chosen),
        times=tuple(time for time, _ in chosen),
        seconds=seconds if cut_short else max(seconds, stated),
        shown=tuple(screen.lines),
        brief=screen.brief() if seconds > 3 else "",
        cut_short=note if cut_short else "",
    )


def first_frame(path: Path, report: Report = silent) -> Pixels | None:
    with _open(path) as container:
        return next((upright(frame, FRAME_SIDE) for _, frame in _frames(container)), None)


def read_audio(path: Path, report: Report = silent) -> NDArray[np.float32]:
    """The sound as mono at SAMPLE_RATE, as far as it decodes; empty if there is none."""
    parts, samples = [np.zeros(0, np.float32)], 0
    with _open(path) as container:
        frames = _decode(container, container.streams.best("audio"))
        # Joined recordings change their rate midway, which one resampler refuses.
        for _, alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
            resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, SAMPLE_RATE)
            for part in (p for frame in chain(alike, [None]) for p in resampler.resample(frame)):
                parts.append(part.to_ndarray()[0].astype(np.float32))
                samples += part.samples
                _check_length(path, samples / SAMPLE_RATE)
                report(samples / SAMPLE_RATE / (MAX_MINUTES * 60 + 1))
    return np.nan_to_num(np.concatenate(parts))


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


def _stated_seconds(path: Path) -> float:
    """How long the picture is said to last. A browser's recording says so only in its packets."""
    with _open(path) as container:
        stream = _picture_stream(container)
        if stream is not None and stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if container.duration:
            return container.duration / av.time_base
        first = last = None
        with suppress(av.InvalidDataError, av.EOFError):
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    last = float(packet.pts * packet.time_base)
                    first = last if first is None else first
                    _check_length(path, last - first)
        return (last or 0) - (first or 0)


def _frames(container: InputContainer) -> Iterator[tuple[float, VideoFrame]]:
    """Timed from the first. Where the clock restarts, as in joined files, ours runs on."""
    stream = _picture_stream(container)
    if stream is None:
        return
    stream.thread_type = "AUTO"
    stream.thread_count = min(4, os.cpu_count() or 1)  # each thread holds frames of its own
    step, seconds, before = 1 / float(stream.guessed_rate or 25), 0.0, None
    for number, frame in enumerate(_decode(container, stream)):
        time = number * step if frame.time is None else frame.time
        if before is not None:
            seconds = round(seconds + (time - before if time > before else step), 9)
        before = time
        yield seconds, frame


def _held(frame: VideoFrame) -> Callable[[], Pixels]:
    """Few frames held are used, so they are scaled late; but large ones would fill memory."""
    if frame.width * frame.height <= 1920 * 1080:
        return partial(upright, frame, FRAME_SIDE)
    pixels = upright(frame, FRAME_SIDE)
    return lambda: pixels


def _decode(container: InputContainer, stream: Any) -> Iterator[Any]:
    """Frames, passing over damaged packets, until the file ends or breaks off."""
    if stream is None:
        return
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):
                yield from packet.decode()


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_MINUTES * 60 + 0.5:  # an encoder pads the sound a little
        raise InputError(f"{path.name} is longer than {MAX_MINUTES} minutes.")
