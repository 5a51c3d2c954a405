"""Writing a run that is in memory, such as a probe's, as a result folder."""

import shutil
from pathlib import Path

from wvl.errors import InputError
from wvl.predictions import COLUMNS
from wvl.results.embeddings import write_embeddings
from wvl.results.folder import Results
from wvl.results.runs import IDENTITY_COLUMNS, TFIDF_COLUMNS, WORK, beside, write_run
from wvl.results.summary import summarise, write_metrics, write_summary
from wvl.tables.spreadsheet import write_csv


def check_apart(out: Path, source: Results) -> None:
    if source.folder and out.resolve() == source.folder.resolve():
        raise InputError(f"{out} is the run that this starts from. Choose another folder.")


def save(results: Results, folder: Path) -> Results:
    """Returns the run as it is on disk. The caller makes sure that the folder is free."""
    manifest, table = results.manifest, results.table
    # This marks the files as ours until run.json does.
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    predictions = table[[*COLUMNS, "label", *results.slice_columns]]
    write_run(folder, manifest, predictions, None, None if manifest.public else table)
    posts = table[IDENTITY_COLUMNS] if manifest.public else table
    write_csv(folder / "posts.csv", beside("posts", posts, table.id))
    if results.embeddings is not None:
        write_embeddings(folder, results.embeddings[table.index])

    tfidf = table[TFIDF_COLUMNS]
    if not (table.label != "").any():
        (folder / "metrics.json").unlink(missing_ok=True)
    elif tfidf.notna().any(axis=None):
        write_summary(folder, table, tfidf.to_numpy(), manifest.label_names)
    else:
        write_metrics(folder, summarise(table, label_names=manifest.label_names))
    shutil.rmtree(folder / WORK)
    return Results.read(folder)
