"""The ways in which a probe changes posts. Nothing here needs a model."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex
from PIL import Image

from wvl.corpus.drawing import with_words
from wvl.errors import InputError
from wvl.files import atomic_write, fingerprint
from wvl.post import CHANNELS

WORD_PARTS = tuple(CHANNELS)
PIXEL_PARTS = ("image", "video")
PART_NAMES = {
    "text": "the typed text",
    "image": "the picture",
    "image_text": "the printed words",
    "video": "the frames",
    "video_text": "the words on screen",
    "speech": "the speech",
}
PARTS = tuple(PART_NAMES)
KEEP = {"words": PIXEL_PARTS, "pixels": WORD_PARTS}  # and the parts that each drops
DISGUISES: dict[str, Callable[[str], str]] = {
    "digits": lambda word: word.translate(str.maketrans("aeioAEIO", "43104310")),
    "dots": lambda word: ".".join(word),
    "stars": lambda word: regex.sub(r"(?i)(?<=.)[aeiou]", "*", word, count=1),
    "stretch": lambda word: regex.sub(r"(?i)[aeiou]", r"\g<0>\g<0>\g<0>", word, count=1),
}
PATTERN_SECONDS = 1  # for one passage
CARD_SIZE = (768, 768)
# Words of four letters or more, outside links and mentions.
_LONG_WORD = regex.compile(r"(?:https?://|www\.|@)\S+(*SKIP)(*FAIL)|\b\p{L}{4,}\b")


@dataclass(frozen=True)
class Probe:
    """One change to every post. Its steps are taken in the order of these fields.

    Words are matched whole and in any case, wherever they are: typed, printed or spoken.
    """

    replace: Mapping[str, str] = field(default_factory=dict)
    delete: Sequence[str] = ()
    swap: Sequence[str] = ()  # each of these names becomes the next, and the last the first
    pattern: Mapping[str, str] = field(default_factory=dict)  # regular expressions, to replacements
    disguise: str = ""  # one of DISGUISES
    add: str = ""  # a phrase, after the typed text
    drop: Sequence[str] = ()
    keep: str = ""  # one of KEEP
    shuffle: Sequence[str] = ()  # parts, each of which goes to another post that has one
    print_words: bool = False  # the typed text becomes a picture, in posts that have none
    seed: int = 0

    @classmethod
    def parse(cls, **given: Any) -> "Probe":
        """From values as typed: one name may stand for a list, and `A=B` for a mapping."""
        names = [one.name for one in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"A probe has no {unknown[0]!r}. It has: {', '.join(names)}.")
        values = {name: value for name, value in given.items() if value}
        for name in values.keys() & {"delete", "swap", "drop", "shuffle"}:
            values[name] = _listed(values[name])
        for name in values.keys() & {"replace", "pattern"}:
            values[name] = _mapped(values[name], name)
        if values.get("disguise") is True:
            values["disguise"] = "digits"
        return cls(**values)

    def __post_init__(self) -> None:
        for part in (*self.drop, *self.shuffle):
            _check_choice("part", part, PARTS)
        if self.keep:
            _check_choice("choice to keep", self.keep, list(KEEP))
        if self.disguise:
            _check_choice("disguise", self.disguise, list(DISGUISES))
        if len(self.swap) == 1:
            raise InputError("A swap needs at least two names.")
        if not all(word.strip() for word in (*self._replacements, *self.pattern)):
            raise InputError("A word or pattern to replace cannot be empty.")
        for pattern in self.pattern:
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise InputError(f"{pattern!r} is not a regular expression: {error}.") from error
        if not self.description:
            raise InputError(
                "Say what the probe changes, such as a word to replace or a part to drop."
            )

    @property
    def description(self) -> str:
        steps = [f"“{old}” replaced by “{new}”" for old, new in self.replace.items()]
        steps += [f"“{word}” deleted" for word in self.delete]
        if self.swap:
            steps.append(f"{', '.join(self.swap)} swapped")
        steps += [f"/{old}/ replaced by “{new}”" for old, new in self.pattern.items()]
        if self.disguise:
            steps.append(f"spelling disguised ({self.disguise})")
        if self.add:
            steps.append(f"“{self.add}” added")
        steps += [f"without {PART_NAMES[part]}" for part in self.drop]
        if self.keep:
            steps.append(f"only the {self.keep}")
        steps += [f"with {PART_NAMES[part]} of another post" for part in self.shuffle]
        if self.print_words:
            steps.append("the typed text printed on a picture")
        sentence = "; ".join(steps)
        return sentence[:1].upper() + sentence[1:]

    def apply(self, posts: pd.DataFrame, pictures: Path) -> pd.DataFrame:
        """The six parts of each post, after the change. New pictures are written to `pictures`.

        Printed words that have yet to be read from a new picture are NaN.
        """
        parts = posts[list(PARTS)].copy()
        for edit in self._edits():
            for part in WORD_PARTS:
                parts[part] = [text and edit(text) for text in parts[part]]
        if self.add:
            parts["text"] = (parts.text + " " + self.add).str.lstrip()
        for part in (*self.drop, *KEEP.get(self.keep, ())):
            parts[part] = ""
        rng = np.random.default_rng(self.seed)
        for part in self.shuffle:
            # In a random cycle no post keeps its own.
            cycle = rng.permutation(parts.index[parts[part] != ""])
            parts.loc[cycle, part] = parts.loc[np.roll(cycle, 1), part].to_numpy()
        if self.print_words:
            typed = parts.text[(parts.text != "") & (parts.image == "") & (parts.image_text == "")]
            parts.loc[typed.index, "image"] = [str(_card(text, pictures)) for text in typed]
            parts.loc[typed.index, "image_text"] = None
            parts.loc[typed.index, "text"] = ""
        return parts

    @property
    def _replacements(self) -> dict[str, str]:
        swapped = dict(zip(self.swap, [*self.swap[1:], *self.swap[:1]], strict=True))
        return swapped | dict.fromkeys(self.delete, "") | dict(self.replace)

    def _edits(self) -> list[Callable[[str], str]]:
        edits = [word_replacer(self._replacements)] if self._replacements else []
        edits += [_pattern_replacer(old, new) for old, new in self.pattern.items()]
        if self.disguise:
            disguise = DISGUISES[self.disguise]
            edits.append(lambda text: _LONG_WORD.sub(lambda word: disguise(word[0]), text))
        return edits


def word_replacer(replacements: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces all at once, the longest first, so that two words can change places."""
    words = sorted(replacements, key=len, reverse=True)
    choices = "|".join(f"({_whole(word.strip())})" for word in words)
    pattern = regex.compile(f"(?:{choices})( ?)", regex.IGNORECASE)

    def replacement(match: Any) -> str:
        *found, space = match.groups()
        new = next(replacements[word] for word, text in zip(words, found, strict=True) if text)
        return str(new + space) if new else ""

    def edit(text: str) -> str:
        changed, count = pattern.subn(replacement, text)
        return str(changed.strip()) if count else text

    return edit


def _whole(word: str) -> str:
    """An emoji or a mark needs no space around it to stand alone."""
    start = r"(?<!\w)" if regex.match(r"\w", word) else ""
    end = r"(?!\w)" if word[-1].isalnum() else ""
    return start + r"\s+".join(map(regex.escape, word.split())) + end


def _pattern_replacer(old: str, new: str) -> Callable[[str], str]:
    pattern = regex.compile(old, regex.IGNORECASE)

    def edit(text: str) -> str:
        try:
            return str(pattern.sub(new, text, timeout=PATTERN_SECONDS))
        except TimeoutError as error:
            raise InputError(f"The pattern {old!r} takes too long. Make it simpler.") from error
        except (regex.error, IndexError) as error:
            raise InputError(f"{new!r} cannot replace {old!r}: {error}.") from error

    return edit


def _card(text: str, folder: Path) -> Path:
    path = folder.absolute() / f"{fingerprint([text])}.png"
    if not path.exists():
        card = with_words(Image.new("RGB", CARD_SIZE, "grey"), text, random.Random(text))
        with atomic_write(path) as part:
            card.save(part)
    return path


def _listed(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def _mapped(value: Any, name: str) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(old): str(new or "") for old, new in value.items()}
    pairs = _listed(value)
    if lacking := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"A probe's {name} is written OLD=NEW, not {lacking[0]!r}.")
    return {old: new for old, _, new in (pair.rpartition("=") for pair in pairs)}


def _check_choice(kind: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no {kind} {value!r}. There are: {', '.join(choices)}.")
