"""A listed post's files, and the post as it was scored."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from wvl.errors import InputError, WvlError
from wvl.explore.listed import Listed
from wvl.explore.posts import ADDED_COLUMNS
from wvl.explore.public import WORDS_ONLY, was_scored_with_picture
from wvl.explore.selection import Selection
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.media import previews
from wvl.media.image import Pixels
from wvl.post import CHANNELS, READ_CHANNELS, Post
from wvl.progress import Progress
from wvl.results.fingerprints import fingerprints
from wvl.results.folder import Results
from wvl.results.heads import with_two_parts

REMEMBERED_FILES = 256
SIDES = {"picture": 480, "thumbnail": 200}  # in pixels


def picture_file(selection: Selection, post: pd.Series) -> Path:
    """A public post's picture is fetched if it is not here yet."""
    if post.get("picture_id"):
        return selection.library.public.picture(post.picture_id)
    return _existing(post.image, "image")


def preview(selection: Selection, post: pd.Series, kind: str) -> Pixels:
    """Decoded, so that any format shows in any browser. `kind` is picture, poster or thumbnail."""
    has_picture = post.image or post.get("picture_id")
    if kind == "picture" or (kind == "thumbnail" and has_picture):
        return previews.picture(picture_file(selection, post), SIDES[kind])
    poster = previews.poster(_existing(post.video, "video"))
    if poster is None:
        raise InputError("That clip is sound alone.")
    return poster


def checked_file(file: str | Path, modality: str) -> Path:
    """It goes on the page, so a result folder must not be able to name just any file."""
    path = _existing(file, modality)
    _decode(path, modality, path.stat().st_mtime_ns)
    return path


def _existing(file: str | Path, modality: str) -> Path:
    if not Path(file).is_file():
        raise InputError(f"Its {modality} is no longer where the result folder says.")
    return Path(file)


@lru_cache(REMEMBERED_FILES)
def _decode(path: Path, modality: str, written: int) -> None:
    if modality == "image":
        previews.picture(path, 32)
    else:
        previews.poster(path)


def with_pictures(selection: Selection, rows: pd.Index, progress: Progress) -> Results:
    """These posts as a run to score again. Public ones get the pictures they were scored with."""
    results, table = selection.results.only(rows), selection.posts.table.loc[rows]
    if selection.run.manifest.public:
        lacking = table[(table.picture_id != "") & (table.image == "")]
        for number, (row, post) in enumerate(lacking.iterrows()):
            if was_scored_with_picture(post):
                progress("Fetching the pictures", number / len(lacking))
                table.loc[row, "image"] = str(picture_file(selection, post))
    return replace(results, table=table.drop(columns=ADDED_COLUMNS, errors="ignore"))


def with_attention(selection: Selection) -> pd.Index:
    """The slice's posts that have two parts. A public picture counts before it is fetched."""
    table = selection.posts.table[selection.in_slice & ~selection.is_composed]
    if selection.run.manifest.public:
        table = table.assign(image=table.picture_id.where(~table.source.isin(WORDS_ONLY), ""))
    return table.index[with_two_parts(table)]


def as_scored(selection: Selection, link_id: str) -> Listed:
    rows, manifest = selection.post(link_id), selection.run.manifest
    row = rows.iloc[0]
    files, differences = _files(selection, row)
    if selection.problem:
        differences.append(f"Its words are not all here. {selection.problem}")
    if row.get("parts") and manifest.public:
        differences.append("The study composed it from parts, and scored it without its files.")
    if manifest.public and manifest.probe:
        differences.append(f"It is shown without the run's change: {manifest.probe}.")
    has_own_fingerprint = not manifest.public and not manifest.probe
    can_be_checked = has_own_fingerprint and files and not differences
    if can_be_checked and fingerprints(rows) != [row.fingerprint]:
        differences.append("One of its files has changed since the run scored it.")
    # Words that the run was given, not read, are given again, so that Analyse agrees with it.
    given = {
        channel: row[channel] or ("" if CHANNELS[channel] in files else None)
        for channel in READ_CHANNELS
        if manifest.public or channel in row.given.split() or CHANNELS[channel] not in files
    }
    return Listed(
        Post(row.text or None, files.get("image"), files.get("video"), **given),
        row.id,
        manifest.title,
        manifest.provenance.checkpoint_sha256,
        row.predicted,
        float(row[PROBABILITY_COLUMNS[LABELS.index(row.predicted)]]),
        tuple(differences),
        {channel: row[channel] for channel in READ_CHANNELS},
    )


def _files(selection: Selection, row: pd.Series) -> tuple[dict[str, Path], list[str]]:
    """Those that the model was given, by modality, and a sentence on each that cannot be had."""
    files, missing = {}, []
    is_public = selection.run.manifest.public
    has_image = was_scored_with_picture(row) if is_public else row.image
    try:
        if has_image:
            files["image"] = checked_file(picture_file(selection, row), "image")
    except WvlError as error:
        missing.append(f"It was scored with a picture, which is missing here. {error}")
    try:
        if row.video:
            files["video"] = checked_file(row.video, "video")
    except InputError as error:
        missing.append(f"It was scored with a clip, which is missing here. {error}")
    return files, missing
