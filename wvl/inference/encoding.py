"""From readings to the encoders' output. Recent passages and pictures are not encoded again."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from math import isqrt
from typing import Any, TypeVar

import torch
from cachetools import LRUCache
from torch import Tensor

from wvl.inference.shared import shared
from wvl.media.reading import Box, Reading, clock, pixels_key
from wvl.model.checkpoint import Weights, load_strictly
from wvl.model.config import Config
from wvl.model.features import Features, Stream
from wvl.model.hardware import Hardware
from wvl.model.pretrained import LOADING
from wvl.model.text import Passage, TextEncoder
from wvl.model.vision import VisionEncoder, pool_patches
from wvl.post import CHANNELS
from wvl.result import Token

Input = TypeVar("Input")
Cache = LRUCache[Hashable, Any]
REMEMBERED = 128  # passages and pictures of lone posts
# Of tables, whose probes score the same pictures and passages again: about 150 MB and 100 MB.
REMEMBERED_PICTURES, REMEMBERED_WORDS = 2000, 60_000


class Encoders:
    """Each tower loads when it is first needed.

    In bfloat16 an encoder's output depends slightly on what shares its batch. A lone post shares
    none, and takes nothing that a table left behind, so it always gets the same answer.
    """

    def __init__(self, config: Config, adapter: Weights, hardware: Hardware) -> None:
        self.config, self.adapter, self.hardware = config, adapter, hardware
        self._recent: Cache = LRUCache(REMEMBERED)
        self._table_pictures: Cache = LRUCache(REMEMBERED_PICTURES)
        self._table_passages: Cache = LRUCache(REMEMBERED_WORDS, lambda p: 2 + len(p.kept))

    @cached_property
    def text(self) -> TextEncoder:
        with LOADING:
            encoder = TextEncoder(self.config, self.hardware.dtype)
            load_strictly(encoder, encoder.adapter(), self.adapter)
        return encoder.ready(self.hardware)

    @cached_property
    def vision(self) -> VisionEncoder:
        return self._tower(self.config.vision_backbone)

    @cached_property
    def video(self) -> VisionEncoder:
        return self._tower(self.config.video_backbone or self.config.vision_backbone)

    def encode(self, readings: Sequence[Reading]) -> list[Features]:
        passages = self._passages(readings)
        tokens = self._pictures(readings, "image") | self._pictures(readings, "video")

        def stream(reading: Reading, modality: str) -> Stream:
            scripts = {c: s for c, s in reading.scripts.items() if CHANNELS[c] == modality}
            read = {c: passages[s.cleaned] for c, s in scripts.items() if s.words}
            if modality == "image" and reading.picture is not None:
                return Stream(read, tokens[id(reading.picture)][None])
            if modality == "video" and reading.frames:
                frames = torch.stack([tokens[id(frame)] for frame in reading.frames])
                moments = tuple(time / max(reading.seconds, 1e-3) for time in reading.times)
                return Stream(read, frames, moments)
            return Stream(read)

        return [{m: stream(reading, m) for m in reading.modalities} for reading in readings]

    def forget(self) -> None:
        self._recent.clear()
        self._table_pictures.clear()
        self._table_passages.clear()

    def _tower(self, name: str) -> VisionEncoder:
        backbone = self.config.pinned(name)
        return shared(
            VisionEncoder, backbone, self.hardware, lambda: VisionEncoder(backbone, self.hardware)
        )

    def _passages(self, readings: Sequence[Reading]) -> dict[tuple[str, ...], Passage]:
        words = {s.cleaned: s.cleaned for r in readings for s in r.scripts.values() if s.words}
        if len(readings) == 1:
            return self._once(words, self._encode_apart, self._recent)
        # Only beside another part can a passage stay the same while its post changes.
        has_parts = any(len(r.scripts) > 1 or r.picture is not None or r.frames for r in readings)
        cache = self._table_passages if has_parts else None
        return self._once(words, self._encode_together, cache)

    def _encode_together(self, passages: list[tuple[str, ...]]) -> list[Passage]:
        return self.text.encode(passages)

    def _encode_apart(self, passages: list[tuple[str, ...]]) -> list[Passage]:
        return [self.text.encode([words])[0] for words in passages]

    def _pictures(self, readings: Sequence[Reading], modality: str) -> dict[int, Tensor]:
        """The tokens of each picture or frame, by its `id`."""
        pixels = {id(p): p for reading in readings for p in reading.pictures(modality)}
        keys = {at: (modality, pixels_key(p)) for at, p in pixels.items()}

        def encode(new: list[Any]) -> list[Tensor]:
            if modality == "image":
                tokens = self.vision.encode(new, self.config.image_grid)
            else:
                fine = self.video.encode(new, self.config.image_grid)
                tokens = pool_patches(fine, self.config.frame_grid)
            return [picture.clone() for picture in tokens]

        cache = self._recent if len(readings) == 1 else self._table_pictures
        tokens = self._once({keys[at]: p for at, p in pixels.items()}, encode, cache)
        return {at: tokens[key] for at, key in keys.items()}

    def _once(
        self,
        inputs: dict[Any, Input],
        encode: Callable[[list[Input]], Sequence[Any]],
        cache: Cache | None,
    ) -> dict[Any, Any]:
        """Encode those inputs that are neither recent nor in `cache`, and keep them there."""
        found: dict[Any, Any] = {}
        for known in filter(None, (cache, self._recent)):
            found |= {key: known[key] for key in inputs if key in known}
        new = [key for key in inputs if key not in found]
        if not new:
            return found
        fresh = dict(zip(new, encode([inputs[key] for key in new]), strict=True))
        if cache is not None:
            cache.update(fresh)
        return found | fresh


def label_tokens(part: str, stream: Stream, reading: Reading) -> list[Token]:
    """Where each of a part's tokens came from, in the order of `wvl.model.features`."""
    if part in stream.passages:
        tokens = [Token("special", f"[all of {part}]", part)]
        for index in stream.passages[part].kept.tolist():
            word = reading.scripts[part].words[index]
            tokens.append(Token("word", word.text, part, index, None, word.box, word.seconds))
        return tokens
    if stream.pictures is None:
        return []
    tokens = []
    for frame, picture in enumerate(stream.pictures):
        seconds = reading.times[frame] if part == "video" else None
        name = "picture" if seconds is None else f"frame at {clock(seconds)}"
        tokens.append(Token("picture", f"whole {name}", frame=frame, seconds=seconds))
        side = isqrt(len(picture) - 1)
        for cell, box in enumerate(grid_boxes(side)):
            label = f"{name}, row {cell // side + 1}, column {cell % side + 1}"
            tokens.append(Token("patch", label, frame=frame, box=box, seconds=seconds))
    return tokens


def grid_boxes(side: int) -> list[Box]:
    """The cells of a square grid over a picture, row by row."""
    cells = (divmod(cell, side) for cell in range(side * side))
    return [(x / side, y / side, (x + 1) / side, (y + 1) / side) for y, x in cells]


def centred_in(box: Box, region: Box) -> bool:
    left, top, right, bottom = region
    return left <= (box[0] + box[2]) / 2 < right and top <= (box[1] + box[3]) / 2 < bottom
