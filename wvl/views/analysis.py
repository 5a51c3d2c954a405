"""One post's analysis as HTML, for the Analyse tab and for export."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from wvl.explore.listed import Listed
from wvl.figures.style import animation_url, picture_url
from wvl.media.reading import Reading
from wvl.model.config import Config
from wvl.paths import shipped
from wvl.post import CHANNELS, READ_CHANNELS
from wvl.result import Explanation, Result
from wvl.results.provenance import Provenance
from wvl.views.attention import PART_NAMES, attention
from wvl.views.html import CHANNEL_NAMES, render

Piece = tuple[str, float | None]  # a word with its effect, or what lies between words
CONTEXT_CHARACTERS = 160  # shown around the explained part of a long text
EXAMPLE_FILE = "example.json"
FULL_SHADE = 0.1  # the least effect that may be drawn at full strength, so that noise stays pale
SAME_PROBABILITY = 0.03  # a batch's rounding in bfloat16 moves a probability by up to this


@dataclass(frozen=True)
class About:
    """The model that answered, and where it ran."""

    name: str
    identity: str  # the hash of its weights, as a run records it
    device: str
    captioner: str = ""  # empty for a classifier that reads only words
    caption_language: str = ""
    note: str = ""

    @classmethod
    def of_checkpoint(cls, name: str, sha256: str, config: Config, device: str) -> "About":
        return cls(name, sha256, device, config.captioner.split("/")[-1], config.caption_language)


@dataclass(frozen=True)
class Analysis:
    about: About
    result: Result
    why: Explanation
    captions: dict[str, str] | None = None  # until they are written


@dataclass(frozen=True)
class Example:
    """The panels of the finished analysis that the page opens on."""

    verdict: str
    effects: str
    attention: str
    provenance: Provenance
    format_version: Literal[2]  # raise it when attention.js can no longer read what is stored

    @classmethod
    def of(
        cls, result: Result, why: Explanation, captions: dict[str, str], provenance: Provenance
    ) -> "Example":
        post = _render("example", reading=result.read, captions=captions)
        return cls(
            post + verdict(result), effects(result, why), attention(result, why), provenance, 2
        )

    @classmethod
    def shipped(cls, checkpoint_sha256: str) -> "Example | None":
        """The study's, if it was made with this checkpoint and for this page."""
        path = shipped("analysis") / EXAMPLE_FILE
        try:
            example = TypeAdapter(cls).validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return None
        return example if example.provenance.checkpoint_sha256 == checkpoint_sha256 else None


def label_panels(result: Result, about: About, listed: Listed | None) -> dict[str, str]:
    """All that needs only the label, by the id of the element that each goes in."""
    return {
        "verdict": verdict(result, about, listed),
        "reading": words_and_captions(result.read, about, {}, writing=True),
        "bench": _render("bench", reading=result.read, parts=parts_of(result.read)),
    }


def explained_panels(analysis: Analysis, listed: Listed | None = None) -> dict[str, str]:
    """Likewise, once the effects are known. The verdict then also says where they were computed."""
    result, about, captions = analysis.result, analysis.about, analysis.captions
    return {
        "verdict": verdict(result, about, listed),
        "reading": words_and_captions(result.read, about, captions or {}, captions is None),
        "effects": effects(result, analysis.why),
        "attention": attention(result, analysis.why),
    }


def verdict(result: Result, about: About | None = None, listed: Listed | None = None) -> str:
    found = differences(listed, result, about) if listed and about else []
    return _render("verdict", result=result, about=about, listed=listed, differences=found)


def provisional(result: Result) -> str:
    return _render("provisional", result=result)


def words_and_captions(
    reading: Reading, about: About, captions: dict[str, str], writing: bool = False
) -> str:
    return _render("reading", reading=reading, about=about, captions=captions, writing=writing)


def effects(result: Result, why: Explanation) -> str:
    reading = result.read
    words = sum(len(script.words) for script in reading.scripts.values())
    return _render(
        "effects",
        reading=reading,
        why=why,
        passages=_passages(reading, why),
        scale=_scale(why),
        partly_measured=len(why.words) < words,
    )


def effects_alone(why: Explanation) -> str:
    """Without the post at hand: its measured words in order, and no pictures."""
    passages: dict[str, list[Piece]] = {}
    for word in why.words:
        pieces = passages.setdefault(word.channel or "text", [])
        pieces += [(word.text, word.score), (" ", None)]
    return _render(
        "effects",
        reading=None,
        why=why,
        passages=passages,
        scale=_scale(why),
        partly_measured=False,
    )


def side_by_side(*analyses: Analysis) -> str:
    columns = [(one, _passages(one.result.read, one.why), _scale(one.why)) for one in analyses]
    return _render("beside", columns=columns)


def comparison(answers: dict[str, tuple[Result, Result]]) -> str:
    """Each model's answer before and after a change, by the model's name."""
    return _render("comparison", answers=answers)


def preview_url(pictures: Sequence[NDArray[np.uint8]]) -> str:
    """A picture, or a clip's frames in turn, as any browser shows them. Sound alone gives ""."""
    if not pictures:
        return ""
    return picture_url(pictures[0]) if len(pictures) == 1 else animation_url(pictures)


def parts_of(reading: Reading) -> list[str]:
    """The parts that hold words or pixels."""
    present = {channel for channel, script in reading.scripts.items() if script.words}
    present |= {modality for modality in ("image", "video") if reading.pictures(modality)}
    return [part for part in PART_NAMES if part in present]


def differences(listed: Listed, result: Result, about: About) -> list[str]:
    """How this analysis differs from the one that the run lists, a sentence each."""
    found = list(listed.differences)
    if not listed.model:
        found.append("The run does not say which model scored it.")
    elif listed.model != about.identity:
        found.append(f"The run was scored by another model than {about.name}.")
    for channel in READ_CHANNELS:
        then = listed.words.get(channel)
        if then is not None and then.split() != result.read.written(channel).split():
            had = f"“{then}”" if then else "none"
            found.append(f"Other words were read now. {CHANNEL_NAMES[channel]}, the run had {had}.")
    now = result.probabilities.get(listed.predicted, listed.probability)
    if not found and abs(now - listed.probability) > SAME_PROBABILITY:
        found.append(
            "The model and the words are the run's, but the probability differs. A file may have "
            "changed, or the run was scored by another version of the app."
        )
    return found


def percentages(shares: Mapping[str, float]) -> dict[str, int]:
    """Whole numbers that add up to 100: those with the largest remainders are rounded up."""
    total = sum(shares.values())
    exact = {name: 100 * share / total for name, share in shares.items()}
    rounded = {name: floor(value) for name, value in exact.items()}
    by_remainder = sorted(exact, key=lambda name: rounded[name] - exact[name])
    for name in by_remainder[: 100 - sum(rounded.values())]:
        rounded[name] += 1
    return rounded


def _render(template: str, **values: Any) -> str:
    return render(f"analyse/{template}", percentages=percentages, PART_NAMES=PART_NAMES, **values)


def _scale(why: Explanation) -> float:
    """The effect that is drawn at full strength."""
    scores = [abs(effect.score) for effect in (*why.words, *why.regions, *why.moments)]
    return max([FULL_SHADE, *scores])


def _passages(reading: Reading, why: Explanation) -> dict[str, list[Piece]]:
    measured = {effect.channel for effect in why.words}
    return {
        channel: list(_pieces(reading, why, channel)) for channel in CHANNELS if channel in measured
    }


def _pieces(reading: Reading, why: Explanation, channel: str) -> Iterator[Piece]:
    """The passage as written, cut into words with their scores and what lies between them."""
    script = reading.scripts[channel]
    scored = [
        (script.words[effect.word], effect.score)
        for effect in why.words
        if effect.channel == channel and effect.word is not None
    ]
    first_word, _ = scored[0]
    position = max(0, first_word.start - CONTEXT_CHARACTERS)
    if position > 0:
        yield "… ", None
    for word, score in scored:
        yield script.text[position : word.start], None
        yield word.text, score
        position = word.end
    yield script.text[position : position + CONTEXT_CHARACTERS], None
    if position + CONTEXT_CHARACTERS < len(script.text):
        yield " …", None
