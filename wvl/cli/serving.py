"""The commands that start the app, and that label one post."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from wvl.cli.options import (
    CheckpointName,
    Device,
)
from wvl.post import Post

commands = typer.Typer()


@commands.command()
def app(
    checkpoint: CheckpointName = None,
    results: Annotated[
        list[Path] | None, Option(help="A result folder to open. Repeatable.")
    ] = None,
    device: Device = None,
    password: Annotated[
        str | None, Option(envvar="WVL_PASSWORD", help="Ask every visitor for this.")
    ] = None,
) -> None:
    """Start the app."""
    from wvl.ui.app import launch

    launch(checkpoint, results or [], device, password)


@commands.command()
def analyze(
    text: str | None = None,
    image: Path | None = None,
    video: Path | None = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Label one post."""
    from wvl.analyzer import Analyzer

    result = Analyzer.load(checkpoint, device).analyze(Post(text, image, video)).to_json()
    if as_json:
        print(json.dumps(result))
        return
    print(result["label"])
    for name in ("probabilities", "gate"):
        print(f"{name}: " + ", ".join(f"{key} {value:.2f}" for key, value in result[name].items()))
    for line in [
        *(f"{name}: {words}" for name, words in result["read"].items() if words),
        *result["notes"],
    ]:
        print(line)
