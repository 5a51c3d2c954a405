"""From a file uploaded in the browser to a result folder that holds it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from wvl.analyzer import Analyzer
from wvl.errors import InputError
from wvl.evaluation.evaluate import evaluate
from wvl.evaluation.scoring import Scorer
from wvl.files import file_digest
from wvl.media.limits import MAX_UPLOAD_ROWS
from wvl.results.provenance import Provenance
from wvl.results.runs import UPLOADED, Manifest
from wvl.tables.archive import unpack
from wvl.tables.opening import open_table
from wvl.tables.options import TableOptions

BATCH = 64  # small, since other visitors' posts wait for the one in hand


def score_upload(
    analyzer: Analyzer,
    upload: Path,
    folder: Path,
    review_share: float,
    meanings: str,
    options: Sequence[str | None],
    report: Callable[[int, int], None],
) -> tuple[int, int]:
    """How many rows there were, and how many failed.

    With a `review_share`, captions are drafted too.
    `options` are the text column, the label column and the encoding, each perhaps empty.
    """
    given = dict(zip(["text_column", "label_column", "encoding"], options, strict=True))
    table_options = TableOptions.parse(given | {"labels": meanings}, "page")
    files = folder / UPLOADED
    table = open_table(unpack(upload, files), table_options, inside=files)
    if len(table) > MAX_UPLOAD_ROWS:
        raise InputError(
            f"{upload.name} has {len(table):,} rows; the limit here is {MAX_UPLOAD_ROWS:,}. "
            "`wvl evaluate` takes any number."
        )
    table.check_labels(needed=False)
    done = 0

    def advance(rows: int) -> None:
        nonlocal done
        report(done := done + rows, len(table))

    hashes = {upload.name: file_digest(upload)}
    provenance = Provenance(analyzer.engine.checkpoint.sha256, hashes, "upload")
    manifest = Manifest(upload.name, provenance, review_share=review_share)
    return len(table), evaluate(
        Scorer(analyzer, advance, review_share > 0, BATCH), table, folder, manifest
    )
