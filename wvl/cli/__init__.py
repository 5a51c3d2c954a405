"""The `wvl` command. Heavy imports wait inside the commands, so that `--help` is instant."""

import io
import os
import sys

import typer

from wvl.cli import evaluating, public, scoring, serving, sharing, training
from wvl.errors import WvlError

cli = typer.Typer(
    help="See why a multimodal toxicity classifier is right or wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (serving, scoring, evaluating, training, sharing, public):
    cli.add_typer(module.commands)


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # OCR can read letters that a console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(arguments, prog_name="wvl")
    except (WvlError, OSError) as error:
        sys.exit(f"Error: {error}")
