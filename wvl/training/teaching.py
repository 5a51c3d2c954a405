"""Stage two of the public recipe: teaching heads to point, and to find the abusive words.

Axes: W words, D an encoder's width.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from wvl.corpus.merge import filled
from wvl.corpus.nouns import POINTING_WORDS, load_nouns, phrases
from wvl.inference.encoding import Encoders
from wvl.labels import NON_TOXIC, NOT_TOXIC
from wvl.media.text import split_words
from wvl.model.features import PATCH, WORD
from wvl.model.lessons import ABUSE, POINTS, Lessons
from wvl.model.text import TextEncoder
from wvl.result import Lesson
from wvl.training.pictures import Pictures
from wvl.training.pointing import teach_meanings, teach_patches, teach_words
from wvl.training.regression import fit_logistic
from wvl.training.store import cached
from wvl.training.teacher import embed_meanings, embed_patches

HEADS: tuple[Lesson, ...] = ("names", "names", "subject", "abuse")
PHRASES_A_NOUN = 3
PICTURES_A_KIND = {"photo": 700, "small photo": 200, "meme": 250, "drawn": 100}
MAX_WORDS = 30  # of a post that teaches
SPAN_POSTS, OTHER_POSTS = 500, 500
ABUSE_SOURCES = ["ibrohim2019", "codemixed", "tiktok", "written"]
ABUSIVE_ALONE = 0.85  # P(flagged) of a word by itself, from which it counts as abusive
ABUSE_PENALTY, POINTS_PENALTY = 50.0, 10.0
ABUSE_SHARPNESS = 1.5


def teach(corpus: pd.DataFrame, pictures: Pictures, encoders: Encoders, cache: Path) -> Lessons:
    """From the training split alone."""
    config, hardware = encoders.config, encoders.hardware
    train = corpus[corpus.split == "train"]
    rows = pictures.rows[pictures.rows.split == "train"].sample(frac=1, random_state=0)
    rows = rows[rows.groupby("kind").cumcount() < rows.kind.map(PICTURES_A_KIND)]
    patches = pictures.tokens[rows.index.tolist(), 1:]
    nouns = load_nouns(rows.captions[rows.kind == "photo"].explode().dropna())
    names = list(nouns.meaning.unique())
    siglip = config.pinned(config.vision_backbone)
    meanings = cached(
        cache / "meanings", [siglip, *names], lambda: embed_meanings(names, siglip, hardware)
    )

    lessons = Lessons(replace(config, lessons=HEADS, meanings=tuple(names))).requires_grad_(False)
    sample = patches[:, ::5].flatten(0, 1).float()
    lessons.patches.measure(sample, torch.full((len(sample),), PATCH), {})
    teach_patches(lessons, patches, embed_patches(patches, siglip, hardware), meanings)
    teach_meanings(lessons, patches, meanings)

    passages = _phrases_with_meanings(nouns, train)
    words = word_vectors([[word for word, _ in passage] for passage in passages], encoders.text)
    lessons.words.measure(words.float(), torch.full((len(words),), WORD), {})
    meant = pd.Index(names).get_indexer([meaning for phrase in passages for _, meaning in phrase])
    teach_words(lessons, words, torch.tensor(meant))
    points = [word.rstrip("?") in POINTING_WORDS for passage in passages for word, _ in passage]
    inputs = lessons.words.standardise(words.float(), torch.tensor(WORD))
    fit_logistic(lessons.words.linear, POINTS, inputs, points, POINTS_PENALTY)
    _teach_abuse(lessons, train, encoders.text)
    return lessons


def word_vectors(passages: Sequence[Sequence[str]], encoder: TextEncoder) -> Tensor:
    """[W, D] for all the words of short passages, in order."""
    return torch.cat([passage.vectors for passage in encoder.encode(passages)]).cpu()


def _phrases_with_meanings(nouns: pd.DataFrame, train: pd.DataFrame) -> list[list[tuple[str, str]]]:
    """The nouns in short phrases, and what people write beside pictures. No meaning is ""."""
    rng = random.Random(0)
    passages = [phrase for _ in range(PHRASES_A_NOUN) for phrase in phrases(nouns, rng)]
    meaning_of = nouns.groupby("word").meaning.first()
    for text in train.words[train.source == "wordings"]:
        passages.append([(w.clean, meaning_of.get(w.clean, "")) for w in split_words(text)])
    return passages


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
    layer = lessons.words.linear
    fit_logistic(layer, ABUSE, inputs, abusive, ABUSE_PENALTY)
    layer.weight[ABUSE] *= ABUSE_SHARPNESS
    layer.bias[ABUSE] *= ABUSE_SHARPNESS
