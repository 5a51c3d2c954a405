"""Decoding the sound of a clip: every track, and what a mix to mono would lose."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.audio.frame import AudioFrame
from numpy.typing import NDArray

from wvl.media.container import check_length, frames_of, open_container
from wvl.media.decoders import Report
from wvl.media.limits import MAX_MINUTES
from wvl.media.reading import SAMPLE_RATE
from wvl.progress import silent

Samples = NDArray[np.float32]  # mono, at SAMPLE_RATE
CHANNEL_GAIN = np.float32(0.5**0.5)  # FFmpeg's own, so a mono recording keeps its level
AUDIBLE_DIFFERENCE = 0.01  # of the mix's energy


@dataclass(frozen=True)
class Track:
    mix: Samples  # left plus right
    difference: Samples | None = None  # left minus right, which holds what cancels in the mix


def read_tracks(path: Path, report: Report = silent) -> list[Track]:
    """Each as far as it decodes. One in a format that FFmpeg does not know is passed over."""
    with open_container(path) as container:
        numbers = [stream.index for stream in container.streams.audio if stream.codec_context]
    tracks: list[Track] = []
    for number in numbers:
        parts, samples = [np.zeros((2, 0), np.float32)], 0
        for part in _stereo(path, number):
            parts.append(part)
            samples += part.shape[1]
            check_length(path, samples / SAMPLE_RATE)
            done = samples / SAMPLE_RATE / (MAX_MINUTES * 60 + 1)
            report((len(tracks) + done) / len(numbers))
        left, right = np.nan_to_num(np.concatenate(parts, axis=1), copy=False)
        mix, difference = (left + right) * CHANNEL_GAIN, (left - right) * CHANNEL_GAIN
        audible = energy(difference) > AUDIBLE_DIFFERENCE * energy(mix)
        tracks.append(Track(mix, difference if audible else None))
    return tracks


def energy(samples: Samples) -> float:
    return float(samples @ samples)


def _stereo(path: Path, stream: int) -> Iterator[NDArray[np.float32]]:
    """A second at a time, as [left and right, sample]."""
    with open_container(path) as container:
        frames = frames_of(container, container.streams[stream])
        # Joined recordings change their rate midway, which one resampler refuses.
        for _, alike in groupby(frames, _format):
            resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE, frame_size=SAMPLE_RATE)
            for frame in chain(alike, [None]):
                for part in resampler.resample(frame):
                    yield part.to_ndarray().astype(np.float32)


def _format(frame: AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate
