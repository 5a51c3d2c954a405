"""The text encoder, which reads typed, printed and spoken words alike.

A passage of any length is read in overlapping windows. Each window gets a verdict, and the passage
takes its worst window's, so harmless words cannot dilute an insult. The more sentences a long
passage has, the likelier that one looks bad by chance, so the worst must then be surer.

Axes: N windows, R rows of windows, T word pieces, W words, D the backbone's width, C classes.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import regex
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
from wvl.model.ngrams import NgramModel
from wvl.model.pretrained import pretrained
from wvl.model.windows import SPECIAL_PIECES, Window, cut, pack

CPU_ROWS, GPU_ROWS = 16, 512  # in a batch
MASKED = -1e9  # an attention score that gives weight 0


@dataclass(frozen=True)
class Passage:
    """Encoded words. Of a long passage, those of the worst windows are kept."""

    summary: Tensor  # [D], of the worst window
    verdict: Tensor  # [C] log-probabilities, of the worst window
    vectors: Tensor  # [W, D]
    kept: Tensor  # [W] indices of the words that `vectors` stand for
    worst: tuple[int, int]  # the worst window's first word, and the one after its last


def severity(logits: Tensor, config: Config) -> Tensor:
    """Log-odds of toxic, with neutral counting half on each side: the order of worse and better."""
    toxic, neutral, harmless = logits.unbind(-1)
    half = neutral - config.neutral_discount
    return torch.logaddexp(toxic, half) - torch.logaddexp(harmless, half)


class TextEncoder(nn.Module):
    def __init__(self, config: Config, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.config = config
        source = config.pinned(config.text_backbone)
        self.backbone = pretrained(
            AutoModel,
            source,
            num_hidden_layers=config.text_layers,
            add_pooling_layer=False,
            attn_implementation="eager",  # the faster one at 64 tokens
            dtype=dtype,
        )
        self.tokenizer = pretrained(AutoTokenizer, source)
        roberta = "roberta" in self.backbone.config.model_type  # counts positions from after `pad`
        self.first_position = self.tokenizer.pad_token_id + 1 if roberta else 0
        rank = config.lora_rank
        targets = ["query", "key", "value", "dense"]
        inject_adapter_in_model(
            LoraConfig(r=rank, lora_alpha=rank, target_modules=targets), self.backbone
        )
        for weight in self.backbone.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()
        self.pool = nn.Linear(config.text_width, 1)
        self.head = nn.Linear(config.text_width, len(LABELS))
        self.ngrams = NgramModel(config) if config.ngram_buckets else None
        nn.init.zeros_(self.pool.weight)  # starts as the mean, which the backbone was trained for
        self.merged = False
        self.eval()

    def adapter(self) -> dict[str, Tensor]:
        """All that is ours: LoRA, the pooling, the head and the n-gram model."""
        weights = {name: w.detach() for name, w in self.named_parameters() if w.requires_grad}
        if self.ngrams:
            weights |= self.ngrams.state_dict(prefix="ngrams.")
        return weights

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
        """Each passage of cleaned words as windows."""
        pieces = self._tokenize({word.removesuffix(STOP) for words in passages for word in words})
        return [
            cut(words, [pieces[word.removesuffix(STOP)] for word in words], self.config)
            for words in passages
        ]

    def forward(self, windows: Sequence[Window]) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each window's piece vectors [T, D], then summaries [N, D] and logits [N, C]."""
        rows = pack(windows, self.config)
        size = CPU_ROWS if self.head.weight.is_cpu else GPU_ROWS
        pieces: dict[int, Tensor] = {}
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            hidden = self._hidden([[windows[index] for index in row] for row in batch])
            lengths = [len(windows[i].pieces) + SPECIAL_PIECES for row in batch for i in row]
            pieces.update(
                zip((i for row in batch for i in row), hidden.split(lengths), strict=True)
            )
        ordered = [pieces[index] for index in range(len(windows))]
        summaries = self._summarise(ordered)
        logits = self.head(summaries) * self.config.head_scale
        if self.ngrams:
            logits = logits + self.ngrams([window.text for window in windows])
        return [vectors[1:-1] for vectors in ordered], summaries, logits

    @torch.no_grad()
    def encode(self, passages: Sequence[Sequence[str]]) -> list[Passage]:
        """Encode passages of cleaned words. The result is on the CPU."""
        if not passages:
            return []
        grouped = self.windows(passages)
        pieces, summaries, logits = self([window for group in grouped for window in group])
        summaries, logits = summaries.cpu(), logits.cpu()
        encoded, start = [], 0
        for words, group in zip(passages, grouped, strict=True):
            own = slice(start, start + len(group))
            vectors = _word_vectors(len(words), group, torch.cat(pieces[own]).cpu())
            encoded.append(self._passage(group, vectors, summaries[own], logits[own]))
            start = own.stop
        return encoded

    def _tokenize(self, words: set[str]) -> dict[str, list[int]]:
        """An emoji that the vocabulary lacks is read by its name, such as "pile of poo"."""
        if not words:
            return {}
        ids = self.tokenizer(list(words), add_special_tokens=False).input_ids
        pieces = dict(zip(words, ids, strict=True))
        for word in words:
            if self.tokenizer.unk_token_id in pieces[word]:
                named = regex.sub(r"\p{Extended_Pictographic}", _emoji_name, word).strip()
                pieces[word] = self.tokenizer(named or word, add_special_tokens=False).input_ids
        return pieces

    def _hidden(self, rows: Sequence[Sequence[Window]]) -> Tensor:
        """The vectors [pieces, D] of all the rows' pieces, the special ones included, in order.

        Windows that share a row save padding, and cannot see each other.
        """
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        cells = [
            [
                (piece, self.first_position + position, number)
                for number, window in enumerate(row)
                for position, piece in enumerate([first, *window.pieces, last])
            ]
            for row in rows
        ]
        longest = max(map(len, cells))
        padding = (self.tokenizer.pad_token_id, self.tokenizer.pad_token_id, -1)
        table = torch.tensor([row + [padding] * (longest - len(row)) for row in cells])
        ids, positions, owners = table.to(self.head.weight.device).unbind(-1)  # each [R, T]
        dtype = self.backbone.dtype
        apart = (owners[:, None, :, None] != owners[:, None, None, :]).to(dtype) * MASKED
        mixed = dtype != torch.float32 and not self.merged  # LoRA's weights are in float32
        with torch.autocast(ids.device.type, dtype, enabled=mixed):
            hidden = self.backbone(ids, apart, position_ids=positions).last_hidden_state
        # Backbones differ tenfold in scale.
        return F.layer_norm(hidden[owners >= 0].float(), [self.config.text_width])

    def _summarise(self, windows: list[Tensor]) -> Tensor:
        """A weighted mean [N, D] of each window's pieces."""
        pieces = torch.cat(windows)
        lengths = torch.tensor([len(window) for window in windows])
        owners = torch.repeat_interleave(lengths).to(pieces.device)
        scores = torch.tanh(self.pool(pieces) * self.config.text_width**-0.5)
        weights = (self.config.pool_range * scores).exp()
        sums = pieces.new_zeros(len(windows), pieces.shape[1]).index_add(
            0, owners, weights * pieces
        )
        return sums / pieces.new_zeros(len(windows), 1).index_add(0, owners, weights)

    def _passage(
        self, windows: list[Window], vectors: Tensor, summaries: Tensor, logits: Tensor
    ) -> Passage:
        config = self.config
        worst_first = severity(logits, config).argsort(descending=True, stable=True).tolist()
        kept = torch.arange(len(vectors))
        if len(vectors) > config.max_words:
            ranked = dict.fromkeys(word for index in worst_first for word in windows[index].words)
            kept = torch.tensor(sorted(list(ranked)[: config.max_words]))
        worst = worst_first[0]
        sentences = windows[-1].sentence + 1
        discount = min(log(max(sentences / config.max_windows, 1)), config.max_discount)
        verdict = (logits[worst] + torch.tensor([0, 0, discount])).log_softmax(-1)
        span = windows[worst].words or [0]
        return Passage(
            summaries[worst], verdict, vectors[kept].half(), kept, (span[0], span[-1] + 1)
        )


def _emoji_name(match: regex.Match[str]) -> str:
    return f" {unicodedata.name(match[0], '').lower()}"


def _word_vectors(count: int, windows: list[Window], pieces: Tensor) -> Tensor:
    """A word's vector is the mean of its pieces, in every window that holds them."""
    words = torch.tensor([word for window in windows for word in window.words], dtype=torch.long)
    sums = pieces.new_zeros(count, pieces.shape[1]).index_add_(0, words, pieces)
    return sums / words.bincount(minlength=count).clamp(min=1)[:, None]
