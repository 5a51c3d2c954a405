"""From a table's own labels to ours."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from wvl.labels import is_label, parse_label
from wvl.tables.cells import NO_VALUE

MAX_LABELS = 100  # distinct ones that a survey keeps
SLIP_SHARE = 0.01  # an unknown label on more of the posts is a class, not a slip of the hand


def label_key(text: str) -> str:
    """`Not_Hate` as `not hate`, and a spreadsheet's `1.0` as `1`."""
    spaced = re.sub(r"(?<=\w)[\s_-]+", " ", text.strip().lower())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", spaced)


class Meanings:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {label_key(yours): ours for yours, ours in given.items()}

    def of(self, typed: str) -> str:
        """Our label, or nothing for no label, or else the label as typed."""
        if (key := label_key(typed)) in self._given:
            return parse_label(self._given[key])
        return "" if typed.lower() in NO_VALUE else parse_label(typed)


@dataclass
class Survey:
    """What one pass over a table found."""

    rows: int = 0
    labels: dict[str, list[str]] = field(default_factory=dict)  # each, with the table's names
    known: int = 0  # posts that have one of our labels
    unknown: Counter[str] = field(default_factory=Counter)  # posts by a label that is not ours
    first_ids: dict[str, str] = field(default_factory=dict)  # of the post with each such label

    def add(self, post: str, typed: str, label: str) -> None:
        self.rows += 1
        if not label:
            return
        if is_label(label):
            self.known += 1
            names = self.labels.setdefault(label, [])
            if len(names) < MAX_LABELS and label_key(typed) not in map(label_key, names):
                names.append(typed)
        elif label in self.unknown or len(self.unknown) < MAX_LABELS:
            self.unknown[label] += 1
            self.first_ids.setdefault(label, post)

    @property
    def has_unknown_classes(self) -> bool:
        """As against a few mistyped labels."""
        if not self.unknown:
            return False
        is_common = max(self.unknown.values()) > max(1, SLIP_SHARE * self.known)
        return is_common or self.unknown.total() > self.known or len(self.unknown) == MAX_LABELS
