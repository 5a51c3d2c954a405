"""The `wvl` command. Heavy imports wait inside the commands, so that `--help` is instant."""

from __future__ import annotations

import io
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from wvl.errors import InputError, WvlError
from wvl.paths import home
from wvl.post import Post

if TYPE_CHECKING:
    import pandas as pd

    from wvl.analyzer import Analyzer
    from wvl.evaluation.runs import Manifest

cli = typer.Typer(
    help="See why a multimodal toxicity classifier is right or wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
data_cli = typer.Typer(help="The public data sets.", no_args_is_help=True)
cli.add_typer(data_cli, name="data")

CheckpointName = Annotated[
    str | None, Option(help="A folder or a Hub id. Default: the shipped one.")
]
Device = Annotated[str | None, Option(help="cuda, mps or cpu. Default: the best there is.")]
Table = Annotated[Path, Argument(help="A post table: CSV, TSV, JSON Lines, Parquet or xlsx.")]
OutFolder = Annotated[Path, Option(help="The result folder to write.")]
TextColumn = Annotated[str | None, Option(help="The column of posts, if it is not named text.")]
Encoding = Annotated[str, Option(help="The encoding of a CSV, TSV or JSON Lines file.")]
LabelMap = Annotated[
    list[str] | None, Option("--label", help="YOURS=OURS, as in 1=toxic. Repeatable.")
]
DataFolder = Annotated[
    Path | None, Option(help="The data sets. Default: where `wvl data get` puts them.")
]
Work = Annotated[Path, Option(help="Cached features and training state, from which a run resumes.")]
UTF8 = "utf-8-sig"
WORK = Path("runs")


@cli.command()
def app(
    checkpoint: CheckpointName = None,
    results: Annotated[
        list[Path] | None, Option(help="A result folder to open. Repeatable.")
    ] = None,
    device: Device = None,
) -> None:
    """Start the app."""
    from wvl.ui.app import launch

    launch(checkpoint, results or [], device)


@cli.command()
def analyze(
    text: str | None = None,
    image: Path | None = None,
    video: Path | None = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Label one post."""
    result = _analyzer(checkpoint, device).analyze(Post(text, image, video)).to_json()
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


@cli.command()
def predict(
    table: Table,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    text_column: TextColumn = None,
    encoding: Encoding = UTF8,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Label every post of a table."""
    from tqdm import tqdm

    from wvl.data.spreadsheet import write_csv
    from wvl.data.table import read_table, to_posts
    from wvl.predictions import with_inputs

    posts = read_table(table, text_column, encoding)
    if out.is_dir() or out.resolve() == table.resolve():
        raise InputError(f"--out must name a file other than the input table, not {out}.")
    out.parent.mkdir(parents=True, exist_ok=True)
    predictions = _analyzer(checkpoint, device).predict(tqdm(to_posts(posts), "posts", unit="post"))
    write_csv(out, with_inputs(predictions, posts))
    print(f"Wrote {len(posts):,} rows to {out}. Failed: {(predictions.error != '').sum():,}.")


@cli.command()
def evaluate(
    table: Table,
    out: OutFolder,
    text_column: TextColumn = None,
    encoding: Encoding = UTF8,
    labels: LabelMap = None,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Score a labelled table, beside the majority-class and TF-IDF baselines."""
    posts = _labelled(table, out, text_column, encoding, labels)
    from wvl.evaluation import evaluate as evaluation

    analyzer = _analyzer(checkpoint, device)
    metrics = evaluation.evaluate(analyzer, posts, out, _manifest(analyzer, table))
    print(evaluation.overview(metrics).to_text())
    print(f"Failed: {metrics['failed']:,}. To explore: wvl app --results {shlex.quote(str(out))}")


@cli.command()
def crossval(
    table: Table,
    out: OutFolder,
    text_column: TextColumn = None,
    encoding: Encoding = UTF8,
    labels: LabelMap = None,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Five folds of a labelled table, each with a fusion trained on the other four."""
    posts = _labelled(table, out, text_column, encoding, labels)
    from wvl.evaluation.crossval import crossval
    from wvl.evaluation.experiment import EncodedTable

    analyzer = _analyzer(checkpoint, device)
    encoded = EncodedTable.of(analyzer, posts)
    note = "The text adapter is not refitted: this holds for posts that it was not trained on."
    print(crossval(encoded.folds(out / "work"), out, _manifest(analyzer, table, note)).to_text())


@cli.command()
def ablate(
    table: Table,
    out: OutFolder,
    seeds: Annotated[int, Option(min=1, help="Training runs for each variant.")] = 3,
    text_column: TextColumn = None,
    encoding: Encoding = UTF8,
    labels: LabelMap = None,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Retrain the fusion on a labelled table without each modality and each of its parts."""
    posts = _labelled(table, out, text_column, encoding, labels)
    from wvl.evaluation.ablate import ablate
    from wvl.evaluation.experiment import EncodedTable

    analyzer = _analyzer(checkpoint, device)
    experiment = EncodedTable.of(analyzer, posts).split(out / "work")
    for report in ablate(experiment, out, _manifest(analyzer, table), seeds):
        print(report.to_text())


@cli.command()
def train(
    out: Annotated[Path, Option(help="The new checkpoint's folder.")],
    data: DataFolder = None,
    work: Work = WORK,
) -> None:
    """Train a checkpoint on the public data sets, as the shipped one was."""
    if (out / "config.json").exists() or (out / "model.safetensors").exists():
        raise InputError(f"{out} already holds a checkpoint. Choose another --out.")
    from wvl.training.recipe import train

    train(data or home() / "data", out, work)
    print(f"Saved. To try it: wvl app --checkpoint {shlex.quote(str(out))}")


@cli.command()
def study(
    out: OutFolder = Path("analysis"),
    data: DataFolder = None,
    work: Work = WORK,
    only: Annotated[list[str] | None, Option(help="Run just this step, anew. Repeatable.")] = None,
    checkpoint: CheckpointName = None,
    device: Device = None,
) -> None:
    """Run every experiment of the shipped study. It resumes where it was stopped."""
    from wvl.study.build import build
    from wvl.study.context import Study

    build(Study(_analyzer(checkpoint, device), data or home() / "data", work, out), only or [])


@data_cli.command()
def get(
    sources: Annotated[list[str] | None, Argument(help="Data sets by name. Default: all.")] = None,
    origin: Annotated[Path | None, Option("--from", help="Copy from this folder instead.")] = None,
    images: Annotated[bool, Option(help="Also download HarMeme's and INDOMEME's images.")] = True,
) -> None:
    """Download the public data sets, for training and for browsing their failures."""
    from wvl.data import download
    from wvl.data.sources import OPTIONAL_SOURCES

    data, known = (
        home() / "data",
        [*download.FILES, *(sorted(OPTIONAL_SOURCES) if origin else [])],
    )
    if unknown := set(sources or []) - set(known):
        raise InputError(f"There is no data set {unknown.pop()}. There are: {', '.join(known)}.")
    if origin:
        download.copy_from(origin, data, sources or known)
    for source in [] if origin else sources or known:
        download.fetch_text(source, data)
    for source in (sources or known) if images and not origin else []:
        if missed := download.fetch_images(source, data):
            print(f"{len(missed)} images of {source} are missing. {missed[0]}")
    print(f"The data is in {data}.")


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # OCR can read letters that a console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(arguments, prog_name="wvl")
    except (WvlError, PermissionError, NotADirectoryError, FileExistsError) as error:
        sys.exit(f"Error: {error}")


def _analyzer(checkpoint: str | None, device: str | None) -> Analyzer:
    from wvl.analyzer import Analyzer

    return Analyzer.load(checkpoint, device)


def _labelled(
    table: Path, out: Path, text_column: str | None, encoding: str, labels: list[str] | None
) -> pd.DataFrame:
    """The table, once it and `out` are known to be fit for use."""
    from wvl.data.table import check_labels, read_table
    from wvl.evaluation.runs import check_free

    label_map = {yours: ours for yours, _, ours in (pair.rpartition("=") for pair in labels or [])}
    if "" in label_map:
        raise InputError("--label takes YOURS=OURS, as in --label 1=toxic.")
    posts = read_table(table, text_column, encoding, label_map)
    check_labels(posts, table.name)
    check_free(out, table)
    return posts


def _manifest(analyzer: Analyzer, table: Path, note: str = "") -> Manifest:
    from wvl.evaluation.provenance import Provenance, file_digest
    from wvl.evaluation.runs import Manifest

    command = shlex.join(["wvl", *sys.argv[1:]])
    hashes = {table.name: file_digest(table)}
    return Manifest(table.name, Provenance(analyzer.checkpoint.sha256, hashes, command), note)
