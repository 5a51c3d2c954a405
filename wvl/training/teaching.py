"""Stage two of the public recipe: teaching heads to point, and to find the abusive words.

Axes: F pictures, P patches, W words, D an encoder's width.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from accelerate.utils import set_seed
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from wvl.corpus.merge import filled
from wvl.corpus.nouns import POINTING_WORDS, load_nouns, phrases
from wvl.inference.encoding import Encoders
from wvl.labels import NON_TOXIC, NOT_TOXIC
from wvl.media.text import split_words
from wvl.model.features import PATCH, WORD
from wvl.model.lessons import Lessons
from wvl.model.text import TextEncoder
from wvl.result import Lesson
from wvl.training.loop import Schedule, fit
from wvl.training.pictures import Pictures
from wvl.training.pointing import OTHER, POINTING, PointingTask, Words
from wvl.training.store import cached
from wvl.training.teacher import embed_meanings, patch_scores

HEADS: tuple[Lesson, ...] = ("names", "names", "subject", "abuse")
SCHEDULE = Schedule(epochs=1, rate=2e-3, ema_decay=0.98, weight_decay=0.1)
STEPS = 1200
PHRASES_A_NOUN = 3
PICTURES_A_KIND = 700
MAX_WORDS = 30  # of a post that teaches
SPAN_POSTS, OTHER_POSTS = 500, 500
ABUSE_SOURCES = ["ibrohim2019", "codemixed", "tiktok", "written"]
ABUSIVE_ALONE = 0.85  # P(flagged) of a word by itself, from which it counts as abusive
ABUSE_REGULARISATION = 0.02  # scikit-learn's C
ABUSE_SHARPNESS = 1.5


def teach(corpus: pd.DataFrame, pictures: Pictures, encoders: Encoders, work: Path) -> Lessons:
    """From the training split alone."""
    config, hardware = replace(encoders.config, lessons=HEADS), encoders.hardware
    train = corpus[corpus.split == "train"]
    rows = pictures.rows[pictures.rows.split == "train"]
    rows = rows.sample(frac=1, random_state=0).groupby("kind").head(PICTURES_A_KIND)
    patches = pictures.tokens[rows.index.tolist(), 1:]
    nouns = load_nouns(rows.captions[rows.kind == "photo"].explode().dropna())
    meanings = list(nouns.meaning.unique())
    siglip = config.pinned(config.vision_backbone)
    embedded = cached(
        work / "meanings", [siglip, *meanings], lambda: embed_meanings(meanings, siglip, hardware)
    )
    words = _pointing_words(nouns, meanings, train, encoders.text)

    set_seed(SCHEDULE.seed)
    lessons = Lessons(config)
    lessons.words.measure(words.vectors.float(), torch.full_like(words.meanings, WORD), {})
    sample = patches[:, ::5].flatten(0, 1).float()
    lessons.patches.measure(sample, torch.full((len(sample),), PATCH), {})
    task = PointingTask(lessons, words, patches, patch_scores(patches, embedded, siglip, hardware))
    fit(
        task,
        lambda _, rng: [task.draw(rng) for _ in range(STEPS)],
        lambda: {"score": 0},  # one epoch, so there is nothing to choose
        SCHEDULE,
        work / "pointing",
        hardware.device,
    )
    lessons.cpu().requires_grad_(False)
    _teach_abuse(lessons, train, encoders.text)
    return lessons


def word_vectors(passages: Sequence[Sequence[str]], encoder: TextEncoder) -> Tensor:
    """[W, D] for all the words of short passages, in order."""
    return torch.cat([passage.vectors for passage in encoder.encode(passages)])


def _pointing_words(
    nouns: pd.DataFrame, meanings: list[str], train: pd.DataFrame, encoder: TextEncoder
) -> Words:
    """The nouns in short phrases, and the words that people write beside pictures."""
    rng = random.Random(0)
    passages = [phrase for _ in range(PHRASES_A_NOUN) for phrase in phrases(nouns, rng)]
    meaning_of = dict(zip(nouns.word[::-1], nouns.meaning[::-1], strict=True))
    for text in train.words[train.source == "wordings"]:
        passages.append([(w.clean, meaning_of.get(w.clean, "")) for w in split_words(text)])
    index_of = {meaning: index for index, meaning in enumerate(meanings)}
    indices = [
        POINTING if word.rstrip("?") in POINTING_WORDS else index_of.get(meaning, OTHER)
        for passage in passages
        for word, meaning in passage
    ]
    vectors = word_vectors([[word for word, _ in passage] for passage in passages], encoder)
    return Words(vectors, torch.tensor(indices))


def _teach_abuse(lessons: Lessons, train: pd.DataFrame, encoder: TextEncoder) -> None:
    """Logistic regression on words, as people marked them or as the adapter judges them alone."""
    short = train[train.words.str.count(r"\s+") < MAX_WORDS].sample(frac=1, random_state=0)
    marked = short[short.source == "toxic-spans"].head(SPAN_POSTS)
    posts = [split_words(text) for text in marked.words]
    abusive = [
        word.start in spans
        for post, spans in zip(posts, marked.spans, strict=True)
        for word in post
    ]

    others = short[short.source.isin(ABUSE_SOURCES) & (short.label != NOT_TOXIC)].head(OTHER_POSTS)
    unmarked = [split_words(text) for text in filled(others, random.Random(0))]
    distinct = sorted({word.clean for post in unmarked for word in post})
    alone = encoder.encode([[word] for word in distinct])
    flagged = {
        w: 1 - p.verdict[-1].exp() > ABUSIVE_ALONE for w, p in zip(distinct, alone, strict=True)
    }
    abusive += [
        label != NON_TOXIC and bool(flagged[word.clean])
        for post, label in zip(unmarked, others.label, strict=True)
        for word in post
    ]

    vectors = word_vectors([[word.clean for word in post] for post in posts + unmarked], encoder)
    inputs = lessons.words.standardise(vectors.float(), torch.tensor(WORD))
    model = LogisticRegression(C=ABUSE_REGULARISATION, max_iter=300).fit(inputs.numpy(), abusive)
    row = lessons.config.lessons.index("abuse") * lessons.config.pointer_width
    lessons.words.linear.weight[row] = ABUSE_SHARPNESS * torch.tensor(model.coef_[0])
    lessons.words.linear.bias[row] = ABUSE_SHARPNESS * float(model.intercept_[0])
