"""Stage one: tune the text encoder's LoRA adapter and its verdict on labelled texts."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import f1_score, roc_auc_score
from torch import Tensor, nn

from wvl.corpus.written import fill_slots
from wvl.labels import LABELS, NON_TOXIC, allowed
from wvl.media.text import clean
from wvl.model.text import MAX_WINDOWS, TextEncoder, Window, pack, severity
from wvl.training.loop import Schedule, fit, set_loss
from wvl.training.noise import add_noise

# Posts drawn for each epoch: (flagged, clean). A source that is not listed is used whole. HarMeme
# is left out, as its labels rest on the picture.
DRAWS = {
    "indodiscourse": (1000, 1600),
    "indomeme": (900, 1100),
    "smsa": (0, 400),
    "davidson": (900, 500),
    "toxic-spans": (700, 0),
    "wiki-talk": (40, 800),
    "harmeme": (0, 0),
    "xflickrco": (0, 0),
}
# These draw the line elsewhere than our classes do. Each learns an offset that inference drops.
OFFSET_SOURCES = ["indodiscourse", "indomeme", "davidson"]
OFFSET_GAIN = 10  # an offset must move faster than the adapter, or the adapter learns the source
BURIED = 0.05  # share of posts set among harmless text
WATERMARKED = 0.06
SMOOTHING = 0.02
VALIDATION_SOURCES = ["ibrohim2019", "indodiscourse", "indomeme", "written"]
VALIDATION_POSTS = 1000  # of each source


@dataclass(frozen=True)
class Example:
    windows: list[Window]
    label: str
    source: str


class AdapterTask(nn.Module):
    def __init__(self, encoder: TextEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.offsets = nn.Parameter(torch.zeros(len(OFFSET_SOURCES), len(LABELS)))

    def forward(self, batch: Sequence[Example]) -> Tensor:
        self.encoder.eval()  # dropout would take a third of the time on a CPU; noise stands in
        windows = [window for example in batch for window in example.windows]
        rows = pack(windows)  # sorted by length instead, a batch would hold one source and label
        *_, logits = self.encoder([[windows[i] for i in row] for row in rows])
        order = torch.tensor([i for row in rows for i in row]).argsort()
        groups = logits[order].split([len(example.windows) for example in batch])
        logits = torch.stack([group[severity(group).argmax()] for group in groups])
        sources = logits.new_tensor([[e.source == s for s in OFFSET_SOURCES] for e in batch])
        logits = logits + OFFSET_GAIN * sources @ self.offsets
        loss = set_loss(logits, logits.new_tensor([allowed(e.label) for e in batch]).bool())
        loss = loss - SMOOTHING * logits.log_softmax(-1).mean(-1)
        return loss.mean()


def train_adapter(
    encoder: TextEncoder, corpus: pd.DataFrame, schedule: Schedule, folder: Path
) -> None:
    """Tune `encoder` in place on the training texts that are not kept for fusion."""
    train = corpus[(corpus.split == "train") & ~corpus.for_fusion]
    val = corpus[(corpus.split == "val") & corpus.source.isin(VALIDATION_SOURCES)]
    val = val.sample(frac=1, random_state=0).groupby("source").head(VALIDATION_POSTS)
    fit(
        AdapterTask(encoder),
        lambda rng: schedule.batches(_examples(encoder, train, rng)),
        lambda: validate(encoder, val),
        schedule,
        folder,
    )


def filled(rows: pd.DataFrame, rng: random.Random) -> list[str]:
    """Each post's words, with a group drawn for the written posts that have a slot."""
    return [
        fill_slots(words, language, rng) if source == "written" else words
        for words, language, source in zip(rows.words, rows.language, rows.source, strict=True)
    ]


def validate(encoder: TextEncoder, rows: pd.DataFrame) -> dict[str, float]:
    """AUC of flagged against clean for each source, and macro-F1 where there are three classes."""
    passages = encoder.encode([clean(text).split() for text in filled(rows, random.Random(0))])
    verdicts = np.stack([passage.verdict.numpy() for passage in passages])
    rows = rows.assign(risk=-verdicts[:, -1], predicted=np.array(LABELS)[verdicts.argmax(1)])
    scores = {}
    for source, group in rows.groupby("source"):
        scores[f"{source} auc"] = float(roc_auc_score(group.label != NON_TOXIC, group.risk))
        if set(group.label) == set(LABELS):
            scores[f"{source} f1"] = float(f1_score(group.label, group.predicted, average="macro"))
    return {"score": float(np.mean(list(scores.values())))} | scores


def _draw(rows: pd.DataFrame, rng: random.Random) -> pd.DataFrame:
    parts = []
    for (source, harmless), group in rows.groupby(["source", rows.label == NON_TOXIC]):
        count = DRAWS[source][int(harmless)] if source in DRAWS else len(group)
        parts.append(group.sample(min(count, len(group)), random_state=rng.getrandbits(32)))
    return pd.concat(parts)


def _examples(encoder: TextEncoder, rows: pd.DataFrame, rng: random.Random) -> list[Example]:
    overlays = list(rows.words[rows.kind == "overlay"])
    padding = rows[(rows.label == NON_TOXIC) & rows.source.isin(["smsa", "written", "wiki-talk"])]
    harmless = [" ".join(text.split()[:25]) for text in filled(padding, rng)]
    rows = _draw(rows, rng)
    passages = []
    for text in filled(rows, rng):
        parts = [add_noise(text, rng)]
        if rng.random() < BURIED:
            parts += rng.sample(harmless, rng.randint(1, 3))
        if rng.random() < WATERMARKED:
            parts.append(rng.choice(overlays))
        rng.shuffle(parts)
        passages.append(clean(" ".join(parts)).split())
    examples = [
        Example(windows[: 1 if label == NON_TOXIC else MAX_WINDOWS], label, source)
        for windows, label, source in zip(
            encoder.windows(passages), rows.label, rows.source, strict=True
        )
    ]
    rng.shuffle(examples)
    return examples
