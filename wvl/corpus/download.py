"""Fetching the public data sets from their pinned addresses, or copying a local set of them.

downloads.json gives each file's name, address (repository, commit and path) and sha256. Of four
files we hold only some of the posts, so the hash of the whole is unknown. Their entries have
`sha256_of`: the hash is of those fields of the posts that known_posts.json lists. Pictures have no
published hashes, and are checked to be pictures.
"""

import glob
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd
import pooch
from tqdm import tqdm

from wvl.corpus.sources import OPTIONAL_SOURCES
from wvl.errors import InputError
from wvl.files import atomic_write, file_digest
from wvl.media.image import is_picture
from wvl.paths import PACKAGE

Entry = dict[str, Any]
FILES: dict[str, list[Entry]] = json.loads((PACKAGE / "corpus/downloads.json").read_bytes())
PICTURE_SOURCES = ("harmeme", "multioff", "indomeme")
TIMEOUT_SECONDS = 15
GIVE_UP_AFTER = 10  # pictures: if the first so many all fail, so will the rest


class _Picture(NamedTuple):
    name: str
    url: str


def has_text(source: str, data: Path) -> bool:
    """Whether all of a data set's own files are under `data`, and are the published ones."""
    return all(_is_published(source, file, data / source / file["name"]) for file in FILES[source])


def fetch_text(source: str, data: Path) -> None:
    """Download those of a data set's own files that are missing under `data`, or wrong."""
    for file in FILES[source]:
        path = data / source / file["name"]
        is_right = partial(_is_published, source, file)
        if not is_right(path):
            _fetch(_url(file["address"]), path, is_right, "its sha256 differs")


def fetch_images(source: str, data: Path) -> list[str]:
    """Download a data set's pictures, if it has any. Returns the reasons why some were missed."""
    folder = data / source
    addresses = {picture.name: picture.url for picture in _pictures(source, folder).values()}
    stored = {path.stem for path in folder.glob("images/*") if is_picture(path)}
    missing = {name: url for name, url in addresses.items() if Path(name).stem not in stored}
    missed: list[str] = []
    progress = tqdm(missing.items(), f"{source} images", disable=not missing)
    for tried, (name, url) in enumerate(progress, 1):
        try:
            _fetch_picture(url, folder / "images" / name)
        except InputError as error:
            missed.append(str(error))
            if len(missed) == tried == GIVE_UP_AFTER:
                return missed + [f"{other} was not tried." for other in list(missing)[tried:]]
    return missed


def fetch_picture(source: str, post: str, data: Path) -> Path:
    """One post's picture, from `data` if it is there, and else downloaded to it."""
    fetch_text(source, data)
    picture = _pictures(source, data / source).get(post)
    if picture is None:
        raise InputError(f"{source} has no picture for the post {post}.")
    path = data / source / "images" / picture.name
    for stored in path.parent.glob(f"{glob.escape(path.stem)}.*"):  # a local copy may be converted
        if is_picture(stored):
            return stored
    _fetch_picture(picture.url, path)
    return path


def copy_from(origin: Path, data: Path, sources: Iterable[str]) -> None:
    """Take data sets from a local copy, checking their files' hashes."""
    for source in sources:
        if source in OPTIONAL_SOURCES and not (origin / source).is_dir():
            continue
        for file in FILES.get(source, []):
            path = origin / source / file["name"]
            if not path.is_file():
                raise InputError(f"{path} is missing.")
            if not _is_published(source, file, path):
                raise InputError(f"{path} is not the published file: its sha256 differs.")
        for path in filter(Path.is_file, (origin / source).rglob("*")):
            copy = data / path.relative_to(origin)
            if path.resolve() != copy.resolve():
                with atomic_write(copy) as part:
                    shutil.copyfile(path, part)


def posts_digest(path: Path, ids: list[str], fields: list[str]) -> str:
    """The sha256 of some fields of some posts, in JSON Lines or in a JSON object by id."""
    if path.suffix == ".jsonl":
        records = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        posts = {record["id"]: record for record in records}
    else:
        posts = json.loads(path.read_bytes())
    known = [[posts[post][field] for field in fields] for post in ids]
    return hashlib.sha256(json.dumps(known).encode()).hexdigest()


def _is_published(source: str, file: Entry, path: Path) -> bool:
    if not path.is_file():
        return False
    expected: str = file["sha256"]
    if "sha256_of" not in file:
        return file_digest(path) == expected
    known = json.loads((PACKAGE / "corpus/known_posts.json").read_bytes())
    ids = known[f"{source}/{file['name']}"].split()
    try:
        return posts_digest(path, ids, file["sha256_of"]) == expected
    except (ValueError, LookupError, TypeError):  # it is not JSON, or lacks a post
        return False


def _pictures(source: str, folder: Path) -> dict[str, _Picture]:
    """By the id of their post, as `load_source` gives it."""
    if source not in PICTURE_SOURCES:
        return {}
    paths = [folder / file["name"] for file in FILES[source]]
    address = FILES[source][0]["address"]
    if source == "harmeme":
        rows = pd.concat(pd.read_json(path, lines=True) for path in paths)
        root = address.partition("annotations/")[0]
        keys, names = list(rows.id), list(rows.image)
        urls = [_url(f"{root}images/{name}") for name in names]
    elif source == "multioff":
        names = list(pd.concat(map(pd.read_csv, paths)).image_name)
        root = address.partition("Split Dataset/")[0]
        keys = list(range(len(names)))
        urls = [_url(f"{root}Labelled Images/{name}") for name in names]
    else:
        rows = pd.concat(pd.read_csv(folder / f"{split}.csv") for split in ("train", "test"))
        keys, names, urls = list(range(len(rows))), list(rows.image_path), list(rows.image_url)
    return {
        f"{source}-{key}": _Picture(Path(name).name, url)
        for key, name, url in zip(keys, names, urls, strict=True)
    }


def _fetch_picture(url: str, path: Path) -> None:
    _fetch(url, path, is_picture, "it is not a picture")


def _url(address: str) -> str:
    host = os.environ.get("WVL_DATA_URL", "https://raw.githubusercontent.com")
    return f"{host}/{quote(address)}"


def _fetch(url: str, path: Path, is_right: Callable[[Path], bool], otherwise: str) -> None:
    """The file appears only once it is whole and right."""
    name = f"{path.parent.name}/{path.name}"
    download = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    with atomic_write(path) as part:
        try:
            download(url, str(part), None)
        except OSError as error:
            raise InputError(
                f"{name} could not be downloaded. Check the connection and try again, or run "
                "`wvl data get --from DIR` with a local copy."
            ) from error
        if not is_right(part):
            raise InputError(f"The download of {name} was discarded: {otherwise}.")
