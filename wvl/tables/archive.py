"""Unpacking an upload: a table, or a zip of a table and its media, or of media alone."""

import gzip
import shutil
import stat
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from wvl.errors import InputError
from wvl.media.limits import MAX_ZIP_FILES, MAX_ZIP_MEGABYTES
from wvl.tables.cells import MEDIA_SUFFIXES
from wvl.tables.folders import visible_files
from wvl.tables.grid import MAYBE_TABLE_SUFFIXES, TABLE_SUFFIXES, format_of


def unpack(upload: Path, folder: Path) -> Path:
    """Put the upload into the new `folder`. Returns its table, or its folder of media."""
    folder.mkdir(parents=True)
    try:
        if upload.suffix.lower() == ".zip":
            _extract(upload, folder)
        else:
            shutil.copyfile(upload, folder / upload.name)
        files = visible_files(folder)
        for file in files:
            _check_compressed(file)
    except (BadZipFile, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(
            f"{upload.name} could not be unpacked: it is damaged, or needs a password."
        ) from error
    if upload.suffix.lower() != ".zip":
        return folder / upload.name
    tables = _tables(files)
    if len(tables) > 1:
        names = ", ".join(table.name for table in tables[:5])
        raise InputError(f"{upload.name} holds several tables ({names}). Leave one in it.")
    if tables:
        return tables[0]
    tops = {folder / file.relative_to(folder).parts[0] for file in files}
    if len(tops) == 1 and min(tops).is_dir():  # the folder that was zipped
        return min(tops)
    return folder


def _tables(files: list[Path]) -> list[Path]:
    """Beside media, a text file is a read-me, and several JSON files describe the media."""
    tables = [file for file in files if format_of(file) in TABLE_SUFFIXES]
    if tables:
        return tables
    others = [file for file in files if format_of(file) in MAYBE_TABLE_SUFFIXES]
    if not any(file.suffix.lower() in MEDIA_SUFFIXES for file in files):
        return others
    arrays = [file for file in others if format_of(file) == ".json"]
    return arrays if len(arrays) == 1 else []


def _check_compressed(file: Path) -> None:
    if format_of(file) in (".xlsx", ".xlsm"):  # which are zips too
        with ZipFile(file) as book:
            _check_size(file.name, book.infolist())
    elif file.suffix.lower() == ".gz":
        with gzip.open(file) as content:
            content.seek(MAX_ZIP_MEGABYTES * 10**6)
            if content.read(1):
                raise InputError(f"{file.name} unpacks to more than {MAX_ZIP_MEGABYTES:,} MB.")


def _extract(upload: Path, folder: Path) -> None:
    with ZipFile(upload) as archive:
        _check_size(upload.name, archive.infolist())
        for entry in archive.infolist():
            name = PureWindowsPath(entry.filename)
            if name.anchor or ".." in name.parts or stat.S_ISLNK(entry.external_attr >> 16):
                raise InputError(
                    f"{upload.name} holds {entry.filename[:200]}, a link or a path that leads "
                    "out of it. Zip the files themselves."
                )
        for entry in archive.infolist():
            entry.filename = entry.filename.replace("\\", "/")
            archive.extract(entry, folder)  # which stops at the size that the entry states


def _check_size(name: str, entries: list[ZipInfo]) -> None:
    if len(entries) > MAX_ZIP_FILES:
        raise InputError(f"{name} holds {len(entries):,} files; the limit is {MAX_ZIP_FILES:,}.")
    if sum(entry.file_size for entry in entries) > MAX_ZIP_MEGABYTES * 10**6:
        raise InputError(f"{name} unpacks to more than {MAX_ZIP_MEGABYTES:,} MB.")
