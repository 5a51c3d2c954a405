"""Word effects for a classifier that can only be asked about texts."""

import numpy as np

from wvl.evaluation.classifiers import TextClassifier
from wvl.inference.explain import MAX_EXPLAINED
from wvl.inference.shapley import Coalitions, sampled_shapley
from wvl.labels import LABELS
from wvl.media.reading import Reading
from wvl.media.text import Word
from wvl.post import CHANNELS
from wvl.result import Effect

Player = tuple[str, int, Word]  # a word's channel, its number there, and the word


def word_effects(classifier: TextClassifier, reading: Reading, label: str) -> tuple[Effect, ...]:
    """Each word's Shapley value for the probability of `label`. A word left out is deleted.

    Of a long post, only the stretch that is most toxic alone is explained.
    """
    every = [
        (channel, at, word)
        for channel in CHANNELS
        if channel in reading.scripts
        for at, word in enumerate(reading.scripts[channel].words)
    ]
    players = every
    if len(every) > MAX_EXPLAINED:
        stretches = [every[at : at + MAX_EXPLAINED] for at in range(0, len(every), MAX_EXPLAINED)]
        texts = [_with_only(reading, stretch) for stretch in stretches]
        players = stretches[int(classifier.probabilities(texts)[:, 0].argmax())]

    def value(coalitions: Coalitions) -> list[float]:
        kept = ([players[at] for at in np.flatnonzero(row)] for row in coalitions)
        texts = [_with_only(reading, words) for words in kept]
        return list(classifier.probabilities(texts)[:, LABELS.index(label)])

    scores = sampled_shapley(value, len(players)).tolist()
    return tuple(
        Effect(CHANNELS[channel], word.text, score, channel, at, word.box, word.seconds)
        for (channel, at, word), score in zip(players, scores, strict=True)
    )


def _with_only(reading: Reading, kept: list[Player]) -> str:
    """These words as written, each with the punctuation and links that follow it."""
    pieces = []
    for channel, at, word in kept:
        script = reading.scripts[channel]
        start = word.start if at else 0
        if at + 1 < len(script.words):
            pieces.append(script.text[start : script.words[at + 1].start])
        else:
            pieces.append(script.text[start:] + " ")
    return "".join(pieces).strip()
