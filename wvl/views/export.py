"""An analysis as files: JSON, one page that opens offline, and an SVG for each direction."""

import json
from dataclasses import asdict
from typing import Any

from wvl.result import Explanation, Result
from wvl.views.analysis import Analysis, effects_alone, explained_panels, side_by_side, verdict
from wvl.views.attention import attention
from wvl.views.attention_figure import attention_figure
from wvl.views.html import render, static, stylesheet

FORMAT_VERSION = 2  # of analysis.json; in 1, the effects of words and regions were in log-odds
WEIGHT_DECIMALS = 5


def export(analysis: Analysis, beside: Analysis | None = None) -> dict[str, str]:
    """The contents of each file, by its name."""
    record = {"format_version": FORMAT_VERSION, **_record(analysis)}
    sections = list(explained_panels(analysis).values())
    if beside:
        record["beside"] = _record(beside)
        sections.append(side_by_side(analysis, beside))
    page = _page(sections, analysis.result.read.written("text"))
    files = {"analysis.json": json.dumps(record, ensure_ascii=False), "analysis.html": page}
    for queries, keys in analysis.result.attention:
        figure = attention_figure(analysis.result, analysis.why, (queries, keys))
        files[f"attention-{queries}-to-{keys}.svg"] = figure
    return files


def result_page(result: Result) -> str:
    """The label and the attention view, as one page for a notebook."""
    return _page([verdict(result), attention(result)], result.read.written("text"))


def explanation_page(why: Explanation) -> str:
    """The effects, as one page for a notebook."""
    return _page([effects_alone(why)])


def _page(sections: list[str], text: str = "") -> str:
    return render(
        "analyse/export",
        text=text,
        sections=sections,
        style=stylesheet(),
        script=static("attention.js"),
    )


def _record(analysis: Analysis) -> dict[str, Any]:
    result, why = analysis.result, analysis.why
    heads = {"→".join(direction): effects for direction, effects in why.heads.items()}
    maps = {
        "→".join(direction): {
            "queries": [token.label for token in found.queries],
            "keys": [token.label for token in found.keys],
            "lessons": found.lessons,
            "weights": found.weights.astype(float).round(WEIGHT_DECIMALS).tolist(),
        }
        for direction, found in result.attention.items()
    }
    return {
        "model": {"name": analysis.about.name, "identity": analysis.about.identity},
        "text": result.read.written("text"),
        **result.to_json(),
        "captions": analysis.captions or {},
        "explanation": asdict(why) | {"heads": heads},
        "attention": maps,
    }
