"""Tuning the text encoder's LoRA adapter and its verdict on labelled texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wvl.labels import LABELS, allowed
from wvl.model.text import TextEncoder, severity
from wvl.model.windows import Window
from wvl.training.loop import set_loss

OFFSET_GAIN = 10  # an offset must move faster than the adapter, or the adapter learns the source
LABEL_SMOOTHING = 0.02
LIKENS_WEIGHT = 1.5  # of the auxiliary loss, on the posts that have its answer


@dataclass(frozen=True)
class Example:
    windows: list[Window]
    label: str
    source: str = ""
    likens: bool | None = None  # whether the words liken someone to a picture, where that is known


class SourceOffsets(nn.Module):
    """For each source that draws its line elsewhere than our classes, a shift of the logits.

    Inference drops them.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        super().__init__()
        self.sources = sources
        self.offsets = nn.Parameter(torch.zeros(len(sources), len(LABELS)))

    def forward(self, sources: Sequence[str]) -> Tensor:
        chosen = self.offsets.new_tensor([[one == s for s in self.sources] for one in sources])
        return OFFSET_GAIN * chosen @ self.offsets


class AdapterTask(nn.Module):
    """A post is as bad as its worst window.

    An auxiliary head, which inference drops, keeps in the summary whether words liken someone to a
    picture. That is harmless alone, so the label would let it fade, and the fusion needs it.
    """

    def __init__(self, encoder: TextEncoder, offset_sources: Sequence[str] = ()) -> None:
        super().__init__()
        self.encoder = encoder
        self.offsets = SourceOffsets(offset_sources)
        self.likens = nn.Linear(encoder.config.text_width, 1)

    def forward(self, batch: Sequence[Example]) -> Tensor:
        self.encoder.eval()  # dropout would take a third of the time on a CPU; noise stands in
        summaries, logits = self.read([self._worst_window_of_long(example) for example in batch])
        logits = logits + self.offsets([example.source for example in batch])
        truth = logits.new_tensor([allowed(example.label) for example in batch]).bool()
        loss: Tensor = set_loss(logits, truth) - LABEL_SMOOTHING * logits.log_softmax(-1).mean(-1)
        return (loss + LIKENS_WEIGHT * self._likens_loss(summaries, batch)).mean()

    def read(self, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """The summary and the logits of each post's worst window."""
        *_, summaries, logits = self.encoder([w for example in batch for w in example.windows])
        groups = torch.arange(len(logits)).split([len(example.windows) for example in batch])
        worst = [int(group[self._worst(logits[group])]) for group in groups]
        return summaries[worst], logits[worst]

    def _likens_loss(self, summaries: Tensor, batch: Sequence[Example]) -> Tensor:
        logits = self.likens(summaries)[:, 0] * self.encoder.config.head_scale
        truth = logits.new_tensor([bool(example.likens) for example in batch])
        known = logits.new_tensor([example.likens is not None for example in batch])
        return F.binary_cross_entropy_with_logits(logits, truth, known, reduction="none")

    @torch.no_grad()
    def _worst_window_of_long(self, example: Example) -> Example:
        """Only the worst window gets a gradient, so the others need not be kept in memory."""
        if len(example.windows) <= self.encoder.config.max_windows:
            return example
        *_, logits = self.encoder(example.windows)
        return replace(example, windows=[example.windows[self._worst(logits)]])

    def _worst(self, logits: Tensor) -> int:
        return int(severity(logits, self.encoder.config).argmax())
