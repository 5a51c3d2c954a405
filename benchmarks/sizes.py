"""Ten times the input: time should grow no faster, and memory little. All through the command."""

from collections.abc import Iterator, Sequence

import pandas as pd

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, command, shown
from wvl.paths import home


def large_posts(inputs: Inputs) -> Iterator[Row]:
    text = " ".join(inputs.texts(2000))
    photos = [inputs.meme(0, size, "png") for size in ((17_000, 12_300), (5400, 3900))]
    pairs: list[tuple[str, str, Sequence[object]]] = [
        ("50,000 characters, against 5,000", "--text", [text[:50_000], text[:5000]]),
        ("a PNG of 209 megapixels, against 21", "--image", photos),
        ("a 5-minute clip, against 30 seconds", "--video", [inputs.clip(0, 300), inputs.clip(0)]),
    ]
    for work, option, pair in pairs:
        runs = [command("analyze", f"{option}={post}", *inputs.flags) for post in pair]
        yield Row(f"`analyze` {work}", *(f"{shown(s)}, {max(memory):.2f} GB" for s, memory in runs))


def long_tables(inputs: Inputs) -> Iterator[Row]:
    """Of very short posts, since it is the number of rows that is tried."""
    counts = inputs.many(100_000), inputs.many(10_000)
    for name in ("predict", "evaluate"):
        cells = []
        for count in counts:
            rows = inputs.corpus.sample(count, replace=True, random_state=inputs.seed)
            words = rows.words.str.split().str[:2].str.join(" ").replace("", "halo")
            table = home() / f"{name}-{count}.csv"
            pd.DataFrame({"text": words, "label": rows.label}).to_csv(table, index=False)
            seconds, memory = command(
                name, table, "--out", table.with_suffix(".out"), *inputs.flags
            )
            cells.append(f"{shown(seconds)}, {max(memory[len(memory) // 2 :]):.2f} GB")
        work = f"`{name}` {counts[0]:,} two-word posts, against {counts[1]:,}"
        yield Row(f"{work}; peak of the second half", *cells)
