"""One post's analysis as HTML, for the Analyse tab and for export."""

import base64
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wvl.figures.style import picture_url
from wvl.media.reading import Reading
from wvl.model.config import Config
from wvl.paths import shipped
from wvl.result import Explanation, Result
from wvl.results.provenance import FORMAT_VERSION, Provenance, read_json
from wvl.views.html import render, static, stylesheet

CONTEXT_CHARACTERS = 160  # shown around the explained part of a long text
EXAMPLE_FILE = "example.json"


@dataclass(frozen=True)
class Example:
    """The panels of one finished analysis."""

    verdict: str
    effects: str
    attention: str
    provenance: Provenance
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(
        cls, result: Result, why: Explanation, captions: dict[str, str], provenance: Provenance
    ) -> "Example":
        top = render("example", reading=result.read, captions=captions) + verdict(result)
        return cls(top, effects(result, why), attention(result, why), provenance)

    @classmethod
    def shipped(cls, checkpoint_sha256: str) -> "Example | None":
        """The study's, if it was made with this checkpoint."""
        path = shipped("analysis") / EXAMPLE_FILE
        example = read_json(path, cls) if path.exists() else None
        return (
            example
            if example and example.provenance.checkpoint_sha256 == checkpoint_sha256
            else None
        )


def verdict(result: Result) -> str:
    return render("verdict", result=result)


def words_and_captions(
    reading: Reading,
    captions: dict[str, str] | None,
    config: Config,
    status: str = "being written…",
    problem: str = "",
) -> str:
    """`captions` is None until they are begun. While they are unfinished, `status` is "…"."""
    return render(
        "reading", reading=reading, captions=captions, config=config, status=status, problem=problem
    )


def effects(result: Result, why: Explanation) -> str:
    scores = [abs(effect.score) for effect in (*why.words, *why.regions, *why.moments)]
    passages = {
        c: list(_pieces(result.read, why, c)) for c, s in result.read.scripts.items() if s.words
    }
    cut = len(why.words) < sum(len(script.words) for script in result.read.scripts.values())
    return render(
        "effects", result=result, why=why, passages=passages, scale=max([1, *scores]), cut=cut
    )


def attention(result: Result, why: Explanation) -> str:
    return render(
        "attention", data=json.dumps(attention_data(result, why)) if result.attention else ""
    )


def attention_data(result: Result, why: Explanation) -> dict[str, Any]:
    """All that attention.js needs. A weight travels as one byte, its square root's."""
    return {
        "streams": {
            asks: {
                "tokens": [asdict(token) for token in found.queries],
                "pictures": [picture_url(picture) for picture in result.read.pictures(asks)],
            }
            for (asks, _), found in result.attention.items()
        },
        "label": why.label,
        "maps": [
            {
                "asks": asks,
                "answers": answers,
                "sharpness": found.sharpness,
                "off": why.heads[asks, answers],
                "weights": base64.b64encode(
                    np.rint(np.sqrt(found.weights) * 255).astype(np.uint8).tobytes()
                ).decode(),
            }
            for (asks, answers), found in result.attention.items()
        ],
    }


def comparison(before: Result, after: Result) -> str:
    return render("comparison", before=before, after=after)


def export(
    folder: Path, result: Result, why: Explanation, captions: dict[str, str], config: Config
) -> list[Path]:
    """The analysis as JSON, as one page that opens offline, and as an SVG for each direction."""
    from wvl.figures.attention import attention_figure  # matplotlib would slow the start

    explained = asdict(why) | {"heads": {"→".join(key): value for key, value in why.heads.items()}}
    maps = {
        "→".join(direction): {
            "queries": [token.label for token in found.queries],
            "keys": [token.label for token in found.keys],
            "weights": found.weights.astype(float).round(5).tolist(),
        }
        for direction, found in result.attention.items()
    }
    record = {"format_version": 1, "text": result.read.written("text"), **result.to_json()}
    record |= {"captions": captions, "explanation": explained, "attention": maps}
    sections = [
        verdict(result),
        words_and_captions(result.read, captions, config),
        effects(result, why),
        attention(result, why),
    ]
    files = {
        "analysis.json": json.dumps(record, ensure_ascii=False),
        "analysis.html": render(
            "export",
            text=result.read.written("text"),
            sections=sections,
            style=stylesheet(),
            script=static("attention.js"),
        ),
        **{
            f"attention-{a}-to-{b}.svg": attention_figure(result, (a, b))
            for a, b in result.attention
        },
    }
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    return [folder / name for name in files]


def _pieces(reading: Reading, why: Explanation, channel: str) -> Iterator[tuple[str, float | None]]:
    """The passage as written, cut into words with their scores and what lies between them."""
    script = reading.scripts[channel]
    scored = [
        (script.words[e.word], e.score)
        for e in why.words
        if e.channel == channel and e.word is not None
    ]
    at = max(0, scored[0][0].start - CONTEXT_CHARACTERS)
    yield "… " * (at > 0), None
    for word, score in scored:
        yield script.text[at : word.start], None
        yield word.text, score
        at = word.end
    yield (
        script.text[at : at + CONTEXT_CHARACTERS]
        + " …" * (at + CONTEXT_CHARACTERS < len(script.text)),
        None,
    )
