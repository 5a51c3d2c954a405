"""Speed and memory, measured side by side in one run: python -m benchmarks [NAME]..."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks import app, attention, browse, load, posts, sizes, tables, training
from benchmarks.inputs import Inputs
from benchmarks.measure import Row
from wvl.paths import home

DATA = home() / "data"
BENCHMARKS: dict[str, Callable[[Inputs], Iterable[Row]]] = {
    "label": posts.label,
    "avx2": posts.with_avx2_alone,
    "bulk": tables.bulk_text,
    "clips": tables.bulk_clips,
    "app": app.run,
    "load": load.run,
    "large": sizes.large_posts,
    "rows": sizes.long_tables,
    "ablation": training.ablation,
    "adapt": training.adapt,
    "browse": browse.run,
    "attention": attention.run,
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(BENCHMARKS)}.")] = None,
    data: Annotated[Path, typer.Option(help="The public data sets.")] = DATA,
    drawn: Annotated[Path, typer.Option(help="Where drawn inputs are kept.")] = Path("runs/inputs"),
    seed: Annotated[int, typer.Option(help="Another gives other inputs.")] = 1,
    few: Annotated[bool, typer.Option("--few", help="A fifth of the inputs.")] = False,
) -> None:
    rows = sys.stdout  # the product's own progress goes to stderr
    inputs = Inputs(data.resolve(), drawn.resolve(), seed, few)
    for name in names or BENCHMARKS:
        with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            os.environ["WVL_HOME"] = folder  # so that nothing has been read before
            for row in BENCHMARKS[name](inputs):
                print(row, file=rows, flush=True)


if __name__ == "__main__":
    typer.run(main)
