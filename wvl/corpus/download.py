"""Fetching the public data sets from their pinned addresses, or copying a local set of them."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pooch
from tqdm import tqdm

from wvl.corpus.sources import OPTIONAL_SOURCES
from wvl.errors import InputError
from wvl.files import atomic_write
from wvl.paths import PACKAGE

# For each data set its files: name, address (repository, commit and path), and sha256 where known.
FILES: dict[str, list[dict[str, str]]] = json.loads(
    (PACKAGE / "corpus/downloads.json").read_bytes()
)
TIMEOUT_SECONDS = 15

pooch.get_logger().setLevel("WARNING")


def fetch_text(source: str, data: Path) -> None:
    """Download those of a data set's own files that are not yet under `data`."""
    for file in FILES[source]:
        if not (data / source / file["name"]).exists():
            _fetch(_url(file["address"]), file["sha256"], data / source / file["name"])


def fetch_images(source: str, data: Path) -> list[str]:
    """Download a data set's pictures, if it has any. Returns the reasons why some were missed."""
    folder, wanted = data / source, dict[str, str]()
    if source == "harmeme":
        root = FILES[source][0]["address"].partition("annotations/")[0]
        for file in FILES[source]:
            names = pd.read_json(folder / file["name"], lines=True).image
            wanted |= {name: _url(f"{root}images/{name}") for name in names}
    elif source == "indomeme":
        for file in FILES[source]:
            rows = pd.read_csv(folder / file["name"])
            wanted |= dict(zip(rows.image_path, rows.image_url, strict=True))
    have = {path.stem for path in folder.glob("images/*")}
    missing = {Path(name).name: url for name, url in wanted.items() if Path(name).stem not in have}
    missed: list[str] = []
    for done, (name, url) in enumerate(
        tqdm(missing.items(), f"{source} images", disable=not missing)
    ):
        try:
            _fetch(url, None, folder / "images" / name)
        except InputError as error:
            missed.append(str(error))
            if len(missed) == done + 1 == 10:  # the first ten all failed: so will the rest
                raise
    return missed


def copy_from(origin: Path, data: Path, sources: Iterable[str]) -> None:
    """Take data sets from a local copy, checking the files whose hashes are known."""
    for source in sources:
        if source in OPTIONAL_SOURCES and not (origin / source).is_dir():
            continue
        for file in FILES.get(source, []):
            path = origin / source / file["name"]
            if not path.is_file():
                raise InputError(f"{path} is missing.")
            if file["sha256"] not in (None, pooch.file_hash(str(path))):
                raise InputError(f"{path} is not the published file: its sha256 differs.")
        for path in filter(Path.is_file, (origin / source).rglob("*")):
            copy = data / path.relative_to(origin)
            if path.resolve() != copy.resolve():
                with atomic_write(copy) as part:
                    shutil.copyfile(path, part)


def _url(address: str) -> str:
    return f"{os.environ.get('WVL_DATA_URL', 'https://raw.githubusercontent.com')}/{address}"


def _fetch(url: str, sha256: str | None, path: Path) -> None:
    """The file appears only once it is whole and its hash is right."""
    name = f"{path.parent.name}/{path.name}"
    try:
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except OSError as error:
        raise InputError(
            f"{name} could not be downloaded. Check the connection and try again, or run "
            "`wvl data get --from DIR` with a local copy."
        ) from error
    except ValueError as error:
        raise InputError(f"The download of {name} was discarded: its sha256 differs.") from error
