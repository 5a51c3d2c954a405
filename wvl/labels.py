"""The three classes, and labels that allow several of them, written `toxic|neutral`."""

import re
from collections.abc import Iterable

TOXIC, NEUTRAL, NON_TOXIC = LABELS = ("toxic", "neutral", "non-toxic")  # worst first
FLAGGED = f"{TOXIC}|{NEUTRAL}"
NOT_TOXIC = f"{NEUTRAL}|{NON_TOXIC}"
MEANINGS = {
    TOXIC: "attacks, insults, threatens or degrades a person or a group",
    NEUTRAL: "borderline: swearing or crudeness aimed at no one, or raters split",
    NON_TOXIC: "benign, including plain facts and civil criticism",
}
PROBABILITY_COLUMNS = ["p_" + label.replace("-", "_") for label in LABELS]
_NAMES = {label.replace("-", ""): label for label in LABELS} | {
    "toksik": TOXIC,
    "netral": NEUTRAL,
    "nontoksik": NON_TOXIC,
    "tidaktoksik": NON_TOXIC,
    "nottoxic": NON_TOXIC,
}


def parse_label(text: str) -> str:
    """`Non toxic` as `non-toxic`, `neutral | TOXIC` as `toxic|neutral`; any other as it is."""
    parts = {_NAMES.get(re.sub(r"[\W_]", "", part.lower())) for part in text.split("|")}
    if None in parts:
        return text
    return "|".join(label for label in LABELS if label in parts)


def is_label(text: str) -> bool:
    return set(text.split("|")) <= set(LABELS)


def allowed(label: str) -> list[bool]:
    """For each class, whether the label allows it."""
    return [name in label.split("|") for name in LABELS]


def worst(labels: Iterable[str]) -> str:
    """The label of a post made of these parts: it is as bad as its worst part."""
    ranks = {LABELS.index(NON_TOXIC)}
    for label in labels:
        ranks = {min(rank, LABELS.index(name)) for rank in ranks for name in label.split("|")}
    return "|".join(LABELS[rank] for rank in sorted(ranks))
