"""A file of JSON lines that is only ever added to, so that a kill loses nothing already stored.

An entry about a post names it by its id and the fingerprint of its content. Format 1 had no
fingerprint, and named a repeated id as the page's links do, such as `7 #2`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Lock, RLock
from typing import Any, TypeVar

import pandas as pd
from cachetools import LRUCache, cached
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from wvl.errors import InputError
from wvl.files import atomic_write

FORMAT_VERSION = 2
MAX_CHARACTERS = 2000  # of anything typed
REMEMBERED = 32  # journals
Entry = TypeVar("Entry")
PostKey = tuple[str, str]  # id and fingerprint
editing = RLock()  # held from reading a journal to adding to it, where the one depends on the other


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


def check_typed(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"Each field holds at most {MAX_CHARACTERS:,} characters.")


def append(path: Path, *added: object) -> None:
    # The newline comes first, so that a line cut short by a kill spoils no later one.
    lines = b"".join(b"\n" + to_json(entry) for entry in added)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with editing, path.open("ab") as file:
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"{path} could not be written ({error.strerror}).") from error


def entries(path: Path, kind: type[Entry]) -> Sequence[Entry]:
    if not path.exists():
        return []
    status = path.stat()
    return _read(path, kind, status.st_size, status.st_mtime_ns)


def by_row(table: pd.DataFrame, found: Mapping[PostKey, Entry]) -> dict[int, Entry]:
    """What was stored about each row's post, by the table's index."""
    ids = list({post for post, _ in found})
    named = table[table.id.isin(ids) | table.link_id.isin(ids)]
    columns = (named[name].tolist() for name in ("id", "link_id", "fingerprint"))
    rows = {}
    for row, post, link_id, fingerprint in zip(named.index, *columns, strict=True):
        for key in [(link_id, ""), (post, fingerprint)]:  # the later format stands
            if key in found:
                rows[row] = found[key]
    return rows


def add_fingerprints(path: Path, kind: type[Any], table: pd.DataFrame) -> None:
    """Rewrite format 1's entries so that they name the content that the table's posts have now."""
    keys = dict(zip(table.link_id, zip(table.id, table.fingerprint, strict=True), strict=True))
    with editing, atomic_write(path) as part:
        rewritten = []
        for entry in entries(path, kind):
            if entry.format_version < FORMAT_VERSION and entry.post in keys:
                post, fingerprint = keys[entry.post]
                changes = {"post": post, "fingerprint": fingerprint}
                entry = replace(entry, **changes, format_version=FORMAT_VERSION)
            rewritten.append(entry)
        append(part, *rewritten)


def merged(stored: Iterable[str], seen: Iterable[str], typed: Sequence[str]) -> list[str]:
    """The tags or lines that a window typed, after the stored ones that it has never seen."""
    known = {*seen, *typed}
    return [part for part in stored if part not in known] + list(typed)


def merged_text(stored: str, seen: Iterable[str], typed: str) -> str:
    lines_seen = [line for text in seen for line in text.splitlines()]
    return "\n".join(merged(stored.splitlines(), lines_seen, typed.splitlines()))


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cached(LRUCache(REMEMBERED), lock=Lock())
def _read(path: Path, kind: type, size: int, written: int) -> list[Any]:
    found = []
    for line in path.read_bytes().splitlines():
        try:
            if _Versioned.model_validate_json(line).format_version > FORMAT_VERSION:
                raise InputError(
                    f"{path}: format_version: it was written by a later release. Upgrade wvl."
                )
            found.append(_adapter(kind).validate_json(line))
        except ValidationError:
            continue  # an empty line, or one that was cut short
    return found
