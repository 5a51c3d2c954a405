"""The commands on the public data sets."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wvl.cli.options import WORK, CheckpointName, DataFolder, Device, OutFolder, Work
from wvl.errors import InputError
from wvl.files import locked
from wvl.paths import home

commands = typer.Typer()
data_commands = typer.Typer(help="The public data sets.", no_args_is_help=True)
commands.add_typer(data_commands, name="data")


@commands.command()
def study(
    out: OutFolder = Path("analysis"),
    data: DataFolder = None,
    work: Work = WORK,
    only: Annotated[list[str] | None, Option(help="Run just this step, anew. Repeatable.")] = None,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Run every experiment of the shipped study. It resumes where it was stopped."""
    from wvl.analyzer import Analyzer
    from wvl.study.build import build
    from wvl.study.context import Study

    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        analyzer = Analyzer.load(checkpoint, device)
        build(Study(analyzer, data or home() / "data", work, out), only or [])


@data_commands.command()
def get(
    sources: Annotated[list[str] | None, Argument(help="Data sets by name. Default: all.")] = None,
    origin: Annotated[Path | None, Option("--from", help="Copy from this folder instead.")] = None,
    images: Annotated[bool, Option(help="Also download the images of the meme data sets.")] = True,
) -> None:
    """Download the public data sets, for training and for browsing their failures."""
    from wvl.corpus import download
    from wvl.corpus.sources import OPTIONAL_SOURCES

    data = home() / "data"
    known = list(download.FILES)
    if origin:
        known += sorted(OPTIONAL_SOURCES - set(known))
    sources = sources or known
    if unknown := [source for source in sources if source not in known]:
        raise InputError(f"There is no data set {unknown[0]}. There are: {', '.join(known)}.")
    if origin:
        download.copy_from(origin, data, sources)
    else:
        for source in sources:
            download.fetch_text(source, data)
    if images and not origin:
        for source in sources:
            if missed := download.fetch_images(source, data):
                print(f"{len(missed):,} images of {source} are missing. {missed[0]}")
    print(f"The data is in {data}.")
