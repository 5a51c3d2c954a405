"""The commands that measure a classifier on a table."""

from typing import Annotated

import typer
from typer import Option

from wvl.cli import options
from wvl.cli.options import (
    UTF8,
    CheckpointName,
    Device,
    Encoding,
    LabelColumn,
    LabelMap,
    OutFolder,
    TableName,
    TextColumn,
    quoted,
)

commands = typer.Typer()


@commands.command()
def evaluate(
    name: TableName,
    out: OutFolder,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = UTF8,
    labels: LabelMap = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Accept a table with no labels, to browse it.")
    ] = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Score a labelled table into a result folder, beside two baselines. It resumes too."""
    table = options.open_table(name, text_column, label_column, encoding, labels)
    table.check_labels(needed=not (unlabelled or table.path.is_dir()))
    options.claim(out, table)
    from wvl.evaluation.evaluate import evaluate
    from wvl.results.summary import overview, read_metrics

    analyzer = options.load_analyzer(checkpoint, device)
    with options.scoring(analyzer, table) as scorer:
        failed = evaluate(scorer, table, out, options.manifest_of(analyzer, table))
    if options.is_main():
        print(
            overview(read_metrics(out)).to_text()
            if table.survey.labels
            else "No labels, so no metrics."
        )
        print(f"Failed: {failed:,}. To explore: wvl app --results {quoted(out)}")
