"""The commands that label a table's posts."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wvl.cli import options
from wvl.cli.options import (
    Balance,
    CheckpointName,
    Device,
    OutFolder,
    TableName,
    quoted,
)
from wvl.errors import InputError
from wvl.tables.options import TableOptions

commands = typer.Typer()


@commands.command()
@options.with_table_options
def predict(
    table_options: TableOptions,
    name: TableName,
    out: Annotated[Path, Option(help="The file to write: .csv, .tsv or .xlsx.")],
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Label every post of a table. If it is stopped, the same command resumes."""
    from wvl.results.outputs import claim_predictions

    table = options.read_table(name, table_options, any_label=True)
    with claim_predictions(out, table):
        from wvl.evaluation.predict import predict

        analyzer = options.load_analyzer(checkpoint, device)
        with options.scoring(analyzer, table) as scorer:
            failed = predict(scorer, table, out)
    if options.is_main():
        print(f"Wrote {len(table):,} rows to {out}. Failed: {failed:,}.")


@commands.command()
@options.with_table_options
def label(
    table_options: TableOptions,
    name: TableName,
    out: OutFolder,
    share: Annotated[float, Option(min=0, max=1, help="Of the posts, to queue for review.")] = 0.3,
    captions: Annotated[bool, Option(help="Draft a caption for each image and clip.")] = True,
    balance: Balance = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Propose labels and captions, and queue the most doubtful posts for a person to review."""
    from wvl.results.outputs import claim_folder

    table = options.read_table(name, table_options)
    table.check_labels(needed=False)
    with claim_folder(out, table, reviewing=True):
        from wvl.evaluation.evaluate import evaluate
        from wvl.explore.library import pin_to_content

        if options.is_main():
            pin_to_content(out)
        analyzer = options.load_analyzer(checkpoint, device)
        manifest = options.manifest_of(analyzer, table, share=share)
        with options.scoring(analyzer, table, captions) as scorer:
            failed = evaluate(scorer, table, out, manifest)
    if options.is_main():
        export(out, None, balance)
        print(f"Failed: {failed:,}. To review: wvl app --results {quoted(out)}")
        print(f"Then, to add the decisions to the labels: wvl export {quoted(out)}")


@commands.command()
def export(
    folder: Annotated[Path, Argument(help="A result folder, as from `wvl label`.")],
    out: Annotated[
        Path | None, Option(help="A new .csv or .xlsx file. Default: FOLDER/labels.csv.")
    ] = None,
    balance: Balance = False,
) -> None:
    """Write a run's labels as a post table, saying whether a model or a person set each."""
    from wvl.explore.library import Run
    from wvl.explore.review.export import run_labels
    from wvl.results.runs import LABELS_FILE
    from wvl.tables.spreadsheet import check_format, table_writer

    own = folder / LABELS_FILE
    out = out or own
    if out.exists() and out.resolve() != own.resolve():
        raise InputError(f"{out} exists, and may be a source table. Choose another --out.")
    table = run_labels(Run.at(folder.resolve(), ""), balance)
    check_format(out, len(table))
    with table_writer(out) as write:
        write(table)
    waiting = ((table.queued == "yes") & (table.label_by != "person")).sum()
    checked = (table.label_by == "person").sum()
    print(f"Wrote {len(table):,} rows to {out}: {checked:,} reviewed, {waiting:,} in the queue.")
