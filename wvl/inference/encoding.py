"""From readings to the encoders' output. Recent passages and pictures are not encoded again."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from math import isqrt
from typing import Any, TypeVar

import torch
from cachetools import LRUCache
from torch import Tensor

from wvl.media.reading import Box, Reading, clock, pixels_key
from wvl.model.checkpoint import Weights, load_strictly, trained_weights
from wvl.model.config import Config
from wvl.model.features import Features, Stream
from wvl.model.hardware import Hardware
from wvl.model.pretrained import LOADING
from wvl.model.text import Passage, TextEncoder
from wvl.model.vision import FRAME_GRID, VisionEncoder, pool_patches
from wvl.post import CHANNELS
from wvl.result import Token

Input = TypeVar("Input")
REMEMBERED = 128


class Encoders:
    """Each tower loads when it is first needed."""

    def __init__(self, config: Config, adapter: Weights, hardware: Hardware) -> None:
        self.config, self.adapter, self.hardware = config, adapter, hardware
        self._recent: LRUCache[Hashable, Any] = LRUCache(REMEMBERED)

    @cached_property
    def text(self) -> TextEncoder:
        with LOADING:
            encoder = TextEncoder(self.config, self.hardware.dtype)
            load_strictly(encoder, trained_weights(encoder), self.adapter)
        return encoder.ready(self.hardware)

    @cached_property
    def vision(self) -> VisionEncoder:
        return VisionEncoder(self.config.vision_backbone, self.hardware)

    @cached_property
    def video(self) -> VisionEncoder:
        name = self.config.video_backbone
        return VisionEncoder(name, self.hardware) if name else self.vision

    def encode(self, readings: Sequence[Reading]) -> list[Features]:
        words = {s.cleaned: s.cleaned for r in readings for s in r.scripts.values() if s.words}
        # In bfloat16 a passage's vectors depend slightly on what shares its row. A lone post's
        # passages share none, and only they are remembered, so it always gets the same answer.
        alone = len(readings) == 1

        def encode(new: list[tuple[str, ...]]) -> list[Passage]:
            groups = [[passage] for passage in new] if alone else [new]
            return [passage for group in groups for passage in self.text.encode(group)]

        passages = self._once(words, encode, remember=alone)
        tokens = self._pictures(readings, "image") | self._pictures(readings, "video")

        def stream(reading: Reading, modality: str) -> Stream:
            scripts = {c: s for c, s in reading.scripts.items() if CHANNELS[c] == modality}
            read = {c: passages[s.cleaned] for c, s in scripts.items() if s.words}
            if modality == "image" and reading.picture is not None:
                return Stream(read, tokens[id(reading.picture)][None])
            if modality == "video" and reading.frames:
                frames = torch.stack([tokens[id(frame)] for frame in reading.frames])
                moments = tuple(time / max(reading.seconds, 1e-3) for time in reading.times)
                return Stream(read, pool_patches(frames, FRAME_GRID), moments)
            return Stream(read)

        return [{m: stream(reading, m) for m in reading.modalities} for reading in readings]

    def forget(self) -> None:
        self._recent.clear()

    def _pictures(self, readings: Sequence[Reading], modality: str) -> dict[int, Tensor]:
        """The tokens of each picture or frame, by its `id`."""
        pixels = {id(p): p for reading in readings for p in reading.pictures(modality)}
        keys = {at: (modality, pixels_key(p)) for at, p in pixels.items()}

        def encode(new: list[Any]) -> list[Tensor]:
            tower = self.vision if modality == "image" else self.video
            return [picture.clone() for picture in tower.encode(new)]

        tokens = self._once(
            {keys[at]: p for at, p in pixels.items()}, encode, remember=len(readings) == 1
        )
        return {at: tokens[key] for at, key in keys.items()}

    def _once(
        self,
        inputs: dict[Any, Input],
        encode: Callable[[list[Input]], Sequence[Any]],
        remember: bool,
    ) -> dict[Any, Any]:
        found = {key: self._recent[key] for key in inputs if key in self._recent}
        if new := [key for key in inputs if key not in found]:
            fresh = dict(zip(new, encode([inputs[key] for key in new]), strict=True))
            self._recent.update(fresh if remember else {})
            found |= fresh
        return found


def label_tokens(modality: str, stream: Stream, reading: Reading) -> tuple[Token, ...]:
    """Where each of a stream's tokens came from, in the order of `wvl.model.features`."""
    tokens = [Token("special", f"[{modality}]")]
    for channel, passage in stream.passages.items():
        tokens.append(Token("special", f"[all of {channel}]", channel))
        for index in passage.kept.tolist():
            word = reading.scripts[channel].words[index]
            tokens.append(Token("word", word.text, channel, index, None, word.box, word.seconds))
    for frame, picture in enumerate(() if stream.pictures is None else stream.pictures):
        seconds = reading.times[frame] if modality == "video" else None
        name = "picture" if seconds is None else f"frame at {clock(seconds)}"
        tokens.append(Token("picture", f"whole {name}", frame=frame, seconds=seconds))
        side = isqrt(len(picture) - 1)
        for cell, box in enumerate(grid_boxes(side)):
            label = f"{name}, row {cell // side + 1}, column {cell % side + 1}"
            tokens.append(Token("patch", label, frame=frame, box=box, seconds=seconds))
    return tuple(tokens)


def grid_boxes(side: int) -> list[Box]:
    """The cells of a square grid over a picture, row by row."""
    cells = (divmod(cell, side) for cell in range(side * side))
    return [(x / side, y / side, (x + 1) / side, (y + 1) / side) for y, x in cells]
