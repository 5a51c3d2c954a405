"""Speed and memory, measured side by side in one run: python -m benchmarks [NAME]..."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.agreement import Disagreement
from benchmarks.inputs import Inputs
from benchmarks.random_weights import random_checkpoint
from wvl.cli.options import CheckpointName, Device
from wvl.media.processors import CORES
from wvl.model.hardware import Hardware
from wvl.paths import home

DATA = home() / "data"
# By module and function, so that only those that are run need their packages.
OF_THE_MODELS = {
    "overhead": "tables:without_backbone",
    "label": "posts:label",
    "caption": "posts:caption",
    "speech": "posts:speech",
    "bulk": "tables:bulk_text",
    "probe": "tables:probe",
    "clips": "tables:bulk_clips",
    "ablation": "training:ablation",
}
OF_THE_COMMANDS = {
    "avx2": "posts:with_avx2_alone",
    "large": "sizes:large_posts",
    "rows": "sizes:long_tables",
    "adapt": "training:adapt",
}
OF_THE_APP = {  # which has the shipped checkpoint
    "app": "app:run",
    "load": "load:run",
    "browse": "browse:run",
    "attention": "attention:run",
}
BENCHMARKS = {"check": "agreement:check"} | OF_THE_MODELS | OF_THE_COMMANDS | OF_THE_APP


def main(
    names: Annotated[list[str] | None, Argument(help=f"Of {', '.join(BENCHMARKS)}.")] = None,
    data: Annotated[Path, Option(help="The public data sets.")] = DATA,
    drawn: Annotated[Path, Option(help="Where drawn inputs are kept.")] = Path("runs/inputs"),
    seed: Annotated[int, Option(help="Another gives other inputs.")] = 1,
    few: Annotated[bool, Option("--few", help="A fifth of the inputs.")] = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
    random_weights: Annotated[
        bool, Option("--random-weights", help="The real architectures, with nothing downloaded.")
    ] = False,
    tiny: Annotated[
        bool, Option("--tiny", help="Tiny random models, to try the benchmarks themselves.")
    ] = False,
    check: Annotated[
        bool, Option(help="On a GPU, first compare its answers with the CPU's.")
    ] = True,
) -> None:
    is_random = random_weights or tiny
    if is_random and checkpoint:
        raise typer.BadParameter("Give either --checkpoint or random weights.")
    known = [name for name in BENCHMARKS if name not in OF_THE_APP or not (is_random or checkpoint)]
    names = names or list(OF_THE_MODELS if is_random else known[1:])
    if unknown := [name for name in names if name not in known]:
        raise typer.BadParameter(f"{unknown[0]} is not among {', '.join(known)}.")

    hardware = Hardware.best(device)
    if check and hardware.device.type != "cpu":
        names = list(dict.fromkeys(["check", *names]))
    inputs = Inputs(data.resolve(), drawn.resolve(), seed, few, checkpoint, device)
    if is_random:
        folder = inputs.folder / ("tiny-weights" if tiny else "random-weights")
        made = random_checkpoint(folder, list(inputs.corpus.words), tiny)
        inputs = replace(inputs, checkpoint=str(made))
    weights = "tiny random" if tiny else "random" if is_random else "trained"
    posts = "real" if inputs.has_data else "model-written"
    print(f"{hardware.device}, {hardware.dtype}, {CORES} cores; {weights} weights; {posts} posts")
    try:
        for name in names:
            run(name, inputs)
    except Disagreement as error:
        sys.exit(f"{error} To time it all the same, add --no-check.")


def run(name: str, inputs: Inputs) -> None:
    rows = sys.stdout  # the product's own progress goes to stderr
    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        os.environ["WVL_HOME"] = folder  # so that nothing has been read before
        for row in resolve_name(f"benchmarks.{BENCHMARKS[name]}")(inputs):
            print(row, file=rows, flush=True)


if __name__ == "__main__":
    typer.run(main)
