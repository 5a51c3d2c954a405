"""Synthetic media for the study: test-split words printed, shown and spoken."""

import random
import subprocess
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from wvl.data.drawing import backdrop, with_words
from wvl.errors import WvlError

SIZE = (640, 640)
RATE = 6  # frames a second


def picture(words: str, photos: list[str], seed: str) -> Image.Image:
    """The words over an everyday photo or, half of the time, a plain backdrop."""
    rng = random.Random(seed)
    scene = backdrop(rng, SIZE)
    if photos and rng.random() < 0.5:
        scene = ImageOps.fit(Image.open(rng.choice(photos)).convert("RGB"), SIZE)
    return with_words(scene, words, rng)


def write_clip(path: Path, frames: Iterable[Image.Image]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "26"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = SIZE
        for frame in frames:
            pixels = np.asarray(ImageOps.fit(frame.convert("RGB"), SIZE))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def write_speech(path: Path, words: str) -> None:
    """Indonesian, in espeak-ng's synthetic voice."""
    try:
        command = ["espeak-ng", "-v", "id", "-s", "145", "-w", str(path), "--stdin"]
        subprocess.run(command, input=words.encode(), check=True)
    except FileNotFoundError as error:
        raise WvlError("The study's spoken posts need the program espeak-ng.") from error
