"""Reading a clip with PyAV. Timestamps are trusted; frame counts and durations are not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame

from wvl.errors import InputError
from wvl.media.container import check_length, frames_of, open_container, packets
from wvl.media.decoders import Report
from wvl.media.image import Pixels
from wvl.media.orientation import Orientation
from wvl.media.processors import CORES
from wvl.media.reading import FRAME_SIDE, Line
from wvl.media.sampling import Sampler, Search
from wvl.media.sound import Samples, read_tracks
from wvl.media.subtitles import Subtitles, read_subtitles
from wvl.progress import silent

OCR_SIDE = 1280
USUAL_RATE = 25  # frames a second, where a file does not say
LARGEST_HELD_FRAME = 1920 * 1080  # pixels
# A clip is cut short if it ends this long before it should, and this many of its longest gaps.
MISSING_SECONDS, MISSING_GAPS = 1.5, 1.5
SHORT_CLIP_SECONDS = 3  # in a clip no longer than this, all is brief, and so nothing counts as such


@dataclass(frozen=True)
class Clip:
    frames: tuple[Pixels, ...]  # none if the file holds only sound
    times: tuple[float, ...]
    seconds: float
    shown: tuple[Line, ...]  # the words on screen, and then those of the subtitle tracks
    brief: str
    cut_short: str
    unreadable: bool  # it shows print that could not be read


def read_clip(path: Path, find_words: bool, report: Report = silent) -> Clip:
    """Evenly spaced frames and the words on screen, in one pass."""
    stated = _stated_seconds(path)
    seconds = longest_gap = 0.0
    with open_container(path) as container:
        stream = _picture_stream(container)
        pixel_aspect = _pixel_aspect(stream)
        sampler: Sampler[Callable[[], Pixels]] = Sampler()
        search: Search[VideoFrame] = Search(lambda frame: as_played(frame, OCR_SIDE, pixel_aspect))
        for now, frame in _frames(container, stream):
            longest_gap = max(longest_gap, now - seconds)
            seconds = now
            check_length(path, seconds)
            if sampler.wants(seconds):
                sampler.keep(seconds, _held(frame, pixel_aspect))
            if find_words:
                search.offer(seconds, frame)
            report(seconds / max(stated, seconds + 1))
        screen, chosen = search.finish(), sampler.chosen(seconds)
    if stream is not None and not chosen:
        raise InputError(f"{path.name} is damaged: none of its frames could be decoded.")
    subtitles = read_subtitles(path, screen.lines) if find_words else Subtitles([])
    cut_short = ""
    if chosen and stated - seconds > max(MISSING_SECONDS, MISSING_GAPS * longest_gap):
        cut_short = f"The video decodes only to {seconds:.1f} s of {stated:.1f} s."
    return Clip(
        frames=tuple(pixels() for _, pixels in chosen),
        times=tuple(time for time, _ in chosen),
        seconds=seconds if cut_short else max(seconds, stated),
        shown=(*screen.lines, *subtitles.lines),
        brief=screen.brief() if seconds > SHORT_CLIP_SECONDS else "",
        cut_short=cut_short,
        unreadable=search.unreadable or subtitles.unreadable,
    )


def first_frame(path: Path, report: Report = silent) -> Pixels | None:
    with open_container(path) as container:
        stream = _picture_stream(container)
        for _, frame in _frames(container, stream):
            return as_played(frame, FRAME_SIDE, _pixel_aspect(stream))
    return None


def read_audio(path: Path) -> Samples:
    """The first sound track, mixed to mono; empty if there is none."""
    tracks = read_tracks(path)
    return tracks[0].mix if tracks else np.zeros(0, np.float32)


def as_played(frame: VideoFrame, side: int, pixel_aspect: float) -> Pixels:
    """The frame in RGB, at most `side` long: stretched, turned and mirrored as a player does."""
    size = frame.width * max(pixel_aspect, 1), frame.height / min(pixel_aspect, 1)
    scale = min(1.0, side / max(size))
    width, height = (max(1, round(length * scale)) for length in size)
    pixels = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
    return _display_orientation(frame).apply(np.asarray(pixels, np.uint8))


def _display_orientation(frame: VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return Orientation(swap_axes=True, reverse_x=c < 0, reverse_y=b < 0)
    return Orientation(reverse_x=a < 0, reverse_y=d < 0)


def _picture_stream(container: InputContainer) -> av.VideoStream | None:
    """Cover art of a sound file does not count."""
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def _pixel_aspect(stream: av.VideoStream | None) -> float:
    """The width of a stored pixel over its height."""
    if stream is None or not stream.sample_aspect_ratio:
        return 1.0
    return float(stream.sample_aspect_ratio)


def _stated_seconds(path: Path) -> float:
    """How long the picture is said to last. A browser's recording says so only in its packets."""
    with open_container(path) as container:
        stream = _picture_stream(container)
        if stream is not None and stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if container.duration:
            return container.duration / av.time_base
        first, seconds = None, 0.0
        for packet in packets(container):
            if packet.pts is not None and packet.time_base:
                time = float(packet.pts * packet.time_base)
                if first is None:
                    first = time
                seconds = time - first
                check_length(path, seconds)
        return seconds


def _frames(
    container: InputContainer, stream: av.VideoStream | None
) -> Iterator[tuple[float, VideoFrame]]:
    """Timed from the first. Where the clock restarts, as in joined files, ours runs on."""
    if stream is None:
        return
    stream.thread_type = "AUTO"
    stream.thread_count = min(4, CORES)  # each thread holds frames of its own
    step = 1 / float(stream.guessed_rate or USUAL_RATE)
    seconds, before = 0.0, None
    for number, frame in enumerate(frames_of(container, stream)):
        time = number * step if frame.time is None else frame.time
        if before is not None:
            gap = time - before if time > before else step
            seconds = round(seconds + gap, 9)
        before = time
        yield seconds, frame


def _held(frame: VideoFrame, pixel_aspect: float) -> Callable[[], Pixels]:
    """Few frames held are used, so they are scaled late; but large ones would fill memory."""
    if frame.width * frame.height <= LARGEST_HELD_FRAME:
        return partial(as_played, frame, FRAME_SIDE, pixel_aspect)
    pixels = as_played(frame, FRAME_SIDE, pixel_aspect)
    return lambda: pixels
