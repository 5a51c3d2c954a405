"""Unpacking an upload: a table, or a zip of a table and its media, or of media alone."""

import shutil
import stat
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from wvl.errors import InputError
from wvl.media.limits import MAX_ZIP_FILES, MAX_ZIP_MEGABYTES
from wvl.tables.grid import TABLE_SUFFIXES, visible_files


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
            if file.suffix.lower() == ".xlsx":  # which is a zip too
                with ZipFile(file) as book:
                    _check_size(file.name, book.infolist())
    except (BadZipFile, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(
            f"{upload.name} could not be unpacked: it is damaged, or needs a password."
        ) from error
    if upload.suffix.lower() != ".zip":
        return folder / upload.name
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    if len(tables) > 1:
        names = ", ".join(table.name for table in tables[:5])
        raise InputError(f"{upload.name} holds several tables ({names}). Leave one in it.")
    tops = {file.relative_to(folder).parts[0] for file in files}
    wrapper = folder / tops.pop() if len(tops) == 1 else folder
    return tables[0] if tables else wrapper if wrapper.is_dir() else folder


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
