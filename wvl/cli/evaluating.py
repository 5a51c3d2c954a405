"""The commands that measure a classifier on a table, and that ask questions of its run."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from wvl.cli import options
from wvl.cli.options import CheckpointName, Device, OutFolder, TableName, quoted
from wvl.errors import InputError
from wvl.tables.options import TableOptions

commands = typer.Typer()
RunFolder = Annotated[Path, Argument(metavar="DIR", help="A result folder.")]
RunModel = Annotated[
    str | None, Option(help="Where the model that made the run is, if it has moved.")
]
TaskName = Annotated[
    Literal["three classes", "toxic or not", "flagged or clean"] | None,
    Option(help="The classes to score. Default: those that the labels tell apart."),
]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="For two classes. Default: the model's own, or 0.5.")
]
Meanings = Annotated[
    list[str] | None,
    Option("--label", metavar="THEIRS=OURS", help="What the predictions' labels mean. Repeatable."),
]
TableFile = Annotated[
    Path | None, Option(help="Also write the table to a new .tex, .csv or .md file.")
]
Names = list[str] | None


@commands.command()
@options.with_table_options
def evaluate(
    table_options: TableOptions,
    name: TableName,
    out: OutFolder,
    model: Annotated[
        str | None,
        Option(help="A checkpoint of ours, or a text classifier: a Hub id or a folder."),
    ] = None,
    title: Annotated[str | None, Option(help="The run's name. Default: the table's.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Accept a table with no labels, to browse it.")
    ] = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Score a labelled table into a result folder, beside two baselines. It resumes too."""
    if model and checkpoint:
        raise InputError("Give either --model or --checkpoint.")
    model = model or checkpoint
    table = options.read_table(name, table_options)
    table.check_labels(needed=not (unlabelled or table.is_folder))
    from wvl.results.outputs import claim_folder
    from wvl.results.summary import read_metrics, summary_text

    with claim_folder(out, table):
        from wvl.evaluation.classifiers import is_checkpoint, load_classifier
        from wvl.evaluation.evaluate import evaluate

        is_ours = checkpoint is not None or is_checkpoint(model)
        analyzer = options.load_analyzer(model if is_ours else None, device)
        classifier = load_classifier(
            analyzer if is_ours else model, table_options.labels, device, analyzer
        )
        manifest = options.manifest_of(classifier, table, name=model)
        manifest = replace(manifest, title=title or manifest.title)
        with options.scoring(classifier, table) as scorer:
            failed = evaluate(scorer, table, out, manifest)
    if options.is_main():
        has_metrics = (out / "metrics.json").exists()
        print(summary_text(read_metrics(out)) if has_metrics else "No labels, so no metrics.")
        print(f"Failed: {failed:,}. To explore: wvl app --results {quoted(out)}")


@commands.command()
def compare(
    first: RunFolder,
    second: Annotated[
        Path, Argument(metavar="DIR2", help="Another, or a file of another model's predictions.")
    ],
    task: TaskName = None,
    threshold: Threshold = None,
    labels: Meanings = None,
    out: TableFile = None,
) -> None:
    """Compare two runs on the posts that they share: what the second fixes and breaks."""
    from wvl.results.comparison import compare
    from wvl.results.importing import open_pair

    meanings = TableOptions.parse({"labels": labels}, "command").labels
    both = compare(*open_pair(first, second, meanings), task, threshold)
    print(both)
    if out:
        both.report.write(out)


@commands.command()
def probe(
    folder: RunFolder,
    out: OutFolder,
    replace: Annotated[Names, Option(metavar="A=B", help="Replace a word. Repeatable.")] = None,
    delete: Annotated[Names, Option(metavar="WORD", help="Delete a word. Repeatable.")] = None,
    swap: Annotated[
        str | None, Option(metavar="A,B,C", help="Each of these names becomes the next.")
    ] = None,
    pattern: Annotated[
        Names, Option(metavar="REGEX=B", help="Replace a regular expression. Repeatable.")
    ] = None,
    disguise: Annotated[
        str | None, Option(metavar="HOW", help="Respell words: digits, dots, stars or stretch.")
    ] = None,
    add: Annotated[str | None, Option(metavar="PHRASE", help="Add it to the text.")] = None,
    drop: Annotated[
        Names,
        Option(metavar="PART", help="text, image, image_text, video, video_text or speech."),
    ] = None,
    keep: Annotated[str | None, Option(metavar="WHAT", help="Keep only words or pixels.")] = None,
    shuffle: Annotated[
        Names, Option(metavar="PART", help="Give each post another post's part.")
    ] = None,
    print_words: Annotated[
        bool, Option("--print-words", help="Print the typed text on a picture.")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Of the shuffle.")] = 0,
    where: Annotated[
        Names, Option(metavar="COLUMN=VALUE", help="Only these posts. Repeatable.")
    ] = None,
    model: RunModel = None,
    device: Device = None,
) -> None:
    """Change every post of a run in one way, score it again, and compare the two."""
    from wvl import api

    whole = api.load_run(folder)
    other = whole.where(*where or []).probe(
        out,
        model,
        device,
        replace=replace,
        delete=delete,
        swap=swap and [name.strip() for name in swap.split(",")],
        pattern=pattern,
        disguise=disguise,
        add=add,
        drop=drop,
        keep=keep,
        shuffle=shuffle,
        print_words=print_words,
        seed=seed,
    )
    print(other.results.manifest.note)
    print(api.compare(whole, other))
    print(f"To explore: wvl app --results {quoted(folder)} --results {quoted(out)}")


@commands.command()
def reliance(
    folder: RunFolder,
    out: Annotated[Path | None, Option(help="A folder in which to keep each probe's run.")] = None,
    sample: Annotated[
        int | None, Option(min=1, help="At most so many posts. Default: 500.")
    ] = None,
    model: RunModel = None,
    device: Device = None,
) -> None:
    """What does it rely on? Drop and shuffle each part of a run's posts in turn."""
    from wvl import api

    print(api.load_run(folder).reliance(out, model, device, sample))


@commands.command()
def words(
    folder: RunFolder,
    test: Annotated[bool, Option(help="Delete each word, and score its errors again.")] = True,
    model: RunModel = None,
    device: Device = None,
    out: TableFile = None,
) -> None:
    """The words behind a run's false alarms and misses."""
    from wvl import api
    from wvl.results.words import word_report

    run = api.load_run(folder)
    report = word_report(run.results, run.results.judge(), run.words(test, model, device))
    print(f"{report.to_text()}\n{report.note}")
    if out:
        report.write(out)


@commands.command()
def heads(
    folder: RunFolder,
    sample: Annotated[int | None, Option(min=1, help="At most so many posts. Default: 40.")] = None,
    model: RunModel = None,
    device: Device = None,
    out: TableFile = None,
) -> None:
    """Each attention head's effect on a run's posts, and whether attention points to causes."""
    from wvl import api

    study = api.load_run(folder).heads(model, device, sample)
    print(study)
    if out:
        study.heads_report.write(out)


@commands.command()
def table(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")],
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="For one run: its error rates in each group.")
    ] = None,
    task: TaskName = None,
    out: TableFile = None,
) -> None:
    """One results table from several runs, or one run's groups."""
    from wvl import api

    if by and len(folders) > 1:
        raise InputError("--by takes one run.")
    report = (
        api.load_run(folders[0]).table(by, task) if by else api.results_table(*folders, task=task)
    )
    print(f"{report.to_text()}\n{report.subject} {report.note}")
    if out:
        report.write(out)


@commands.command("import")
def import_predictions(
    file: Annotated[Path, Argument(help="Another model's predictions: one score for each post.")],
    out: OutFolder,
    like: Annotated[
        Path | None, Option(metavar="DIR", help="The run whose posts and labels they are about.")
    ] = None,
    labels: Meanings = None,
    score_column: Annotated[str | None, Option(help="The column with P(toxic).")] = None,
) -> None:
    """Make a result folder from predictions that were made elsewhere."""
    from wvl import api
    from wvl.results.saving import check_apart
    from wvl.results.summary import summary_text

    meanings = TableOptions.parse({"labels": labels}, "command").labels
    known = api.load_run(like) if like else None
    if known:
        check_apart(out, known.results)
    run = api.load_run(file, known, meanings, score_column).save(out)
    print(run.results.manifest.note)
    print(summary_text(run.metrics) if run.metrics else "No labels, so no metrics.")
    print(f"To explore: wvl app --results {quoted(out)}")
