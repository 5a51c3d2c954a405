"""Options that several commands share, and what they open."""

from __future__ import annotations

import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wvl.files import is_main as is_main
from wvl.paths import home
from wvl.tables.options import FIELDS, TableOptions

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.evaluation.classifiers import Classifier
    from wvl.evaluation.scoring import Scorer
    from wvl.results.runs import Manifest
    from wvl.tables.table import Table

CheckpointName = Annotated[
    str | None, Option(help="A folder or a Hub id. Default: the shipped one.")
]
Device = Annotated[str | None, Option(help="cuda, cuda:1, mps or cpu. Default: the best there is.")]
TABLE_HELP = "CSV, TSV, xlsx, JSON, Parquet or text; a folder of media; or a Hub data set's id."
TableName = Annotated[str, Argument(metavar="TABLE", help=TABLE_HELP)]
OutFolder = Annotated[Path, Option(help="The result folder to write.")]
DataFolder = Annotated[
    Path | None, Option(help="The public data sets. Default: where `wvl data get` puts them.")
]
Work = Annotated[Path, Option(help="Cached features and training state, from which a run resumes.")]
Balance = Annotated[
    bool, Option("--balance", help="Keep as many posts of each class and mix of modalities.")
]
WORK = Path("runs")


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command one flag for each table option, in place of its `table_options`."""
    signature = inspect.signature(command)
    parameters = [one for one in signature.parameters.values() if one.name != "table_options"]
    for field in FIELDS.values():
        kind = list[str] if field.repeatable else str
        option = Option(
            field.flag, help=field.help, metavar=field.metavar, rich_help_panel="Reading the table"
        )
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in FIELDS}
        command(**arguments, table_options=TableOptions.parse(given, "command"))

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def read_table(name: str, table_options: TableOptions, any_label: bool = False) -> Table:
    """Opens the table before any model loads, and says how it was read."""
    from wvl.tables import opening

    table = opening.open_table(name, table_options, any_label=any_label)
    if is_main():
        for note in table.notes:
            print(note)
    return table


def load_analyzer(
    checkpoint: str | None, device: str | None, preset: str | None = None
) -> Analyzer:
    """With the disk cache of readings. Under `accelerate launch`, on this process's device."""
    from accelerate import PartialState

    from wvl.analyzer import Analyzer
    from wvl.model.checkpoint import Checkpoint
    from wvl.model.hardware import Hardware
    from wvl.training.presets import untrained

    hardware = Hardware.best(device)
    PartialState(cpu=hardware.device.type != "cuda")
    start = untrained(preset) if preset else Checkpoint.load(checkpoint)
    return Analyzer.on(hardware, start, home() / "readings")


@contextmanager
def scoring(classifier: Classifier, table: Table, captions: bool = False) -> Iterator[Scorer]:
    from tqdm import tqdm

    from wvl.evaluation.scoring import Scorer

    with tqdm(total=len(table), unit="post", disable=not is_main()) as bar:
        yield Scorer(classifier, bar.update, captions, warn=bar.write)


def manifest_of(
    classifier: Classifier, table: Table, note: str = "", share: float = 0, name: str | None = None
) -> Manifest:
    """`name` is what the classifier was loaded from."""
    from wvl.evaluation.evaluate import manifest_for

    manifest = manifest_for(classifier, table, shlex.join(["wvl", *sys.argv[1:]]), name)
    return replace(manifest, note=note, review_share=share)


def quoted(path: Path) -> str:
    """As it would be typed in this system's shell."""
    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
