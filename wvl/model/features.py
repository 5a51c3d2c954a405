"""The encoders' output for a post, and its packing into a batch.

A stream's tokens come in this order: one that stands for the stream itself, then for each passage
its summary and its words, then for each picture or frame its whole and its patches.

Axes: B posts, T tokens of one part, N tokens of one part in all posts, C classes.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from wvl.model.config import Config
from wvl.model.text import Passage, severity
from wvl.post import CHANNELS
from wvl.result import PARTS

STREAM, SUMMARY, WORD, WHOLE, PATCH = TOKEN_KINDS = range(5)


@dataclass(frozen=True)
class Stream:
    """One modality of one post. It may be empty, as a silent audio file is."""

    passages: dict[str, Passage] = field(default_factory=dict)  # by channel; none without words
    pictures: Tensor | None = None  # [pictures, 1 + patches, width]
    moments: tuple[float, ...] = (0.0,)  # of the pictures, from 0 at the start to 1 at the end

    @property
    def size(self) -> int:
        """How many tokens it has."""
        words = sum(1 + passage.vectors.shape[0] for passage in self.passages.values())
        return 1 + words + (0 if self.pictures is None else self.pictures.shape[:2].numel())

    def cpu(self) -> "Stream":
        passages = {channel: passage.cpu() for channel, passage in self.passages.items()}
        return Stream(
            passages, None if self.pictures is None else self.pictures.cpu(), self.moments
        )


NOTHING = Stream()
Features = dict[str, Stream]  # by modality; an absent one has no entry


@dataclass(frozen=True)
class PartBatch:
    """One part of every post, without padding."""

    vectors: Tensor  # [N, the encoder's width]
    kinds: Tensor  # [N]
    moments: Tensor  # [N]
    rows: Tensor  # [B, T] each token's row above, counted from 1; 0 is padding

    def pad(self, values: Tensor) -> Tensor:
        """[N, ...] to [B, T, ...], with zeros for padding."""
        table = torch.cat([values.new_zeros(1, *values.shape[1:]), values])
        return table.index_select(0, self.rows.flatten()).view(*self.rows.shape, *values.shape[1:])


def parts_of(features: Features) -> list[str]:
    """The parts that a post has. An empty stream counts as the part that is named like it."""
    present: set[str] = set()
    for modality, stream in features.items():
        present.update(stream.passages)
        if stream.pictures is not None or not stream.passages:
            present.add(modality)
    return [part for part in PARTS if part in present]


def has_pixels(features: Features) -> bool:
    return any(stream.pictures is not None for stream in features.values())


def only(features: Features, modalities: Iterable[str]) -> Features:
    return {modality: features[modality] for modality in modalities if modality in features}


def only_parts(features: Features, parts: Collection[str]) -> Features:
    """The post with just these parts. A modality that is left with none is absent."""
    remaining = {PARTS[part] for part in parts_of(features) if part in parts}
    return {
        modality: replace(
            stream,
            passages={c: passage for c, passage in stream.passages.items() if c in parts},
            pictures=stream.pictures if modality in parts else None,
        )
        for modality, stream in features.items()
        if modality in remaining
    }


def worst_verdict(streams: Iterable[Stream], config: Config) -> Tensor:
    """The text encoder's verdict [C] on the worst passage of these streams."""
    verdicts = [passage.verdict for stream in streams for passage in stream.passages.values()]
    if not verdicts:
        return torch.tensor(config.no_words_logits)
    if len(verdicts) == 1:
        return verdicts[0]
    return verdicts[int(severity(torch.stack(verdicts), config).argmax())]


def like_batches(posts: Sequence[Features], tokens: int) -> list[list[int]]:
    """Indices of the posts that have a stream, in batches of like shape and about `tokens`."""
    shapes = {
        index: (parts_of(post), sum(stream.size for stream in post.values()))
        for index, post in enumerate(posts)
        if post
    }
    batches: list[list[int]] = []
    longest = 0
    for index in sorted(shapes, key=shapes.__getitem__):
        _, size = shapes[index]
        longest = max(longest, size)
        if not batches or (len(batches[-1]) + 1) * longest > tokens:
            batches.append([])
            longest = size
        batches[-1].append(index)
    return batches


def collate(posts: Sequence[Features], device: torch.device) -> dict[str, PartBatch]:
    """A batch for each part that any of the posts has tokens for."""
    batches = {}
    present = {modality for post in posts for modality in post}
    for part, modality in PARTS.items():
        if modality not in present:
            continue
        vectors: list[Tensor] = []
        kinds: list[int] = []
        moments: list[float] = []
        lengths = []
        for post in posts:
            stream, before = post.get(modality, NOTHING), len(kinds)
            if part in stream.passages:
                passage = stream.passages[part]
                vectors += [passage.summary.unsqueeze(0), passage.vectors]
                kinds += [SUMMARY] + [WORD] * passage.vectors.shape[0]
                moments += [0.0] * (len(kinds) - before)
            elif part not in CHANNELS and stream.pictures is not None:
                count, size, _ = stream.pictures.shape
                vectors.append(stream.pictures.flatten(0, 1))
                kinds += ([WHOLE] + [PATCH] * (size - 1)) * count
                moments += [moment for moment in stream.moments for _ in range(size)]
            lengths.append(len(kinds) - before)
        if vectors:
            real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
            rows = real.flatten().cumsum(0).view_as(real) * real
            batches[part] = PartBatch(
                torch.cat(vectors).to(device).float(),
                torch.tensor(kinds, device=device),
                torch.tensor(moments, device=device),
                rows.to(device),
            )
    return batches
