"""A file of JSON lines that is only ever added to, so that a kill loses nothing already stored."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from wvl.errors import InputError

FORMAT_VERSION = 1
MAX_CHARACTERS = 2000  # of anything typed
Entry = TypeVar("Entry")
_writing = Lock()


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


def check_typed(*texts: str) -> None:
    if max(map(len, texts)) > MAX_CHARACTERS:
        raise InputError(f"Not saved: each field holds at most {MAX_CHARACTERS:,} characters.")


def append(path: Path, entry: object) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _writing, path.open("ab") as file:
            # The newline comes first, so that a line cut short by a kill spoils no later one.
            file.write(b"\n" + TypeAdapter(type(entry)).dump_json(entry))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Not saved: {path} could not be written ({error.strerror}).") from error


def entries(path: Path, kind: type[Entry]) -> list[Entry]:
    found, reader = [], TypeAdapter(kind)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValidationError):
            if _Versioned.model_validate_json(line).format_version != FORMAT_VERSION:
                raise InputError(
                    f"{path}: format_version: it was written by a later release. Upgrade wvl."
                )
            found.append(reader.validate_json(line))
    return found
