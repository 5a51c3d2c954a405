"""Where a command may write, so that it overwrites nobody's work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wvl.errors import InputError
from wvl.files import atomic_write, file_digest, fingerprint, is_main, locked
from wvl.paths import home
from wvl.predictions import COLUMNS, free_name
from wvl.results.runs import DRAFT_COLUMNS, FILES, NOTES, REVIEWS, WORK, read_manifest
from wvl.tables.opening import read_cells
from wvl.tables.spreadsheet import check_format, read_csv
from wvl.tables.table import Table

_RUN_FILES = [*FILES, "run.json", NOTES, REVIEWS]


@contextmanager
def claim_folder(folder: Path, table: Table | None, reviewing: bool = False) -> Iterator[None]:
    """For writing a result folder. With `reviewing`, the new run has a review queue too.

    It is refused if that would cost the input, files that are not an earlier run's, or what a
    person annotated or is reviewing.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file, and the results are a folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if is_main():
            _check_folder(folder, table, reviewing)
        yield


@contextmanager
def claim_predictions(out: Path, table: Table) -> Iterator[None]:
    """For writing a file of predictions, which replaces only an earlier one that nobody edited."""
    if _is_input(out, table) or (out.exists() and not out.is_file()):
        raise InputError(f"--out must name a file other than the input table, not {out}.")
    check_format(out, len(table))
    with locked(out):
        if is_main():
            _check_file(out, table)
        yield
        if is_main():
            with atomic_write(_record_of(out)) as part:
                part.write_text(file_digest(out))


def _record_of(out: Path) -> Path:
    """Where we keep the digest of what we last wrote to a path."""
    return home() / "outputs" / fingerprint([os.path.normcase(out.resolve())])


def _is_input(path: Path, table: Table | None) -> bool:
    if table is None or table.path is None:
        return False
    return path.exists() and path.samefile(table.path)


def _check_folder(folder: Path, table: Table | None, reviewing: bool) -> None:
    earlier = read_manifest(folder) if (folder / "run.json").exists() else None
    is_ours = earlier is not None or (folder / WORK).is_dir()
    for name in FILES:
        path = folder / name
        if _is_input(path, table) or (path.exists() and not is_ours):
            raise InputError(f"The results would overwrite {path}. Choose another --out.")
    if earlier is None:
        return
    if not reviewing and (earlier.review_share > 0 or _has_drafts(folder)):
        raise InputError(
            f"{folder} holds a review queue or draft captions, which these results would replace. "
            "Choose another --out."
        )
    is_annotated = (folder / REVIEWS).exists() or (folder / NOTES).exists()
    is_same_table = table is not None and table.digest in earlier.provenance.data_sha256.values()
    if is_annotated and not is_same_table:
        raise InputError(f"{folder} holds reviews or notes on another table. Choose another --out.")
    if is_annotated and table is not None and not _has_same_texts(folder, table):
        raise InputError(
            f"{folder} holds reviews or notes on other posts: the table was read with other "
            "columns or ids then. Choose another --out."
        )


def _has_drafts(folder: Path) -> bool:
    if not (folder / "signals.csv").exists():
        return False
    drafts = read_csv(folder / "signals.csv").filter(DRAFT_COLUMNS)
    return bool((drafts != "").any(axis=None))


def _has_same_texts(folder: Path, table: Table) -> bool:
    """Whether each post of the earlier run is still there, under its id."""
    if not (folder / "posts.csv").exists():
        return True
    posts = read_csv(folder / "posts.csv").reindex(columns=["id", "text"], fill_value="")
    earlier = set(zip(posts.id, posts.text, strict=True))
    return earlier <= {(record["id"], record.get("text", "")) for record in table}


def _check_file(out: Path, table: Table) -> None:
    folder = out.resolve().parent
    is_run = any((folder / name).exists() for name in ("run.json", WORK, NOTES, REVIEWS))
    if is_run and out.resolve().name in _RUN_FILES:
        raise InputError(f"{out} belongs to the run in that folder. Choose another --out.")
    if not out.exists() or out.stat().st_size == 0:
        return
    if _record_of(out).exists():
        is_ours = _record_of(out).read_text() == file_digest(out)
    else:
        is_ours = _has_our_columns(out, table)
    if not is_ours:
        raise InputError(
            f"{out} exists, and is not an unchanged output of `wvl predict`, so it would be lost. "
            "Delete it, or choose another --out."
        )


def _has_our_columns(out: Path, table: Table) -> bool:
    """For a file that we have no record of: whether it has only what we would write again."""
    try:
        columns = list(read_cells(out).columns)
    except InputError:
        return False
    own = list(next(iter(table)))
    written = {*own, *(free_name(name, own) for name in COLUMNS)}
    return columns[: len(COLUMNS)] == COLUMNS and written.issuperset(columns[len(COLUMNS) :])
