"""One direction of cross-attention as a figure: every head's map, and where it looks."""

from math import isqrt

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from wvl.figures.canvas import figure, to_svg
from wvl.figures.style import COLOURS
from wvl.result import Result, Token

QUERY_LABELS, KEY_LABELS = 28, 64  # as many as fit


def attention_figure(result: Result, direction: tuple[str, str]) -> str:
    found, (asks, answers) = result.attention[direction], direction
    rows, columns = (
        [at for at, token in enumerate(tokens) if token.kind != "special"] or [0]
        for tokens in (found.queries, found.keys)
    )
    pictures = result.read.pictures(answers)
    patches = [at for at, token in enumerate(found.keys) if token.kind == "patch"]
    shades = LinearSegmentedColormap.from_list("", [COLOURS[answers] + "00", COLOURS[answers]])
    with figure(12 if pictures else 7, 2.8 * len(found.weights) + 1.5, layout=None) as plot:
        plot.suptitle(f"{asks.capitalize()} attends to {answers}")
        # Margins are fixed, and keys named once: laying out so many labels would take seconds.
        margins = {"left": 0.12 if pictures else 0.2, "right": 0.98, "top": 0.94, "bottom": 0.11}
        grid = plot.subplots(
            len(found.weights),
            1 + bool(pictures),
            squeeze=False,
            gridspec_kw=margins | {"wspace": 0.02, "width_ratios": [2, 1][: 1 + bool(pictures)]},
        )
        for head, (weights, axes) in enumerate(zip(found.weights, grid, strict=True), 1):
            shown = axes[0].imshow(
                weights[np.ix_(rows, columns)], shades, aspect="auto", interpolation="none", vmin=0
            )
            plot.colorbar(shown, ax=axes[0])
            axes[0].set_title(f"Head {head}", loc="left")
            axes[0].set_yticks(
                *_ticks([found.queries[at] for at in rows], QUERY_LABELS), fontsize=6
            )
            axes[0].set_xticks([])
            if pictures:
                side = isqrt(len(patches) // len(pictures))
                heat = np.hstack(list(weights[rows].mean(0)[patches].reshape(-1, side, side)))
                height, width, _ = pictures[0].shape
                for place, picture in enumerate(pictures):
                    small = picture[:: len(pictures) // 2 or 1, :: len(pictures) // 2 or 1]
                    axes[1].imshow(small, extent=(place * width, (place + 1) * width, height, 0))
                whole = (0, width * len(pictures), height, 0)
                axes[1].imshow(
                    heat, "inferno", alpha=0.6, extent=whole, interpolation="none", vmin=0
                )
                axes[1].set_title("Mean over the queries; brighter is more", loc="left")
                axes[1].set_axis_off()
        grid[-1, 0].set_xticks(
            *_ticks([found.keys[at] for at in columns], KEY_LABELS), fontsize=6, rotation=90
        )
        return to_svg(plot)


def _ticks(tokens: list[Token], room: int) -> tuple[list[int], list[str]]:
    """Words and whole pictures are named; a picture's patches follow it, row by row."""
    named: list[int] = []
    for at, token in enumerate(tokens):
        if token.kind != "patch" and (not named or at - named[-1] >= len(tokens) / room):
            named.append(at)
    return named, [tokens[at].label[:24] for at in named]
