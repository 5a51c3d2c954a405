"""Stage one of the public recipe: which texts the adapter sees, and how it is validated."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from peft.helpers import disable_input_dtype_casting
from sklearn.metrics import f1_score, roc_auc_score

from wvl.corpus.merge import filled
from wvl.labels import LABELS, NON_TOXIC, NOT_TOXIC, TOXIC
from wvl.media.text import clean
from wvl.model.text import TextEncoder
from wvl.training.adapter import AdapterTask, Example
from wvl.training.loop import Schedule, fit
from wvl.training.noise import add_noise, fragment

# Posts for each epoch: (flagged, harmless). Each epoch, and each next seed, goes on where the last
# one stopped. Memes are left out, as their labels rest on the picture.
DRAWS = {
    "ibrohim2019": (2400, 1900),
    "codemixed": (1500, 1900),
    "tiktok": (1800, 2000),
    "group-tweets": (650, 350),
    "indodiscourse": (160, 280),
    "indomeme": (260, 300),
    "game-chat": (700, 450),
    "regional": (350, 160),
    "informal": (0, 750),
    "smsa": (0, 500),
    "davidson": (320, 220),
    "toxic-spans": (420, 0),
    "wiki-talk": (30, 650),
    "written": (2500, 2300),
    "patterns": (260, 1000),
}
WORDINGS_DRAWS = 1500  # of the words meant for pictures, which are all harmless alone
# These draw the line elsewhere than our classes do.
OFFSET_SOURCES = [
    "indodiscourse",
    "indomeme",
    "davidson",
    "codemixed",
    "group-tweets",
    "tiktok",
    "game-chat",
    "regional",
]
HARMLESS = [NON_TOXIC, NOT_TOXIC]
FRAGMENT_SOURCES = ["smsa", "informal", "wiki-talk"]  # whose every sentence is harmless
LIKENS_SOURCES = ["wordings", *FRAGMENT_SOURCES]  # only wordings ever liken someone
FRAGMENTED = 0.5  # share of their posts cut to one sentence, as long text is read
BURIED = 0.04  # share of posts set among harmless text
WATERMARKED = 0.05
FILLER_WORDS = 20
VALIDATION_SOURCES = ["ibrohim2019", "codemixed", "tiktok", "group-tweets", "written"]
VALIDATION_POSTS = 400  # of each source


def train_adapter(
    encoder: TextEncoder,
    corpus: pd.DataFrame,
    schedule: Schedule,
    folder: Path,
    device: torch.device,
) -> None:
    """Tune `encoder` in place on the training texts that are not kept for fusion."""
    train = corpus[(corpus.split == "train") & ~corpus.for_fusion]
    val = corpus[(corpus.split == "val") & corpus.source.isin(VALIDATION_SOURCES)]
    val = val.sample(frac=1, random_state=0).groupby("source").head(VALIDATION_POSTS)

    def batches(epoch: int, rng: random.Random) -> list[list[Example]]:
        return schedule.batches(_examples(encoder, train, schedule.seed + epoch, rng))

    task = AdapterTask(encoder, OFFSET_SOURCES)
    # Or peft would cast each layer's input to float32, for autocast to cast it back.
    with disable_input_dtype_casting(encoder):
        fit(task, batches, lambda: _validate(encoder, val), schedule, folder, device)


def source_auc(labels: "pd.Series[str]", log_probabilities: np.ndarray) -> float:
    """Of toxic against the rest where a source asks that, and else of flagged against harmless."""
    if NOT_TOXIC in set(labels):
        return float(roc_auc_score(labels == TOXIC, log_probabilities[:, 0]))
    return float(roc_auc_score(labels != NON_TOXIC, -log_probabilities[:, -1]))


def _validate(encoder: TextEncoder, rows: pd.DataFrame) -> dict[str, float]:
    """AUC for each source, and macro-F1 where there are three classes."""
    passages = encoder.encode([clean(text).split() for text in filled(rows, random.Random(0))])
    verdicts = np.stack([passage.verdict.numpy() for passage in passages])
    scores = {}
    for source, group in rows.reset_index(drop=True).groupby("source"):
        scores[f"{source} auc"] = source_auc(group.label, verdicts[group.index])
        if set(group.label) == set(LABELS):
            predicted = np.array(LABELS)[verdicts[group.index].argmax(1)]
            scores[f"{source} f1"] = float(f1_score(group.label, predicted, average="macro"))
    return {"score": float(np.mean(list(scores.values())))} | scores


def _draw(rows: pd.DataFrame, epoch: int) -> pd.DataFrame:
    shuffled = rows[rows.source.isin(DRAWS)].sample(frac=1, random_state=0)
    parts = []
    for (source, harmless), group in shuffled.groupby(["source", shuffled.label.isin(HARMLESS)]):
        count = DRAWS[source][int(harmless)]
        parts.append(group.iloc[np.arange(epoch * count, (epoch + 1) * count) % len(group)])
    wordings = rows[rows.source == "wordings"]
    parts.append(wordings.iloc[np.arange(WORDINGS_DRAWS) % len(wordings)])
    return pd.concat(parts)


def _examples(
    encoder: TextEncoder, train: pd.DataFrame, epoch: int, rng: random.Random
) -> list[Example]:
    overlays = list(train.words[train.kind == "overlay"])
    harmless = train[(train.label == NON_TOXIC) & train.source.isin([*FRAGMENT_SOURCES, "written"])]
    fillers = [" ".join(text.split()[:FILLER_WORDS]) for text in filled(harmless, rng)]
    rows = _draw(train, epoch)
    passages = []
    for text, source, label in zip(filled(rows, rng), rows.source, rows.label, strict=True):
        if source in FRAGMENT_SOURCES and label == NON_TOXIC and rng.random() < FRAGMENTED:
            text = fragment(text, rng)
        parts = [add_noise(text, rng)]
        if rng.random() < BURIED:
            parts += rng.choices(fillers, k=rng.randint(1, 2))
        if rng.random() < WATERMARKED:
            parts.append(rng.choice(overlays))
        rng.shuffle(parts)
        passages.append(clean(" ".join(parts)).split())
    likens = (rows.kind == "likeness").where(rows.source.isin(LIKENS_SOURCES), None)
    examples = [
        # Any one window of a harmless post is harmless.
        Example([rng.choice(windows)] if label == NON_TOXIC else windows, label, source, likening)
        for windows, label, source, likening in zip(
            encoder.windows(passages), rows.label, rows.source, likens, strict=True
        )
    ]
    rng.shuffle(examples)
    return examples
