"""The commands that train."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from wvl.cli import options
from wvl.cli.options import (
    TABLE_HELP,
    WORK,
    CheckpointName,
    DataFolder,
    Device,
    OutFolder,
    TableName,
    Work,
    quoted,
)
from wvl.errors import InputError
from wvl.files import locked
from wvl.paths import home
from wvl.tables.options import TableOptions

commands = typer.Typer()


@commands.command()
@options.with_table_options
def train(
    table_options: TableOptions,
    out: Annotated[Path, Option(help="The new checkpoint's folder.")],
    name: Annotated[str | None, Argument(metavar="[TABLE]", help=TABLE_HELP)] = None,
    checkpoint: CheckpointName = None,
    preset: Annotated[
        Literal["compact", "paper"] | None,
        Option(help="Start from these untrained backbones, not from a checkpoint."),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Of each stage.")] = None,
    batch: Annotated[int | None, Option(min=1, help="Posts a step, in each process.")] = None,
    rate: Annotated[float | None, Option(min=0, help="The peak learning rate.")] = None,
    seed: Annotated[int | None, Option(min=0, max=1000)] = None,
    device: Device = None,
    data: DataFolder = None,
    work: Work = WORK,
) -> None:
    """Train on your table. With no table, repeat the shipped checkpoint's recipe on public data."""
    if (out / "config.json").exists() or (out / "model.safetensors").exists():
        raise InputError(f"{out} already holds a checkpoint. Choose another --out.")
    if checkpoint and preset:
        raise InputError("Start from either --checkpoint or --preset.")
    if name is None:
        if any(option is not None for option in (preset, epochs, batch, rate, seed)):
            raise InputError(
                "Those options are for training on a table: wvl train TABLE --out DIR."
            )
        from wvl.training.recipe import train

        out.mkdir(parents=True, exist_ok=True)
        with locked(out):
            train(data or home() / "data", out, work, device=device, start=checkpoint)
        print(f"Saved. To try it: wvl app --checkpoint {quoted(out)}")
        return

    table = options.read_table(name, table_options)
    table.check_labels()
    from wvl.results.outputs import claim_folder
    from wvl.training.command import RESULTS, SPLIT, outcome, train_and_test
    from wvl.training.presets import PLANS

    if (out / SPLIT).exists():
        raise InputError(f"The split would overwrite {out / SPLIT}. Choose another --out.")
    plan = PLANS[preset or "checkpoint"].changed(epochs=epochs, batch=batch, rate=rate, seed=seed)
    with claim_folder(out / RESULTS, table):
        start = options.load_analyzer(checkpoint, device, preset)
        manifest = options.manifest_of(start, table, name=checkpoint)
        train_and_test(start, table.read(), plan, out, manifest)
    if options.is_main():
        print(outcome(out))
        print(f"To explore: wvl app --checkpoint {quoted(out)} --results {quoted(out / RESULTS)}")


@commands.command()
@options.with_table_options
def crossval(
    table_options: TableOptions,
    name: TableName,
    out: OutFolder,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Five folds of a labelled table, each with a fusion trained on the other four."""
    table = options.read_table(name, table_options)
    table.check_labels()
    from wvl.results.outputs import claim_folder
    from wvl.training.crossval import crossval
    from wvl.training.experiment import EncodedTable

    note = "The text adapter is not refitted: this holds for posts that it was not trained on."
    with claim_folder(out, table):
        analyzer = options.load_analyzer(checkpoint, device)
        folds = EncodedTable.of(analyzer, table.read()).folds(out / "work")
        report = crossval(folds, out, options.manifest_of(analyzer, table, note))
    print(report.to_text())


@commands.command()
@options.with_table_options
def ablate(
    table_options: TableOptions,
    name: TableName,
    out: OutFolder,
    seeds: Annotated[int, Option(min=1, help="Training runs for each variant.")] = 3,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Retrain the fusion on a labelled table without each part of the posts or of the model."""
    table = options.read_table(name, table_options)
    table.check_labels()
    from wvl.results.outputs import claim_folder
    from wvl.training.ablate import ablate
    from wvl.training.experiment import EncodedTable

    with claim_folder(out, table):
        analyzer = options.load_analyzer(checkpoint, device)
        experiment = EncodedTable.of(analyzer, table.read()).split(out / "work")
        for report in ablate(experiment, out, options.manifest_of(analyzer, table), seeds):
            print(report.to_text())
