"""The commands that upload to the Hugging Face Hub."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Argument, Option

from wvl.cli.options import CheckpointName

commands = typer.Typer()
Repository = Annotated[str, Argument(metavar="OWNER/NAME")]
Public = Annotated[bool, Option("--public", help="Let everyone see it. Default: private.")]


@commands.command()
def push(
    folder: Annotated[Path, Argument(help="A checkpoint, as from `wvl train`.")],
    repository: Repository,
    public: Public = False,
) -> None:
    """Upload a checkpoint with a model card. It then loads by its id."""
    from wvl.publish.model import stage_model
    from wvl.publish.upload import upload

    with TemporaryDirectory() as staged:
        stage_model(folder, repository, Path(staged))
        address = upload(Path(staged), repository, "model", public)
    print(f"Uploaded to {address}. To use it: wvl app --checkpoint {repository}")


@commands.command()
def deploy(
    repository: Repository,
    hardware: Annotated[
        str | None,
        Option(help="Such as cpu-basic or t4-small. A new Space gets ZeroGPU, zero-a10g."),
    ] = None,
    checkpoint: CheckpointName = None,
    results: Annotated[
        list[Path] | None, Option(help="A result folder that every visitor may browse. Repeatable.")
    ] = None,
    public: Public = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the files, and upload none.")] = False,
) -> None:
    """Create or update a Hugging Face Space that runs the app."""
    from wvl.publish.space import stage_space
    from wvl.publish.upload import check_request, upload

    check_request(repository, hardware)
    with TemporaryDirectory() as name:
        staged = Path(name)
        stage_space(checkpoint, results or [], staged)
        if dry_run:
            for file in sorted(path for path in staged.rglob("*") if path.is_file()):
                print(file.relative_to(staged).as_posix())
        else:
            print(f"Deployed to {upload(staged, repository, 'space', public, hardware)}")
