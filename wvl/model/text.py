"""The text encoder, which reads typed, printed and spoken words alike.

A passage of any length is read in overlapping windows. Each window gets a verdict, and the passage
takes its worst window's, so harmless words cannot dilute an insult.

A long passage is read sentence by sentence, since a window that joins unrelated sentences both
hides insults and makes them up. The more sentences, the likelier that one looks bad by chance, so
the worst must then be surer.

Axes: N windows, R rows of windows, T word pieces, W words, D the backbone's width, C classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from math import log

import torch
import torch.nn.functional as F
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from wvl.labels import LABELS
from wvl.media.text import STOP
from wvl.model.config import Config
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

WINDOW_PIECES = 62  # 64 with the two special tokens
OVERLAP_PIECES = 14
CPU_ROWS, GPU_ROWS = 16, 512  # in a batch
MAX_WINDOWS = 3  # the most that training sees; a passage with more is long
MAX_DISCOUNT = 2.0  # log-odds taken off the worst sentence of a long passage
HEAD_SCALE = 0.25  # at the adapter's rate, an unscaled head overshoots on every step
MAX_WORDS = 256  # of one passage that go on to cross-attention; the verdict covers all of them


@dataclass(frozen=True)
class Window:
    pieces: list[int]  # token ids, without the special ones
    words: list[int]  # for each piece, its word's index in the passage
    sentence: int = 0  # of a long passage


@dataclass(frozen=True)
class Passage:
    """Encoded words. Those of the worst windows are kept when there are more than MAX_WORDS."""

    summary: Tensor  # [D], of the worst window
    verdict: Tensor  # [C] log-probabilities, of the worst window
    vectors: Tensor  # [W, D]
    kept: Tensor  # [W] indices of the words that `vectors` stand for
    worst: tuple[int, int]  # the worst window's first word, and the one after its last


def severity(logits: Tensor) -> Tensor:
    """Log-odds of toxic, with neutral counting half: the order in which parts are worse."""
    toxic, neutral, harmless = logits.unbind(-1)
    return torch.logaddexp(toxic, neutral - 0.7) - torch.logaddexp(harmless, neutral - 0.7)


class TextEncoder(nn.Module):
    def __init__(self, config: Config, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.backbone = pretrained(
            AutoModel,
            config.text_backbone,
            num_hidden_layers=config.text_layers,
            add_pooling_layer=False,
            attn_implementation="eager",  # the faster one at 64 tokens
            dtype=dtype,
        )
        self.tokenizer = pretrained(AutoTokenizer, config.text_backbone)
        roberta = "roberta" in self.backbone.config.model_type  # counts places from after `pad`
        self.first_place = self.tokenizer.pad_token_id + 1 if roberta else 0
        rank = config.lora_rank
        targets = ["query", "key", "value", "dense"]
        inject_adapter_in_model(
            LoraConfig(r=rank, lora_alpha=rank, target_modules=targets), self.backbone
        )
        for weight in self.backbone.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()
        self.width: int = self.backbone.config.hidden_size
        self.pool = nn.Linear(self.width, 1)
        self.head = nn.Linear(self.width, len(LABELS))
        nn.init.zeros_(self.pool.weight)  # starts as the mean, which the backbone was trained for
        self.merged = False
        self.eval()

    def ready(self, hardware: Hardware) -> "TextEncoder":
        """For inference only: LoRA is folded into the backbone's weights."""
        for name, module in list(self.backbone.named_modules()):
            if isinstance(module, LoraLayer):
                module.merge()
                self.backbone.set_submodule(name, module.get_base_layer())
        self.merged = True
        hardware.ready(self.backbone)
        return self.to(hardware.device)

    def windows(self, passages: Sequence[Sequence[str]]) -> list[list[Window]]:
        """Each passage of cleaned words as windows. An empty passage is one empty window."""
        distinct = list({word.removesuffix(STOP) for words in passages for word in words})
        ids = self.tokenizer(distinct, add_special_tokens=False).input_ids if distinct else []
        pieces_of = dict(zip(distinct, ids, strict=True))
        return [
            _windows(words, [pieces_of[word.removesuffix(STOP)] for word in words])
            for words in passages
        ]

    def forward(self, rows: Sequence[Sequence[Window]]) -> tuple[Tensor, Tensor, Tensor]:
        """Piece vectors [R, T, D], summaries [N, D] and logits [N, C].

        Windows that share a row save padding, and cannot see each other.
        """
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        pad, number = self.tokenizer.pad_token_id, count()
        cells = [
            [
                (piece, self.first_place + place, window_number)
                for window, window_number in zip(row, number, strict=False)
                for place, piece in enumerate([first, *window.pieces, last])
            ]
            for row in rows
        ]
        longest = max(map(len, cells))
        table = torch.tensor([row + [(pad, pad, -1)] * (longest - len(row)) for row in cells])
        ids, places, owner = table.to(self.head.weight.device).unbind(-1)  # each [R, T]
        dtype = self.backbone.dtype
        apart = (owner[:, None, :, None] != owner[:, None, None, :]).to(dtype) * -1e9
        mixed = dtype != torch.float32 and not self.merged  # LoRA's weights are in float32
        with torch.autocast(ids.device.type, dtype, enabled=mixed):
            hidden = self.backbone(ids, apart, position_ids=places).last_hidden_state.float()
        hidden = F.layer_norm(hidden, [self.width])  # backbones differ tenfold in scale
        owner, flat = owner.flatten() + 1, hidden.flatten(0, 1)  # padding becomes window 0
        weights = (2 * torch.tanh(self.pool(flat) * self.width**-0.5)).exp()
        totals = flat.new_zeros(sum(map(len, rows)) + 1, self.width + 1)
        totals = totals.index_add(0, owner, torch.cat([weights * flat, weights], 1))[1:]
        summary = totals[:, :-1] / totals[:, -1:]
        return hidden[:, 1:], summary, self.head(summary) * HEAD_SCALE

    @torch.no_grad()
    def encode(self, passages: Sequence[Sequence[str]]) -> list[Passage]:
        """Encode passages of cleaned words."""
        grouped = self.windows(passages)
        windows = [window for group in grouped for window in group]
        rows, size = pack(windows), CPU_ROWS if self.head.weight.is_cpu else GPU_ROWS
        outputs: dict[int, tuple[Tensor, ...]] = {}
        for batch in (rows[at : at + size] for at in range(0, len(rows), size)):
            hidden, *judged = (
                part.cpu() for part in self([[windows[i] for i in r] for r in batch])
            )
            verdicts = zip(*judged, strict=True)
            for row, pieces in zip(batch, hidden, strict=True):
                for index in row:
                    outputs[index] = pieces, *next(verdicts)
                    pieces = pieces[len(windows[index].pieces) + 2 :]
        order = iter(range(len(windows)))
        return [
            _join(len(words), group, [outputs.pop(next(order)) for _ in group])
            for words, group in zip(passages, grouped, strict=True)
        ]


def pack(windows: Sequence[Window]) -> list[list[int]]:
    """Indices in rows of one full window's length: longest first, each where it fits best."""
    full = WINDOW_PIECES + 2
    rows: list[list[int]] = []
    by_room: list[list[list[int]]] = [[] for _ in range(full + 1)]
    for index in sorted(range(len(windows)), key=lambda i: -len(windows[i].pieces)):
        length = len(windows[index].pieces) + 2
        room = next((room for room in range(length, full) if by_room[room]), full)
        if room == full:
            rows.append([])
        row = rows[-1] if room == full else by_room[room].pop()
        row.append(index)
        by_room[room - length].append(row)
    return rows


def _windows(words: Sequence[str], pieces_by_word: list[list[int]]) -> list[Window]:
    whole = list(_slide(pieces_by_word, range(len(words))))
    if len(whole) <= MAX_WINDOWS:
        return whole
    starts = [0]
    for after, word in enumerate(words, 1):
        if word.endswith(STOP) and starts[-1] + 1 < after < len(words):  # "Dr." is no sentence
            starts.append(after)
    sentences = enumerate(pairwise([*starts, len(words)]))
    return [w for n, span in sentences for w in _slide(pieces_by_word, range(*span), n)]


def _slide(pieces_by_word: list[list[int]], span: range, sentence: int = 0) -> Iterator[Window]:
    pieces = [piece for index in span for piece in pieces_by_word[index]]
    words = [index for index in span for _ in pieces_by_word[index]]
    # The last window is pulled back to full length: a short tail would be judged out of context.
    last = max(len(pieces) - WINDOW_PIECES, 0)
    for start in [*range(0, last, WINDOW_PIECES - OVERLAP_PIECES), last]:
        part = slice(start, start + WINDOW_PIECES)
        yield Window(pieces[part], words[part], sentence)


def _join(length: int, windows: list[Window], outputs: list[tuple[Tensor, ...]]) -> Passage:
    """A word's vector is the mean of its pieces, in every window that holds them."""
    hidden, summaries, logits = zip(*outputs, strict=True)
    scores = severity(torch.stack(logits))
    words = torch.tensor([word for window in windows for word in window.words], dtype=torch.long)
    pieces = torch.cat([h[: len(w.words)] for h, w in zip(hidden, windows, strict=True)])
    vectors = pieces.new_zeros(length, pieces.shape[1]).index_add_(0, words, pieces)
    vectors /= words.bincount(minlength=length).clamp(min=1)[:, None]
    kept = torch.arange(length)
    if length > MAX_WORDS:
        ranked = (w for i in scores.argsort(descending=True).tolist() for w in windows[i].words)
        kept = torch.tensor(sorted(list(dict.fromkeys(ranked))[:MAX_WORDS]))
    worst = int(scores.argmax())
    span = windows[worst].words or [0]
    discount = min(log(max((windows[-1].sentence + 1) / MAX_WINDOWS, 1)), MAX_DISCOUNT)
    verdict = (logits[worst] + torch.tensor([0, 0, discount])).log_softmax(-1)
    return Passage(summaries[worst], verdict, vectors[kept].half(), kept, (span[0], span[-1] + 1))
