"""Slices that a user has named. Each is a set of filters, which pick its posts on every use."""

from dataclasses import dataclass
from pathlib import Path

from wvl.errors import InputError
from wvl.explore.journal import FORMAT_VERSION, append, entries
from wvl.explore.query import FILTERS, Query

PREFIX = "my slice="  # in an address, before its name
MAX_NAME = 80


@dataclass(frozen=True)
class NamedSlice:
    name: str
    filters: tuple[str, ...] = ()  # query strings, all of which a post passes. None: it was removed
    format_version: int = FORMAT_VERSION


def read_slices(path: Path) -> dict[str, NamedSlice]:
    """By their names in an address."""
    latest = {PREFIX + named.name: named for named in entries(path, NamedSlice)}
    return {key: named for key, named in latest.items() if named.filters}


def name_slice(path: Path, name: str, query: Query) -> str:
    """Store the query's slice and filters under a name. Returns the name for an address."""
    name, stored = " ".join(name.split()), read_slices(path)
    if not 0 < len(name) <= MAX_NAME:
        raise InputError(f"Give the slice a name of at most {MAX_NAME} characters.")
    if PREFIX + name in stored:
        raise InputError(f"This run has a slice named “{name}” already.")
    chosen = {field: value for field, value in query.fields().items() if field in FILTERS}
    if not chosen and not query.slice:
        raise InputError("Set a filter first: this slice would hold every post.")
    within: tuple[str, ...] = ()
    if query.slice in stored:
        within = stored[query.slice].filters
    else:
        chosen["slice"] = query.slice
    # Filters on the model's answer depend on the classes and the threshold that were shown.
    own = Query("failures", task=query.task, threshold=query.threshold, **chosen).link()
    append(path, NamedSlice(name, (*within, own)))
    return PREFIX + name


def remove_slice(path: Path, key: str) -> None:
    append(path, NamedSlice(key.removeprefix(PREFIX)))
