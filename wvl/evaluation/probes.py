"""A probe changes every post of a run in one way, and gives another run.

Only the posts that it changed are scored again, and no file is searched for words a second time.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wvl.errors import InputError
from wvl.evaluation.changes import PARTS, PIXEL_PARTS, WORD_PARTS, Probe
from wvl.evaluation.classifiers import Classifier, TextClassifier, check_made_by
from wvl.evaluation.scoring import answers_of
from wvl.files import fingerprint
from wvl.paths import home
from wvl.post import BATCH, CHANNELS, MODALITIES, READ_CHANNELS, Post, batched
from wvl.predictions import NUMBER_COLUMNS
from wvl.progress import Progress, silent
from wvl.results.embeddings import unpacked
from wvl.results.fingerprints import fingerprints
from wvl.results.folder import Results
from wvl.results.runs import DRAFT_COLUMNS, TFIDF_COLUMNS, UPLOADED
from wvl.results.saving import check_apart, save

WORDLESS = "."  # the text of a post that has nothing left, which a classifier must still label
ANSWER_COLUMNS = ["predicted", *NUMBER_COLUMNS, "error", *(f"alone_{m}" for m in MODALITIES)]


def run_probe(
    results: Results,
    classifier: Classifier,
    probe: Probe,
    out: Path | None = None,
    progress: Progress = silent,
) -> Results:
    """The run on the changed posts, kept in `out` if that is given.

    `progress` cancels by raising `Cancelled`, and then no run is written.
    """
    if out:
        check_apart(out, results)
    table = probeable(results, classifier).copy()
    parts = probe.apply(table, out / UPLOADED if out else home() / "printed")
    changed = (parts != table[list(PARTS)]).any(axis=1)
    if isinstance(classifier, TextClassifier):  # other pixels cannot change its answer
        asked = (parts[list(WORD_PARTS)] != table[list(WORD_PARTS)]).any(axis=1)
    else:
        asked = changed
    check_files(results, table[asked], classifier)
    answers = rescore(classifier, parts[asked], probe.description, progress)

    embeddings = None if results.embeddings is None else results.embeddings.copy()
    if asked.any():
        table.loc[asked, ANSWER_COLUMNS] = answers[ANSWER_COLUMNS]
        parts["image_text"] = parts.image_text.fillna(answers.image_text).fillna("")
        if embeddings is not None and "embedding" in answers:
            embeddings[answers.index] = unpacked(answers.embedding)
    table[list(PARTS)] = parts
    table.loc[changed, "given"] = " ".join(READ_CHANNELS)
    table.loc[changed, "fingerprint"] = [
        fingerprint([before, probe]) for before in table.fingerprint[changed]
    ]
    table[DRAFT_COLUMNS] = ""
    table[TFIDF_COLUMNS] = np.nan
    table["decision"] = ""

    before = results.manifest
    description = "; ".join(filter(None, [before.probe, probe.description]))
    manifest = replace(
        before,
        title=f"{before.title}: {probe.description}",
        note=f"{changed.sum():,} of {len(table):,} posts were changed. Their labels were not.",
        review_share=0.0,
        probe=description,
    )
    probed = Results(manifest, table, embeddings=embeddings)
    return save(probed, out) if out else probed


def probeable(results: Results, classifier: Classifier) -> pd.DataFrame:
    """The rows that were scored, and whose content the run holds."""
    check_made_by(results.manifest, classifier)
    table = results.table[results.table.error == ""]
    has_content = (table[list(PARTS)] != "").any(axis=1) | bool(results.manifest.probe)
    if not has_content.any():
        raise InputError(f"“{results.manifest.title}” does not hold its posts, only their ids.")
    return table[has_content]


def rescore(
    classifier: Classifier, parts: pd.DataFrame, step: str, progress: Progress
) -> pd.DataFrame:
    """The answers on posts that are given by their six parts, under the same index."""
    with_pixels = not isinstance(classifier, TextClassifier)
    posts = [post_of(row, with_pixels) for row in parts.to_dict("records")]
    tables: list[pd.DataFrame] = []
    done = 0.0

    def report(*_: object) -> None:
        progress(step, done)

    for batch in batched(posts, BATCH // 2):  # smaller batches show progress and cancel sooner
        report()
        tables.append(answers_of(classifier, batch, report))
        done += len(batch) / len(posts)
    progress(step, 1)
    return pd.concat(tables).set_axis(parts.index) if tables else pd.DataFrame()


def post_of(parts: Mapping[Any, Any], with_pixels: bool = True) -> Post:
    """A run's row as a post that keeps its words. Only words that are NaN are read from a file."""
    unread = {CHANNELS[channel] for channel in READ_CHANNELS if pd.isna(parts[channel])}
    files = {m: parts[m] for m in PIXEL_PARTS if parts[m] and (with_pixels or m in unread)}
    words = {c: parts[c] for c in WORD_PARTS if not pd.isna(parts[c])}
    if not files and not any(text.strip() for text in words.values()):
        return Post(WORDLESS)
    # Beside its file, "" means that there are no words.
    return Post(**files, **{c: text for c, text in words.items() if text or CHANNELS[c] in files})


def check_files(results: Results, rows: pd.DataFrame, classifier: Classifier) -> None:
    """A file that was replaced since the run would pass for an effect of the probe."""
    if results.manifest.public or results.manifest.probe:  # their fingerprints are not of files
        return
    with_files = rows[(rows[list(PIXEL_PARTS)] != "").any(axis=1)]
    if isinstance(classifier, TextClassifier) or with_files.empty:
        return
    stale = with_files[with_files.fingerprint != fingerprints(with_files)]
    if len(stale):
        raise InputError(
            f"The files of {len(stale):,} posts, such as {stale.id.iloc[0]}, have changed or gone "
            "since the run was made. Put them back, or evaluate the table again."
        )
