"""Synthetic media for the study: test-split words printed, shown and spoken."""

import random
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wvl.corpus.drawing import backdrop, with_words
from wvl.errors import WvlError
from wvl.media.reading import SAMPLE_RATE

SIZE = (640, 640)
RATE = 6  # frames a second


def picture(words: str, photos: list[str], seed: str) -> Image.Image:
    """The words over an everyday photo or, half of the time, a plain backdrop."""
    rng = random.Random(seed)
    scene = backdrop(rng, SIZE)
    if photos and rng.random() < 0.5:
        scene = ImageOps.fit(Image.open(rng.choice(photos)).convert("RGB"), SIZE)
    return with_words(scene, words, rng)


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    lettering: Image.Image  # transparent, and as large as a frame


def slides(pictures: Iterable[Image.Image]) -> Iterator[av.VideoFrame]:
    for one in pictures:
        yield av.VideoFrame.from_ndarray(
            np.asarray(ImageOps.fit(one.convert("RGB"), SIZE)), "rgb24"
        )


def footage(
    scene: Image.Image, cues: Sequence[Cue], seconds: float, rate: int, moving: bool
) -> Iterator[av.VideoFrame]:
    """The scene, still or swept by the camera, under each cue's black and white lettering."""
    width, height = cues[0].lettering.size
    wide = ImageOps.fit(scene, (width * 3 // 2, height * 3 // 2)).convert("YCbCr")
    light, *colours = (np.asarray(plane) for plane in wide.split())
    colours = [plane[::2, ::2].copy() for plane in colours]
    inked = [np.asarray(cue.lettering.getchannel("A")) > 127 for cue in cues]
    inks = [np.asarray(cue.lettering.convert("L")) for cue in cues]
    for time in np.arange(round(seconds * rate)) / rate:
        x, y = (
            int((1 + np.sin(time * pace * moving)) * side / 8)
            for pace, side in [(0.9, width), (0.6, height)]
        )
        planes = [light[2 * y : 2 * y + height, 2 * x : 2 * x + width].copy()]
        planes += [plane[y : y + height // 2, x : x + width // 2].copy() for plane in colours]
        for cue, mask, ink in zip(cues, inked, inks, strict=True):
            if cue.start <= time < cue.end:
                np.copyto(planes[0], ink, where=mask)
                for plane in planes[1:]:
                    np.copyto(plane, 128, where=mask[::2, ::2])
        stacked = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, width)
        yield av.VideoFrame.from_ndarray(stacked, "yuv420p")


def write_clip(
    path: Path,
    frames: Iterable[av.VideoFrame],
    rate: int = RATE,
    sound: NDArray[np.float32] | None = None,
) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "26"})
        assert isinstance(stream, av.VideoStream)
        track: Any = None if sound is None else container.add_stream("aac", SAMPLE_RATE)
        for number, frame in enumerate(frames):
            if number == 0:
                stream.width, stream.height = frame.width, frame.height
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound is not None:
            samples = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            samples.sample_rate = SAMPLE_RATE
            container.mux(track.encode(samples) + track.encode())


def music(seconds: float, rng: random.Random) -> NDArray[np.float32]:
    """Plucked chords over a drum, with a root mean square of 1."""
    time, beats = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE, []
    noise = np.random.default_rng(rng.getrandbits(32))
    for _ in range(int(2 * seconds) + 1):
        root = 110 * 2 ** (rng.choice([0, 2, 5, 7, 9, 12]) / 12)
        notes = [(root * step * n, 1 / n) for step in (1, 1.26, 1.5, 2) for n in (1, 2, 3, 4)]
        chord = sum(loud * np.sin(2 * np.pi * pitch * time) for pitch, loud in notes)
        beats.append(
            chord * np.exp(-3 * time) + 2 * noise.normal(size=len(time)) * np.exp(-40 * time)
        )
    tune = np.concatenate(beats)[: round(seconds * SAMPLE_RATE)]
    return np.asarray(tune / tune.std(), np.float32)


def write_speech(path: Path, words: str) -> None:
    """Indonesian, in espeak-ng's synthetic voice."""
    try:
        command = ["espeak-ng", "-v", "id", "-s", "145", "-w", str(path), "--stdin"]
        subprocess.run(command, input=words.encode(), check=True)
    except FileNotFoundError as error:
        raise WvlError("The study's spoken posts need the program espeak-ng.") from error
