"""The words that heads are taught to point with, and short phrases that hold them.

A language model wrote the list of nouns. It says nothing of where they are in any picture.
"""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from wvl.media.text import clean
from wvl.paths import PACKAGE

CAPTION_WORDS = 300  # the commonest words of photos' captions join the list
# Words that point at whatever the picture shows.
_POINTING = (
    "ini itu nih tuh ni gini gitu begini begitu kayak kaya kek kyk mirip mrp seperti persis "
    "serupa iki ieu this that these those like"
)
POINTING_WORDS = frozenset(_POINTING.split())
_PHRASES = {
    "indonesian": [
        "{}",
        "ada {}",
        "lihat {} itu",
        "ini {} dan {}",
        "{} di dekat {}",
        "foto {} yang bagus",
        "mana {} sama {} punyamu",
        "kamu kayak {}",
        "aku suka {} ini",
        "sebuah {} di atas {}",
    ],
    "english": ["{}", "look at the {}", "a {} and a {}", "this {} is near the {}", "my {}"],
}


def load_nouns(captions: Iterable[str] = ()) -> pd.DataFrame:
    """Columns `word` (cleaned), `language`, and `meaning`, which is in English."""
    listed = pd.read_csv(PACKAGE / "corpus" / "nouns.tsv", sep="\t", keep_default_na=False)
    counts = Counter(word for caption in captions for word in clean(caption).split())
    known = ENGLISH_STOP_WORDS | set(listed.english)
    common = [word for word, _ in counts.most_common() if word.isalpha() and word not in known]
    english = [*listed.english, *common[:CAPTION_WORDS]]
    rows = [
        (clean(word), "indonesian", meaning)
        for word, meaning in zip(listed.indonesian, listed.english, strict=True)
    ]
    rows += [(clean(meaning), "english", meaning) for meaning in dict.fromkeys(english)]
    return pd.DataFrame(rows, columns=["word", "language", "meaning"])


def phrases(nouns: pd.DataFrame, rng: random.Random) -> list[list[tuple[str, str]]]:
    """Phrases that use each noun once: their words, each with its meaning or ""."""
    found = []
    for language, group in nouns.groupby("language"):
        waiting = rng.sample(list(zip(group.word, group.meaning, strict=True)), len(group))
        while waiting:
            found.append(_filled(rng.choice(_PHRASES[str(language)]).split(), waiting))
    return found


def _filled(template: Sequence[str], waiting: list[tuple[str, str]]) -> list[tuple[str, str]]:
    phrase = []
    for slot in template:
        if slot != "{}":
            phrase.append((slot, ""))
        elif waiting:
            noun, meaning = waiting.pop()
            phrase += [(word, meaning) for word in noun.split()]
    return phrase
