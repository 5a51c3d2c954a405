"""The encoders' output for a post, and its packing into a batch.

A stream's tokens come in this order: one that stands for the stream itself, then for each passage
its summary and its words, then for each picture or frame its whole and its patches.

Axes: B posts, T tokens of one stream, N tokens of one stream in all posts, C classes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from wvl.model.text import Passage, severity
from wvl.post import MODALITIES

NO_WORDS = torch.tensor([-6.0, -6.0, 0.0])  # the verdict on a stream with nothing to read
STREAM, SUMMARY, WORD, WHOLE, PATCH = TOKEN_KINDS = range(5)


@dataclass(frozen=True)
class Stream:
    """One modality of one post. It may be empty, as a silent audio file is."""

    passages: dict[str, Passage] = field(default_factory=dict)  # by channel; none without words
    pictures: Tensor | None = None  # [pictures, 1 + patches, width]
    moments: tuple[float, ...] = (0.0,)  # of the pictures, from 0 at the start to 1 at the end

    @property
    def verdict(self) -> Tensor:
        return worst_verdict([passage.verdict for passage in self.passages.values()])


Features = dict[str, Stream]  # by modality; an absent one has no entry


class Vectors(NamedTuple):
    values: Tensor  # [N, the encoder's width]
    kinds: Tensor  # [N]


@dataclass(frozen=True)
class StreamBatch:
    words: Vectors
    patches: Vectors
    source: Tensor  # [B, T] rows of [a zero row, words, patches]
    kinds: Tensor  # [B, T]
    moments: Tensor  # [B, T]
    mask: Tensor  # [B, T] true for real tokens; all false where the modality is absent
    verdict: Tensor  # [B, C]


def worst_verdict(verdicts: Sequence[Tensor]) -> Tensor:
    if len(verdicts) < 2:
        return verdicts[0] if verdicts else NO_WORDS
    return verdicts[int(severity(torch.stack(list(verdicts))).argmax())]


def only(features: Features, modalities: Iterable[str]) -> Features:
    return {modality: features[modality] for modality in modalities if modality in features}


def collate(posts: Sequence[Features], device: torch.device) -> dict[str, StreamBatch]:
    """A batch for each modality that any of the posts has."""
    return {
        modality: _collate([post.get(modality) for post in posts], device)
        for modality in MODALITIES
        if any(modality in post for post in posts)
    }


def _collate(streams: list[Stream | None], device: torch.device) -> StreamBatch:
    passages = [p for stream in streams if stream for p in stream.passages.values()]
    words = [part for p in passages for part in (p.summary[None], p.vectors)]
    patches = [s.pictures.flatten(0, 1) for s in streams if s and s.pictures is not None]
    next_word, next_patch = 1, 1 + sum(map(len, words))
    rows: list[tuple[list[int], list[int], list[float]]] = []
    for stream in streams:
        source, kinds = ([0], [STREAM]) if stream else ([], [])
        for passage in stream.passages.values() if stream else ():
            size = 1 + len(passage.vectors)
            source += range(next_word, next_word := next_word + size)
            kinds += [SUMMARY] + [WORD] * (size - 1)
        moments = [0.0] * len(source)
        if stream and stream.pictures is not None:
            count, size, _ = stream.pictures.shape
            source += range(next_patch, next_patch := next_patch + count * size)
            kinds += ([WHOLE] + [PATCH] * (size - 1)) * count
            moments += [moment for moment in stream.moments for _ in range(size)]
        rows.append((source, kinds, moments))

    lengths = torch.tensor([len(row[0]) for row in rows])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]

    def padded(column: int, dtype: torch.dtype) -> Tensor:
        values = torch.tensor([value for row in rows for value in row[column]], dtype=dtype)
        return torch.zeros(mask.shape, dtype=dtype).masked_scatter(mask, values).to(device)

    def joined(parts: list[Tensor], wanted: tuple[int, int]) -> Vectors:
        kinds = [kind for row in rows for kind in row[1] if kind in wanted]
        values = torch.cat(parts) if parts else torch.empty(0)
        return Vectors(values.to(device).float(), torch.tensor(kinds, device=device))

    return StreamBatch(
        words=joined(words, (SUMMARY, WORD)),
        patches=joined(patches, (WHOLE, PATCH)),
        source=padded(0, torch.long),
        kinds=padded(1, torch.long),
        moments=padded(2, torch.float),
        mask=mask.to(device),
        verdict=torch.stack([s.verdict if s else NO_WORDS for s in streams]).to(device),
    )
