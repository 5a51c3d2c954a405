"""The commands that start the app, and that label one post."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from wvl.cli.options import CheckpointName, Device
from wvl.post import Post
from wvl.tables.options import TableOptions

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
    models: Annotated[
        list[str] | None,
        Option("--model", help="A further checkpoint or Hub text classifier. Repeatable."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="THEIRS=OURS", help="What a model's label means. Repeatable."),
    ] = None,
) -> None:
    """Start the app."""
    from wvl.ui.app import launch

    meanings = TableOptions.parse({"labels": labels}, "command").labels
    launch(checkpoint, results or [], device, password, models or [], meanings)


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
    from wvl.ui.device import describe_device

    analyzer = Analyzer.load(checkpoint, device)
    result = analyzer.analyze(Post(text, image, video)).to_json()
    device_line = f"device: {describe_device(analyzer.engine.hardware)}"
    if as_json:
        print(json.dumps(result))
        print(device_line, file=sys.stderr)
        return
    print(result["label"])
    for name in ("probabilities", "gate"):
        print(f"{name}: " + ", ".join(f"{key} {value:.2f}" for key, value in result[name].items()))
    for channel, words in result["read"].items():
        if words:
            print(f"{channel}: {words}")
    for note in result["notes"]:
        print(note)
    print(device_line)
