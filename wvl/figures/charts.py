"""Plotly figures of runs. Their backgrounds are transparent, to suit a light or a dark page."""

from collections.abc import Iterator, Mapping
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from sklearn.metrics import precision_recall_curve, roc_curve

from wvl.figures.style import COLOURS
from wvl.labels import LABELS
from wvl.results.heads import HeadEffects
from wvl.results.intervals import Estimate, Floats
from wvl.results.reports import Report
from wvl.results.verdicts import FALSE_ALARM, MISS, OTHER_ERROR, RIGHT, Verdicts

POINTS = 300  # of one curve
HOVER_LETTERS = 80
GREY, FAINT = "#888888", "rgba(136, 136, 136, 0.2)"
# Okabe and Ito's palette, for runs and for a column's values.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", GREY]
DASHES = ["solid", "dash", "dot"]
SYMBOLS = ["circle", "diamond", "square", "cross", "triangle-up"]
OUTCOME_COLOURS = {
    RIGHT: "#AAAAAA",
    FALSE_ALARM: "#D55E00",
    MISS: "#0072B2",
    OTHER_ERROR: "#E0B000",
}
Runs = Mapping[str, Verdicts]  # by title; several are overlaid


def confusion(verdicts: Verdicts, rates: bool = False) -> go.Figure:
    """With `rates`, each cell is a share of its row."""
    counts = verdicts.matrix
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    cells = shares.map("{:.1%}".format) if rates else counts.map("{:,}".format)
    heatmap = go.Heatmap(
        z=(shares if rates else counts).to_numpy().tolist(),
        x=list(map(_plain, counts.columns)),
        y=list(map(_plain, counts.index)),
        text=cells.to_numpy().tolist(),
        texttemplate="%{text}",
        hovertemplate="True %{y}, said %{x}: %{text}<extra></extra>",
    )
    return _grid(heatmap, "Predicted", "True")


def roc(runs: Runs) -> go.Figure:
    """Each point's `customdata` is its threshold. With one class there is no curve."""
    lines = []
    for style, truth, chances in _one_against_rest(runs):
        false_alarms, hits, thresholds = roc_curve(truth, chances)
        lines.append(_curve(false_alarms, hits, np.minimum(thresholds, 1), style))
    return _unit_square(lines, "False-alarm rate", "Recall", diagonal=True)


def precision_recall(runs: Runs) -> go.Figure:
    """Each point's `customdata` is its threshold. With one class there is no curve."""
    lines = []
    for style, truth, chances in _one_against_rest(runs):
        precision, recall, thresholds = precision_recall_curve(truth, chances)
        lines.append(_curve(recall[:-1], precision[:-1], thresholds, style))
    return _unit_square(lines, "Recall", "Precision", diagonal=False)


def reliability(runs: Runs) -> go.Figure:
    lines = []
    for (title, verdicts), colour in zip(runs.items(), cycle(PALETTE)):
        bins = verdicts.scored.reliability()
        posts, confidence, right = bins[:, bins[0] > 0]
        line = go.Scatter(
            x=(confidence / posts).tolist(),
            y=(right / posts).tolist(),
            text=[f"{count:,.0f} posts" for count in posts],
            name=_plain(title),
            mode="lines+markers",
            line={"color": colour},
            hovertemplate="Confidence %{x:.2f}, right %{y:.2f}, %{text}<extra></extra>",
        )
        lines.append(line)
    return _unit_square(lines, "Confidence", "Share that is right", diagonal=True)


def differences(report: Report) -> go.Figure:
    """A table's last column with its intervals. Each point's `customdata` is its row's number."""
    names, numbers, figures = [], [], []
    for number, (name, *_, last) in enumerate(report.rows):
        if isinstance(last, Estimate) and last.value is not None:
            names.append(_plain(str(name)))
            numbers.append(number)
            figures.append([last.value, last.low, last.high])
    value, low, high = np.array(figures, float).reshape(-1, 3).T
    points = go.Scatter(
        x=value.tolist(),
        y=names,
        customdata=numbers,
        text=[f"[{a:.3f}, {b:.3f}]" for a, b in zip(low, high, strict=True)],
        error_x={"array": (high - value).tolist(), "arrayminus": (value - low).tolist()},
        mode="markers",
        marker={"color": PALETTE[0], "size": 9},
        hovertemplate="%{y}: %{x:.3f} %{text}<extra></extra>",
    )
    figure = _figure([points], _plain(report.columns[-1]), "")
    figure.update_xaxes(zeroline=True, zerolinecolor=GREY)
    figure.update_yaxes(type="category", autorange="reversed")
    return figure.update_layout(height=110 + 30 * len(names))


def scatter_map(places: pd.DataFrame, colours: pd.Series, hover: pd.Series) -> go.Figure:
    """`places` has `x` and `y`. Each point's `customdata` is its post's index in the run."""
    values = colours.loc[places.index].fillna("").astype(str)
    common = values.value_counts().index[: len(PALETTE) * len(SYMBOLS)]
    traces = []
    for number, value in enumerate(common):
        traces.append(_dots(places[values == value], hover, value or "(empty)", number))
    if not values.isin(common).all():
        traces.append(_dots(places[~values.isin(common)], hover, "(others)", len(PALETTE) - 1))
    figure = _figure(traces, "", "")
    figure.update_xaxes(visible=False)
    figure.update_yaxes(visible=False)
    return figure.update_layout(dragmode="lasso", height=520, showlegend=True)


def head_grid(study: HeadEffects) -> go.Figure:
    """Each cell's `customdata` is its direction and its head's number."""
    grid = study.grid
    taught = study.lessons.map(lambda lesson: lesson and f"<br>taught: {lesson}")
    heatmap = go.Heatmap(
        z=grid.to_numpy().tolist(),
        x=[f"head {head}" for head in grid.columns],
        y=list(grid.index),
        customdata=[[[direction, head] for head in grid.columns] for direction in grid.index],
        text=taught.to_numpy().tolist(),
        texttemplate="%{z:.3f}%{text}",
        hovertemplate="%{y}, %{x}: %{z:.4f}<extra></extra>",
    )
    return _grid(heatmap, "", "").update_layout(height=110 + 44 * len(grid))


def _grid(heatmap: go.Heatmap, x: str, y: str) -> go.Figure:
    """Cells shaded from 0, with the first row at the top."""
    shades = [[0, "#F2F7FB"], [1, PALETTE[0]]]
    heatmap.update(colorscale=shades, zmin=0, showscale=False, xgap=2, ygap=2)
    figure = _figure([heatmap], x, y)
    figure.update_xaxes(type="category", showgrid=False, showline=False)
    figure.update_yaxes(type="category", showgrid=False, showline=False, autorange="reversed")
    return figure


def _one_against_rest(runs: Runs) -> Iterator[tuple[dict[str, Any], Any, Floats]]:
    """For each curve: its name and line, which posts are in its class, and their scores."""
    for number, (title, verdicts) in enumerate(runs.items()):
        scored, names = verdicts.scored, verdicts.rule.names
        drawn = names[:1] if len(names) == 2 else names
        for index, name in enumerate(drawn):
            truth = scored.possible[scored.single, index]
            if truth.all() or not truth.any():
                continue
            if len(runs) == 1:
                label, colour = name, COLOURS[LABELS[index]]
            else:
                label = title if len(drawn) == 1 else f"{title}: {name}"
                colour = PALETTE[number % len(PALETTE)]
            style = {"name": _plain(label), "line": {"color": colour, "dash": DASHES[index]}}
            yield style, truth, scored.probabilities[scored.single, index]


def _curve(x: Floats, y: Floats, thresholds: Floats, style: dict[str, Any]) -> go.Scatter:
    some = np.unique(np.linspace(0, len(x) - 1, POINTS).astype(int))
    return go.Scatter(
        x=x[some].round(5).tolist(),
        y=y[some].round(5).tolist(),
        customdata=thresholds[some].tolist(),
        mode="lines",
        hovertemplate="%{x:.3f}, %{y:.3f} at a threshold of %{customdata:.3f}<extra></extra>",
        **style,
    )


def _dots(places: pd.DataFrame, hover: pd.Series, name: str, number: int) -> go.Scatter:
    colour = (COLOURS | OUTCOME_COLOURS).get(name, PALETTE[number % len(PALETTE)])
    marker = {"color": colour, "symbol": SYMBOLS[number % len(SYMBOLS)], "opacity": 0.75}
    if name == RIGHT:  # the errors must stand out, on a dark page too
        marker["opacity"] = 0.35
    elif name in OUTCOME_COLOURS:
        marker |= {"opacity": 1.0, "size": 9}
    return go.Scatter(
        x=places.x.round(3).tolist(),
        y=places.y.round(3).tolist(),
        customdata=places.index.tolist(),
        text=[_plain(text[:HOVER_LETTERS]) for text in hover.loc[places.index]],
        name=_plain(name),
        mode="markers",
        marker=marker,
        hovertemplate="%{text}<extra></extra>",
    )


def _unit_square(lines: list[go.Scatter], x: str, y: str, diagonal: bool) -> go.Figure:
    figure = _figure(lines, x, y)
    figure.update_xaxes(range=[-0.01, 1.02])
    figure.update_yaxes(range=[-0.01, 1.02])
    if diagonal:
        figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": GREY, "width": 1})
    return figure


def _figure(traces: list[Any], x: str, y: str) -> go.Figure:
    axis = {"gridcolor": FAINT, "linecolor": GREY, "zeroline": False, "automargin": True}
    layout = {
        "template": "none",
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "height": 340,
        "margin": {"l": 50, "r": 15, "t": 15, "b": 45},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02},
        "hovermode": "closest",
        "xaxis": axis | {"title": {"text": x}},
        "yaxis": axis | {"title": {"text": y}},
    }
    return go.Figure(traces, layout)


def _plain(text: str) -> str:
    """Plotly reads tags such as links in its labels."""
    return escape(text, quote=False)
