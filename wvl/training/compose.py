"""Multimodal posts, composed on the fly from the labelled parts of one split.

A post is as bad as its worst part. Every kind of post flags the same share of posts, and
pictures are drawn without regard to the label, so that neither a modality's presence nor a kind of
picture gives the label away.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from wvl.corpus.sources import MEME_SOURCES
from wvl.files import fingerprint
from wvl.labels import NON_TOXIC, NOT_TOXIC, TOXIC, worst
from wvl.model.features import Features, Stream
from wvl.model.text import Passage
from wvl.model.vision import pool_patches
from wvl.post import CHANNELS, MODALITIES
from wvl.training.pictures import Pictures

SUBSETS = [group for size in (1, 2, 3) for group in combinations(MODALITIES, size)]
FLAGGED_SHARE = 0.35  # HarMeme's own
# The shares of the kinds of post. With more memes, they are learnt by heart.
MIX = {"words": 0.22, "meme": 0.26, "reworded meme": 0.16, "pair": 0.36}
PICTURE_MIX = {"photo": 0.36, "small photo": 0.24, "drawn": 0.26, "meme": 0.14}
# Of pairs: words that liken someone to the picture or not, and an unflattering picture or not.
PAIR_MIX = {
    (True, True): FLAGGED_SHARE,
    (True, False): 0.35,
    (False, True): 0.22,
    (False, False): 0.08,
}
UNFLATTERING_MIX = {True: 0.3, False: 0.6, None: 0.1}  # of the pictures beside other words
QUIET = 0.8  # P(non-toxic) from which the adapter is sure that words are harmless
FRAME_COUNTS = [1, 1, 1, 2, 2, 2, 3, 6]
# The chance of each choice in composing a post.
IN_A_CLIP, PAIR_TYPED, TWO_BAD_PARTS, WITH_PIXELS, MORE_WORDS = 0.2, 0.65, 0.1, 0.85, 0.5
OVERLAY, MEME_COMPANY, PAIR_COMPANY, WORDLESS_MEME = 0.25, 0.2, 0.1, 0.15
LIKENS_TO_NOTHING = 0.8  # share of lone harmless texts that say "looks like you", with no picture


@dataclass(frozen=True)
class Text:
    """Labelled words."""

    id: str
    label: str
    passage: Passage


class Clues(NamedTuple):
    """The two facts that decide a pair, and the modality that holds its words."""

    modality: str
    likens: bool
    unflattering: bool


@dataclass(frozen=True)
class Sample:
    """A labelled post, encoded."""

    features: Features
    label: str
    kind: str = "real"  # or, if it is composed, "words", "meme" or "pair"
    culprit: str | None = None  # the one bad modality, where that is known
    caption: str | None = None
    parts: dict[str, str] = field(default_factory=dict)  # ids, by channel or "image" or "video"
    clues: Clues | None = None


def describe(samples: Sequence[Sample], source: str) -> pd.DataFrame:
    """Rows for composed posts. `parts` names what each is made of, as in `text=smsa-12`.

    An id changes with the parts, so that a note never moves to another post of a later study.
    """
    parts = [" ".join(map("=".join, sample.parts.items())) for sample in samples]
    ids = [f"{source}-{number}-{fingerprint([made])[:6]}" for number, made in enumerate(parts)]
    labels = [sample.label for sample in samples]
    return pd.DataFrame({"id": ids, "source": source, "label": labels, "parts": parts})


@dataclass
class _Draft:
    rng: random.Random
    words: dict[str, Text] = field(default_factory=dict)  # by channel
    pictures: dict[str, list[int]] = field(default_factory=dict)  # by modality


class Composer:
    def __init__(
        self, rows: pd.DataFrame, passages: dict[str, Passage], pictures: Pictures, frame_grid: int
    ) -> None:
        """`rows` and `pictures` are all of one split; `passages` has the rows' words, by id."""

        def texts(chosen: "pd.Series[bool]") -> list[Text]:
            found = rows[chosen & rows.id.isin(passages.keys())]
            return [
                Text(i, label, passages[i]) for i, label in zip(found.id, found.label, strict=True)
            ]

        plain = ~rows.source.isin([*MEME_SOURCES, "wordings"]) & (rows.label != NOT_TOXIC)
        self.flagged = texts(plain & (rows.label != NON_TOXIC))
        self.harmless = texts(plain & (rows.label == NON_TOXIC))
        # Beside a meme or a pair, a harmless text that the adapter flags would teach distrust.
        quiet = [text for text in self.harmless if text.passage.verdict[-1].exp() > QUIET]
        self.quiet = quiet or self.harmless
        self.wordings = {
            kind: texts(rows.kind == kind) for kind in ("likeness", "beside", "overlay")
        }
        self.pictures: list[Any] = list(pictures.rows.itertuples())
        self.tokens, self.frames = pictures.tokens, pool_patches(pictures.tokens, frame_grid)
        place = {picture.id: at for at, picture in enumerate(self.pictures)}
        memes = (
            [(text, place[text.id]) for text in texts(rows.source == source) if text.id in place]
            for source in MEME_SOURCES
        )
        self.memes = [of_source for of_source in memes if of_source]
        self.carriers: dict[tuple[str, bool | None], list[int]] = {}  # by kind, and `unflattering`
        for at, picture in enumerate(self.pictures):
            known = None if pd.isna(picture.unflattering) else bool(picture.unflattering)
            # Nobody is insulted by being likened to the person in a meme.
            key = picture.kind, False if picture.kind == "meme" else known
            self.carriers.setdefault(key, []).append(at)

    def draw(self, count: int, rng: random.Random) -> list[Sample]:
        compose = {"words": self.of_words, "pair": self.of_pair}
        if self.memes:
            compose |= {"meme": self.of_meme, "reworded meme": self.of_reworded_meme}
        kinds = rng.choices(list(compose), [MIX[kind] for kind in compose], k=count)
        return [compose[kind](rng) for kind in kinds]

    def of_words(self, rng: random.Random, modalities: Sequence[str] = ()) -> Sample:
        """Words carry the label, typed, printed, shown or spoken; the other parts are harmless."""
        modalities = modalities or rng.choice(SUBSETS)
        bad = []
        if rng.random() < FLAGGED_SHARE:
            count = 2 if rng.random() < TWO_BAD_PARTS else 1
            bad = rng.sample(modalities, min(len(modalities), count))
        likens = tuple(modalities) == ("text",) and rng.random() < LIKENS_TO_NOTHING
        harmless = self.wordings["likeness"] if likens else self.harmless
        draft = _Draft(rng)
        for modality in modalities:
            flagged = rng.choice(self.flagged) if modality in bad else None
            (unflattering,) = rng.choices(list(UNFLATTERING_MIX), list(UNFLATTERING_MIX.values()))
            self._add(draft, modality, flagged, harmless, unflattering)
        label = worst(text.label for text in draft.words.values())
        return self._finish(draft, label, "words", bad[0] if len(bad) == 1 else None)

    def of_meme(self, rng: random.Random) -> Sample:
        """A meme's picture with its own words, as the image or as a still in a clip."""
        text, picture = self._meme(rng)
        where = _image_or_video(rng)
        draft = _Draft(rng, {f"{where}_text": text}, {where: [picture]})
        self._add_company(draft, MEME_COMPANY)
        return self._finish(draft, text.label, "meme", None if text.label == NON_TOXIC else where)

    def of_reworded_meme(self, rng: random.Random) -> Sample:
        """Any meme's picture under other words, or none: no face is toxic by itself."""
        _, picture = self._meme(rng)
        where = _image_or_video(rng)
        channel = rng.choice([f"{where}_text", f"{where}_text", "text"])
        draft = _Draft(rng, {}, {where: [picture]})
        if rng.random() < FLAGGED_SHARE:
            draft.words[channel] = rng.choice(self.flagged)
        elif rng.random() > WORDLESS_MEME:
            draft.words[channel] = rng.choice(self.harmless)
        return self._finish(draft, worst(text.label for text in draft.words.values()), "words")

    def of_pair(self, rng: random.Random) -> Sample:
        """Words that liken someone to the picture are toxic beside an unflattering one."""
        likens, unflattering = rng.choices(list(PAIR_MIX), list(PAIR_MIX.values()))[0]
        others = rng.choice([self.wordings["beside"], self.quiet])
        text = rng.choice(self.wordings["likeness"] if likens else others)
        where = _image_or_video(rng)
        channel = "text" if rng.random() < PAIR_TYPED else f"{where}_text"
        draft = _Draft(rng, {channel: text}, {where: self._carrier(rng, where, unflattering)})
        self._add_company(draft, PAIR_COMPANY)
        clues = Clues(CHANNELS[channel], likens, unflattering)
        # The words are what insults, once they have seen the picture.
        label, culprit = (TOXIC, clues.modality) if likens and unflattering else (NON_TOXIC, None)
        return replace(self._finish(draft, label, "pair", culprit), clues=clues)

    def pair(self, wording: Text, picture: int, rng: random.Random) -> Sample:
        """The wording, typed, beside the picture with this number."""
        likens = any(wording is text for text in self.wordings["likeness"])
        insults = likens and self.pictures[picture].unflattering
        draft = _Draft(rng, {"text": wording}, {"image": [picture]})
        return self._finish(draft, TOXIC if insults else NON_TOXIC, "pair")

    def _meme(self, rng: random.Random) -> tuple[Text, int]:
        """A small source is drawn more often than its size alone would give."""
        (source,) = rng.choices(self.memes, [len(memes) ** 0.5 for memes in self.memes])
        return rng.choice(source)

    def _add_company(self, draft: _Draft, chance: float) -> None:
        for modality in MODALITIES:
            taken = modality in draft.pictures or modality in draft.words
            if not taken and draft.rng.random() < chance:
                self._add(draft, modality, None, self.quiet, unflattering=False)

    def _add(
        self,
        draft: _Draft,
        modality: str,
        bad: Text | None,
        harmless: list[Text],
        unflattering: bool | None,
    ) -> None:
        rng = draft.rng
        if modality == "text":
            draft.words["text"] = bad or rng.choice(harmless)
            return
        channels = ["image_text"] if modality == "image" else ["video_text", "speech"]
        rng.shuffle(channels)
        pixels = rng.random() < WITH_PIXELS
        for number, channel in enumerate(channels):
            if number == 0 and bad:
                draft.words[channel] = bad
            elif rng.random() < MORE_WORDS or (number == 0 and not pixels):
                marked = channel != "speech" and rng.random() < OVERLAY
                draft.words[channel] = rng.choice(self.wordings["overlay"] if marked else harmless)
        if pixels:
            draft.pictures[modality] = self._carrier(rng, modality, unflattering)

    def _carrier(self, rng: random.Random, modality: str, unflattering: bool | None) -> list[int]:
        kinds = [kind for kind in PICTURE_MIX if (kind, unflattering) in self.carriers]
        if not kinds:  # no picture is of unclear standing
            return self._carrier(rng, modality, False)
        (kind,) = rng.choices(kinds, [PICTURE_MIX[kind] for kind in kinds])
        scenes = rng.choices(self.carriers[kind, unflattering], k=rng.choice([1, 2]))
        count = 1 if modality == "image" else rng.choice(FRAME_COUNTS)
        return [scenes[frame * len(scenes) // count] for frame in range(count)]

    def _finish(self, draft: _Draft, label: str, kind: str, culprit: str | None = None) -> Sample:
        features: Features = {}
        for modality in MODALITIES:
            channels = [c for c in CHANNELS if CHANNELS[c] == modality and c in draft.words]
            passages = {channel: draft.words[channel].passage for channel in channels}
            chosen = draft.pictures.get(modality)
            if chosen and modality == "image":
                features[modality] = Stream(passages, self.tokens[chosen[0], None])
            elif chosen:
                moments = tuple((n + 0.5) / len(chosen) for n in range(len(chosen)))
                features[modality] = Stream(passages, self.frames[chosen], moments)
            elif passages:
                features[modality] = Stream(passages)
        seen = {modality: self.pictures[chosen[0]] for modality, chosen in draft.pictures.items()}
        captions = next(iter(seen.values())).captions if len(seen) == 1 else []
        parts = {channel: text.id for channel, text in draft.words.items()}
        parts |= {modality: picture.id for modality, picture in seen.items()}
        caption = draft.rng.choice(captions) if captions else None
        return Sample(features, label, kind, culprit, caption, parts)


def _image_or_video(rng: random.Random) -> str:
    return "video" if rng.random() < IN_A_CLIP else "image"
