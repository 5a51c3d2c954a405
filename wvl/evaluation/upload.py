"""From a file uploaded in the browser to a result folder that holds it.

Importing this loads no torch, so that a table can be checked while the model is still loading.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from wvl.errors import InputError
from wvl.media.limits import MAX_UPLOAD_ROWS
from wvl.progress import Progress
from wvl.results.runs import UPLOADED
from wvl.tables.opening import open_table
from wvl.tables.options import FIELDS, TableOptions
from wvl.tables.table import Table

if TYPE_CHECKING:
    from wvl.evaluation.classifiers import Classifier

# Posts in a batch, by their slowest modality. Few, so that progress shows and a stop loses little.
BATCHES = {"video": 4, "image": 16, "text": 64}
MINUTES_FROM_SECONDS = 90


def open_upload(folder: Path, path: Path, form: Mapping[str, str]) -> Table:
    """`path` is the table, or the folder of media, among the files that `folder` was sent."""
    options = TableOptions.parse({name: form.get(name) for name in FIELDS}, "page")
    table = open_table(path, options, inside=folder / UPLOADED)
    if len(table) > MAX_UPLOAD_ROWS:
        raise InputError(
            f"{table.name} has {len(table):,} rows; the limit here is {MAX_UPLOAD_ROWS:,}. "
            "`wvl evaluate` takes any number."
        )
    table.check_labels(needed=False)
    return table


def score_upload(
    classifier: Classifier,
    model_name: str | None,
    table: Table,
    folder: Path,
    title: str,
    review_share: float,
    progress: Progress,
) -> None:
    """With a `review_share`, captions are drafted too."""
    from wvl.evaluation.evaluate import evaluate, manifest_for
    from wvl.evaluation.scoring import Scorer

    manifest = manifest_for(classifier, table, "upload", model_name)
    scorer = Scorer(classifier, _counting(progress, len(table)), review_share > 0, _batch(table))
    evaluate(scorer, table, folder, replace(manifest, title=title, review_share=review_share))


def _batch(table: Table) -> int:
    present = {modality for record in table for modality in BATCHES if record.get(modality)}
    return min(BATCHES[modality] for modality in {"text", *present})


def _counting(progress: Progress, count: int) -> Callable[[int], None]:
    """Turns rows done into a line with the time left, going by the latest batch."""
    done, last, left = 0, monotonic(), ""

    def advance(rows: int) -> None:
        nonlocal done, last, left
        if rows:
            done += rows
            left = _time_left((monotonic() - last) / rows * (count - done))
            last = monotonic()
        progress(f"{done:,} of {count:,} posts{left}", done / count)

    return advance


def _time_left(seconds: float) -> str:
    if seconds > MINUTES_FROM_SECONDS:
        return f", about {seconds / 60:.0f} min left"
    return f", about {seconds:.0f} s left"
