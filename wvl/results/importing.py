"""Opening what the user names as a run: a result folder, or another model's file of predictions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wvl.errors import InputError
from wvl.files import file_digest
from wvl.post import MODALITIES, READ_CHANNELS
from wvl.predictions import COLUMNS
from wvl.results.folder import Results
from wvl.results.foreign import meanings_of
from wvl.results.matching import match
from wvl.results.provenance import Provenance
from wvl.results.runs import DRAFT_COLUMNS
from wvl.tables.opening import read_cells


def open_results(
    path: Path,
    like: Results | None = None,
    labels: Mapping[str, str] | None = None,
    score_column: str | None = None,
) -> Results:
    """Predictions from elsewhere take their posts and labels from the run `like`, if one is given.

    `labels` maps their labels to ours, where `like` does not have the same names.
    """
    if (path / "run.json").exists():
        return Results.read(path)
    file = path / "predictions.csv" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path} is neither a result folder nor a file of predictions.")
    meanings = meanings_of(like.manifest.label_names) if like else {}
    theirs = Results.read_file(path, meanings | dict(labels or {}), score_column)
    return theirs if like is None else _adopted(theirs, like, file)


def open_pair(
    first: Results | Path, second: Results | Path, labels: Mapping[str, str] | None = None
) -> tuple[Results, Results]:
    """Two runs to compare. A file of predictions on either side takes the other side's posts."""

    def opened(run: Results | Path, like: Results | None) -> Results:
        return run if isinstance(run, Results) else open_results(run, like, labels)

    if isinstance(second, Results) or (second / "run.json").exists():
        known = opened(second, None)
        return opened(first, known), known
    known = opened(first, None)
    return known, opened(second, known)


def _adopted(theirs: Results, like: Results, file: Path) -> Results:
    """Their answers, on the posts of `like`."""
    has_ids = "id" in [str(column).strip().lower() for column in read_cells(file)]
    if not has_ids and len(theirs.table) == len(like.table):  # it is in the run's order
        theirs = replace(theirs, table=theirs.table.assign(id=like.table.id.to_numpy()))
    found = match(like, theirs)
    table = like.table.loc[found.first].copy()
    answers = theirs.table.loc[found.second].set_axis(table.index)
    answered = [column for column in COLUMNS if column not in ("id", *READ_CHANNELS)]
    table[[*answered, "decision"]] = answers[[*answered, "decision"]]
    table[[*(f"alone_{modality}" for modality in MODALITIES), *DRAFT_COLUMNS]] = ""
    table["label"] = table.label.where(table.label != "", answers.label)

    if not found.by_id_alone:
        how = "by their content"
    else:
        how = "by id alone" if has_ids else "by row order alone"
    note = (
        f"{len(table):,} of the {len(theirs.table):,} predictions in {file.name} were matched to "
        f"the posts of “{like.manifest.title}”, {how}."
    )
    digests = like.manifest.provenance.data_sha256 | {file.name: file_digest(file)}
    manifest = replace(
        like.manifest,
        title=f"{like.manifest.title}, by {theirs.manifest.title}",
        provenance=Provenance("", digests, ""),
        note=note,
        review_share=0.0,
        model=theirs.manifest.model,
        label_names=like.manifest.label_names or theirs.manifest.label_names,
    )
    return Results(manifest, table, embeddings=like.embeddings)
