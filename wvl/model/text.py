"""The text encoder, which reads typed, printed and spoken words alike.

A passage of any length is read in overlapping windows. Each window gets a verdict, and the passage
takes its worst window's, so harmless words cannot dilute an insult. The more sentences a long
passage has, the likelier that one looks bad by chance, so the worst must then be surer.

Axes: N windows, R rows of windows, T pieces in a row, P pieces in all windows, W words, D the
backbone's width, C classes.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import log

import numpy as np
import regex
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from wvl.labels import LABELS
from wvl.media.text import REMEMBERED_WORDS, STOP
from wvl.model.config import Config
from wvl.model.hardware import Hardware
from wvl.model.ngrams import NgramModel
from wvl.model.pretrained import pretrained
from wvl.model.windows import Rows, Window, cut, pack

CPU_ROWS, GPU_ROWS = 16, 512  # in a batch
MASKED = -1e9  # an attention score that gives weight 0


@dataclass(frozen=True)
class Passage:
    """Encoded words. Of a long passage, those of the worst windows are kept.

    The summary and the vectors are on the encoder's device, and the rest is on the CPU.
    """

    summary: Tensor  # [D], of the worst window
    verdict: Tensor  # [C] log-probabilities, of the worst window
    vectors: Tensor  # [W, D]
    kept: Tensor  # [W] indices of the words that `vectors` stand for
    worst: tuple[int, int]  # the worst window's first word, and the one after its last

    def cpu(self) -> "Passage":
        return replace(self, summary=self.summary.cpu(), vectors=self.vectors.cpu())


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
        self.tokenizer.backend_tokenizer.no_padding()
        self.tokenizer.backend_tokenizer.no_truncation()
        self._pieces = lru_cache(REMEMBERED_WORDS)(self._tokenize)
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
        return [cut(words, list(map(self._pieces, words)), self.config) for words in passages]

    def forward(self, windows: Sequence[Window]) -> tuple[Tensor, NDArray[np.intp], Tensor, Tensor]:
        """The pieces' vectors [P, D], where each window starts among them [N], and the windows'
        summaries [N, D] and logits [N, C].
        """
        rows = pack(windows, self.config)
        size = CPU_ROWS if self.head.weight.is_cpu else GPU_ROWS
        ends = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        batches = [Rows.of(windows, rows[at : at + size], ends) for at in range(0, len(rows), size)]
        pieces = torch.cat([self._hidden(batch) for batch in batches])
        lengths = np.concatenate([batch.lengths for batch in batches])
        starts = lengths.cumsum() - lengths
        unpacked = np.argsort([index for row in rows for index in row])
        summaries = self._summarise(pieces, starts)[self._on_device(unpacked)]
        logits = self.head(summaries) * self.config.head_scale
        if self.ngrams:
            logits = logits + self.ngrams([window.text for window in windows])
        return pieces, starts[unpacked], summaries, logits

    @torch.no_grad()
    def encode(self, passages: Sequence[Sequence[str]]) -> list[Passage]:
        """Encode passages of cleaned words."""
        if not passages:
            return []
        grouped = self.windows(passages)
        windows = [window for group in grouped for window in group]
        pieces, starts, summaries, logits = self(windows)
        vectors = self._word_vectors(list(map(len, passages)), grouped, pieces, starts)

        logits = logits.cpu()
        severities = severity(logits, self.config).tolist()
        ranked, first = [], 0  # each passage's windows, the worst first
        for group in grouped:
            own = range(first, first + len(group))
            ranked.append(sorted(own, key=severities.__getitem__, reverse=True))
            first = own.stop
        worst = [order[0] for order in ranked]
        discounts = torch.tensor([[0, 0, self._discount(group)] for group in grouped])
        verdicts = (logits[worst] + discounts).log_softmax(-1)
        return [
            self._passage([windows[index] for index in order], summary, verdict, words)
            for order, summary, verdict, words in zip(
                ranked, summaries[worst], verdicts, vectors, strict=True
            )
        ]

    def _tokenize(self, word: str) -> list[int]:
        """An emoji that the vocabulary lacks is read by its name, such as "pile of poo"."""
        encode, word = self.tokenizer.backend_tokenizer.encode, word.removesuffix(STOP)
        pieces: list[int] = encode(word, add_special_tokens=False).ids
        if not word.isascii() and self.tokenizer.unk_token_id in pieces:
            named = regex.sub(r"\p{Extended_Pictographic}", _emoji_name, word).strip()
            pieces = encode(named or word, add_special_tokens=False).ids
        return pieces

    def _hidden(self, rows: Rows) -> Tensor:
        """The vectors [P, D] of the rows' pieces, the special ones included, in order.

        Windows that share a row save padding, and cannot see each other.
        """
        padding, is_piece = self.tokenizer.pad_token_id, rows.owners >= 0
        ids = self._on_device(np.where(is_piece, rows.ids, padding))
        positions = np.where(is_piece, self.first_position + rows.positions, padding)
        owners = self._on_device(rows.owners)
        dtype = self.backbone.dtype
        apart = (owners[:, None, :, None] != owners[:, None, None, :]).to(dtype) * MASKED
        mixed = dtype != torch.float32 and not self.merged  # LoRA's weights are in float32
        with torch.autocast(ids.device.type, dtype, enabled=mixed):
            output = self.backbone(ids, apart, position_ids=self._on_device(positions))
        hidden = output.last_hidden_state.flatten(0, 1)
        hidden = hidden.index_select(0, self._on_device(np.flatnonzero(is_piece)))
        return F.layer_norm(hidden.float(), [self.config.text_width])  # backbones differ tenfold

    def _summarise(self, pieces: Tensor, starts: NDArray[np.intp]) -> Tensor:
        """A weighted mean [N, D] of each window's pieces."""
        scores = torch.tanh(self.pool(pieces) * self.config.text_width**-0.5)
        weights = (self.config.pool_range * scores).exp()
        each, offsets = torch.arange(len(pieces), device=pieces.device), self._on_device(starts)
        sums = F.embedding_bag(each, pieces, offsets, mode="sum", per_sample_weights=weights[:, 0])
        return sums / F.embedding_bag(each, weights, offsets, mode="sum")

    def _word_vectors(
        self,
        counts: list[int],
        grouped: list[list[Window]],
        pieces: Tensor,
        starts: NDArray[np.intp],
    ) -> Sequence[Tensor]:
        """Each passage's [W, D]. A word is the mean of its pieces, in every window with them."""
        windows = [window for group in grouped for window in group]
        lengths = np.array([len(window.words) for window in windows])
        first_words = np.repeat(np.cumsum(counts) - counts, list(map(len, grouped)))
        words = np.array([word for window in windows for word in window.words], np.intp)
        words += np.repeat(first_words, lengths)
        # A window's own pieces follow its opening one.
        places = np.arange(len(words)) + np.repeat(starts + 1 - lengths.cumsum() + lengths, lengths)
        by_word = np.argsort(words, kind="stable")
        offsets = np.searchsorted(words[by_word], np.arange(sum(counts)))
        means = F.embedding_bag(self._on_device(places[by_word]), pieces, self._on_device(offsets))
        return torch.split(means.half(), counts)

    def _discount(self, windows: list[Window]) -> float:
        sentences = windows[-1].sentence + 1
        return min(log(max(sentences / self.config.max_windows, 1)), self.config.max_discount)

    def _passage(
        self, worst_first: list[Window], summary: Tensor, verdict: Tensor, vectors: Tensor
    ) -> Passage:
        kept = torch.arange(vectors.shape[0])
        if vectors.shape[0] > self.config.max_words:
            ranked = dict.fromkeys(word for window in worst_first for word in window.words)
            kept = torch.tensor(sorted(list(ranked)[: self.config.max_words]))
            vectors = vectors[kept]
        span = worst_first[0].words or [0]
        return Passage(summary, verdict, vectors, kept, (span[0], span[-1] + 1))

    def _on_device(self, indices: NDArray[np.intp]) -> Tensor:
        return torch.from_numpy(indices).to(self.head.weight.device)


def _emoji_name(match: regex.Match[str]) -> str:
    return f" {unicodedata.name(match[0], '').lower()}"
