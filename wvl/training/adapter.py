"""Tuning the text encoder's LoRA adapter and its verdict on labelled texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from wvl.labels import LABELS, allowed
from wvl.model.text import TextEncoder, severity
from wvl.model.windows import Window
from wvl.training.loop import set_loss

OFFSET_GAIN = 10  # an offset must move faster than the adapter, or the adapter learns the source
LABEL_SMOOTHING = 0.02


@dataclass(frozen=True)
class Example:
    windows: list[Window]
    label: str
    source: str = ""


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
    """A post is as bad as its worst window."""

    def __init__(self, encoder: TextEncoder, offset_sources: Sequence[str] = ()) -> None:
        super().__init__()
        self.encoder = encoder
        self.offsets = SourceOffsets(offset_sources)

    def forward(self, batch: Sequence[Example]) -> Tensor:
        self.encoder.eval()  # dropout would take a third of the time on a CPU; noise stands in
        logits = self.logits([self._worst_window_of_long(example) for example in batch])
        logits = logits + self.offsets([example.source for example in batch])
        truth = logits.new_tensor([allowed(example.label) for example in batch]).bool()
        loss: Tensor = set_loss(logits, truth) - LABEL_SMOOTHING * logits.log_softmax(-1).mean(-1)
        return loss.mean()

    def logits(self, batch: Sequence[Example]) -> Tensor:
        *_, logits = self.encoder([window for example in batch for window in example.windows])
        groups = logits.split([len(example.windows) for example in batch])
        return torch.stack([group[self._worst(group)] for group in groups])

    @torch.no_grad()
    def _worst_window_of_long(self, example: Example) -> Example:
        """Only the worst window gets a gradient, so the others need not be kept in memory."""
        if len(example.windows) <= self.encoder.config.max_windows:
            return example
        *_, logits = self.encoder(example.windows)
        return replace(example, windows=[example.windows[self._worst(logits)]])

    def _worst(self, logits: Tensor) -> int:
        return int(severity(logits, self.encoder.config).argmax())
