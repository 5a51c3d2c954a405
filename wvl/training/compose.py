"""Multimodal posts, composed on the fly from the labelled parts of one split.

A post is as bad as its worst part. Every way of composing flags the same share of posts, and
pictures are drawn without regard to the label, so that neither a modality's presence nor a kind of
picture gives the label away.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import pandas as pd
import torch

from wvl.labels import NON_TOXIC, TOXIC, worst
from wvl.model.features import Features, Stream
from wvl.model.text import Passage
from wvl.model.vision import FRAME_GRID, pool_patches
from wvl.post import CHANNELS, MODALITIES
from wvl.training.pictures import Pictures

SUBSETS = [group for size in (1, 2, 3) for group in combinations(MODALITIES, size)]
FLAGGED_SHARE = 0.35  # HarMeme's own
WAYS = {"words": 0.42, "meme": 0.16, "pair": 0.42}  # more memes, and they are learnt by heart
CARRIERS = {"photo": 0.27, "drawn": 0.33, "stand-in": 0.28, "meme": 0.12}
QUIET = 0.8
FRAME_COUNTS = [1, 2, 2, 3, 4, 8]


@dataclass(frozen=True)
class Part:
    """Labelled words."""

    id: str
    label: str
    passage: Passage


@dataclass(frozen=True)
class Sample:
    """A labelled post, encoded."""

    features: Features
    label: str
    way: str = "real"  # or one of WAYS
    culprit: str | None = None  # the one bad modality, where that is known
    caption: str | None = None
    parts: dict[str, str] = field(default_factory=dict)  # ids, by channel or "image" or "video"


def describe(samples: Sequence[Sample], source: str) -> pd.DataFrame:
    """Rows for composed posts. `parts` names what each is made of, as in `text=smsa-12`."""
    return pd.DataFrame(
        {
            "id": [f"{source}-{number}" for number in range(len(samples))],
            "source": source,
            "label": [sample.label for sample in samples],
            "parts": [" ".join(map("=".join, sample.parts.items())) for sample in samples],
        }
    )


@dataclass
class _Draft:
    rng: random.Random
    words: dict[str, Part] = field(default_factory=dict)  # by channel
    pictures: dict[str, list[int]] = field(default_factory=dict)  # by modality


class Composer:
    def __init__(
        self, rows: pd.DataFrame, passages: dict[str, Passage], pictures: Pictures
    ) -> None:
        """`rows` and `pictures` are all of one split; `passages` has the rows' words, by id."""

        def parts(chosen: "pd.Series[bool]") -> list[Part]:
            found = rows[chosen & rows.id.isin(passages.keys())]
            return [
                Part(i, label, passages[i]) for i, label in zip(found.id, found.label, strict=True)
            ]

        plain, clean = ~rows.source.isin(["harmeme", "wordings"]), rows.label == NON_TOXIC
        self.flagged, self.harmless = parts(plain & ~clean), parts(plain & clean)
        # Beside a meme or a pair, a harmless text that the adapter flags would teach distrust.
        self.quiet = [
            part for part in self.harmless if part.passage.verdict[-1].exp() > QUIET
        ] or self.harmless
        self.wordings = {
            kind: parts(rows.kind == kind) for kind in ("likeness", "beside", "overlay")
        }
        self.pictures: list[Any] = list(pictures.rows.itertuples())
        self.tokens, self.frames = pictures.tokens, pool_patches(pictures.tokens, FRAME_GRID)
        place = {picture.id: at for at, picture in enumerate(self.pictures)}
        memes = parts(rows.source == "harmeme")
        self.memes = [(part, place[part.id]) for part in memes if part.id in place]
        self.carriers: dict[tuple[str, bool], list[int]] = {}  # by kind, and whether unflattering
        harmless_memes = {at for part, at in self.memes if part.label == NON_TOXIC}
        for at, picture in enumerate(self.pictures):
            if picture.kind != "meme" or at in harmless_memes:
                self.carriers.setdefault((picture.kind, picture.unflattering), []).append(at)

    def draw(self, count: int, rng: random.Random) -> list[Sample]:
        ways = {"words": self.of_words, "meme": self.of_meme, "pair": self.of_pair}
        return [ways[way](rng) for way in rng.choices(list(WAYS), list(WAYS.values()), k=count)]

    def of_words(self, rng: random.Random, modalities: Sequence[str] = ()) -> Sample:
        """Words carry the label, typed, printed, shown or spoken; the other parts are harmless."""
        modalities = modalities or rng.choice(SUBSETS)
        bad = []
        if rng.random() < FLAGGED_SHARE:
            bad = rng.sample(modalities, min(len(modalities), 1 + (rng.random() < 0.1)))
        draft = _Draft(rng)
        for modality in modalities:
            self._add(
                draft,
                modality,
                rng.choice(self.flagged) if modality in bad else None,
                self.harmless,
            )
        label = worst(part.label for part in draft.words.values())
        return self._finish(draft, label, "words", bad[0] if len(bad) == 1 else None)

    def of_meme(self, rng: random.Random) -> Sample:
        """A HarMeme picture with its own words, as the image or as a still in a clip."""
        part, picture = rng.choice(self.memes)
        where = "image" if rng.random() < 0.8 else "video"
        draft = _Draft(rng, {f"{where}_text": part}, {where: [picture]})
        self._add_company(draft, 0.25)
        return self._finish(draft, part.label, "meme", None if part.label == NON_TOXIC else where)

    def of_pair(self, rng: random.Random) -> Sample:
        """Words that liken someone to the picture are toxic beside an unflattering one."""
        cases = [(True, True), (True, False), (False, True), (False, False)]
        likens, unflattering = rng.choices(cases, [FLAGGED_SHARE, 0.28, 0.3, 0.07])[0]
        others = rng.choice([self.wordings["beside"], self.quiet])
        part = rng.choice(self.wordings["likeness"] if likens else others)
        where = "image" if rng.random() < 0.8 else "video"
        channel = "text" if rng.random() < 0.85 else f"{where}_text"
        draft = _Draft(rng, {channel: part}, {where: self._carrier(rng, where, unflattering)})
        self._add_company(draft, 0.1)
        return self._finish(draft, TOXIC if likens and unflattering else NON_TOXIC, "pair")

    def pair(self, wording: Part, unflattering: bool, rng: random.Random) -> Sample:
        """The wording, typed, beside a picture."""
        draft = _Draft(rng, {"text": wording}, {"image": self._carrier(rng, "image", unflattering)})
        likens = any(wording is part for part in self.wordings["likeness"])
        return self._finish(draft, TOXIC if likens and unflattering else NON_TOXIC, "pair")

    def _add_company(self, draft: _Draft, chance: float) -> None:
        for modality in MODALITIES:
            taken = modality in draft.pictures or modality in draft.words
            if not taken and draft.rng.random() < chance:
                self._add(draft, modality, None, self.quiet, unflattering=False)

    def _add(
        self,
        draft: _Draft,
        modality: str,
        bad: Part | None,
        harmless: list[Part],
        unflattering: bool | None = None,
    ) -> None:
        rng = draft.rng
        if modality == "text":
            draft.words["text"] = bad or rng.choice(harmless)
            return
        channels = ["image_text"] if modality == "image" else ["video_text", "speech"]
        rng.shuffle(channels)
        pixels = rng.random() < 0.85
        for number, channel in enumerate(channels):
            if number == 0 and bad:
                draft.words[channel] = bad
            elif rng.random() < 0.5 or (number == 0 and not pixels):
                marked = channel != "speech" and rng.random() < 0.25
                draft.words[channel] = rng.choice(self.wordings["overlay"] if marked else harmless)
        if pixels:
            animal = rng.random() < 0.3 if unflattering is None else unflattering
            draft.pictures[modality] = self._carrier(rng, modality, animal)

    def _carrier(self, rng: random.Random, modality: str, unflattering: bool) -> list[int]:
        kinds = [kind for kind in CARRIERS if (kind, unflattering) in self.carriers]
        (kind,) = rng.choices(kinds, [CARRIERS[kind] for kind in kinds])
        scenes = rng.choices(self.carriers[kind, unflattering], k=rng.choice([1, 2]))
        count = 1 if modality == "image" else rng.choice(FRAME_COUNTS)
        return [scenes[frame * len(scenes) // count] for frame in range(count)]

    def _finish(self, draft: _Draft, label: str, way: str, culprit: str | None = None) -> Sample:
        features: Features = {}
        for modality in MODALITIES:
            channels = [c for c in CHANNELS if CHANNELS[c] == modality and c in draft.words]
            passages = {channel: draft.words[channel].passage for channel in channels}
            if chosen := draft.pictures.get(modality):
                tokens = self.tokens if modality == "image" else self.frames
                moments = [
                    (n + 0.5) / len(chosen) * (modality == "video") for n in range(len(chosen))
                ]
                pictures = (
                    tokens[chosen[0], None] if len(chosen) == 1 else tokens[torch.tensor(chosen)]
                )
                features[modality] = Stream(passages, pictures, tuple(moments))
            elif passages:
                features[modality] = Stream(passages)
        seen = {modality: self.pictures[chosen[0]] for modality, chosen in draft.pictures.items()}
        captions = next(iter(seen.values())).captions if len(seen) == 1 else []
        parts = {channel: part.id for channel, part in draft.words.items()}
        parts |= {modality: picture.id for modality, picture in seen.items()}
        caption = draft.rng.choice(captions) if captions else None
        return Sample(features, label, way, culprit, caption, parts)
