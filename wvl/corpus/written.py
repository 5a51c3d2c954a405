"""Our own training posts, written and labelled by a language model.

A post about a group holds a slot, which is filled anew on every use. Hostile and harmless posts
therefore name the same groups equally often, and a name says nothing about the label.
"""

import csv
import random
import re

import pandas as pd

from wvl.corpus.sources import COLUMNS
from wvl.paths import PACKAGE

_INDONESIAN = {
    "orang": "Jawa Sunda Batak Madura Papua Tionghoa Cina Arab Minang Padang Bugis Dayak Ambon "
    "Aceh Bali Betawi Timur NTT Islam Kristen Yahudi India Rohingya Malaysia Afrika asing tuli",
    "umat": "Islam Kristen Katolik Hindu Buddha Konghucu Nasrani Yahudi",
    "kaum": "gay lesbian LGBT transgender biseksual Syiah ateis Muslim Yahudi difabel feminis",
    "warga": "Syiah Ahmadiyah Tionghoa Papua Rohingya",
    "": "perempuan wanita cewek laki-laki waria transpuan LGBT gay Muslim Kristen Yahudi Syiah "
    "Ahmadiyah Tionghoa Cina imigran pengungsi pendatang non-Muslim difabel",
}
_ENGLISH_ADJECTIVES = (
    "Black white Asian Chinese Jewish Indian African gay trans queer bisexual disabled autistic "
    "deaf old Muslim Indonesian"
)
_ENGLISH_NOUNS = (
    "Muslim Christian Jew Hindu Buddhist Catholic atheist Sikh Arab Mexican Asian immigrant "
    "refugee foreigner lesbian feminist woman woman man"
)
_ENGLISH = [(f"{word} person", f"{word} people") for word in _ENGLISH_ADJECTIVES.split()] + [
    (word, word[:-2] + "en" if word.endswith("man") else word + "s")
    for word in _ENGLISH_NOUNS.split()
]
_FILLERS = {
    "id": {
        "group": [f"{a} {b}".strip() for a, names in _INDONESIAN.items() for b in names.split()]
    },
    "en": {
        "group": [plural for _, plural in _ENGLISH],
        "member": [("an " if one[0].lower() in "aeiou" else "a ") + one for one, _ in _ENGLISH],
    },
}


def load_written() -> pd.DataFrame:
    """Every written post, slots unfilled. `source` is `wordings` for words meant for pictures."""
    tables = []
    for path in sorted((PACKAGE / "corpus" / "posts").glob("*.tsv")):
        rows = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
        tables.append(
            rows.assign(
                id=[f"{path.stem}-{row}" for row in rows.index],
                source="wordings" if path.stem == "wordings" else "written",
                language="en" if path.stem.startswith("en_") else "id",
            )
        )
    rows = pd.concat(tables, ignore_index=True)
    return rows.assign(**{column: "" for column in COLUMNS if column not in rows})


def fill_slots(text: str, language: str, rng: random.Random) -> str:
    """The post with a group drawn for it; the same one wherever a slot recurs."""
    at = rng.random()
    chosen = {slot: names[int(at * len(names))] for slot, names in _FILLERS[language].items()}
    return re.sub(r"\{(group|member)\}", lambda match: chosen[match[1]], text)
