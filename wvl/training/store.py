"""Keeping slow results on disk, under a name that changes when their inputs do."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import torch

from wvl.files import atomic_write, fingerprint

Stored = TypeVar("Stored")


def cached(stem: Path, inputs: Iterable[object], compute: Callable[[], Stored]) -> Stored:
    """`compute()`, or what it gave before for these inputs: tensors in lists, tuples or dicts."""
    file = stem.with_name(f"{stem.name}-{fingerprint(inputs)}.pt")
    if not file.exists():
        with atomic_write(file) as part:
            torch.save(compute(), part)
    stored: Stored = torch.load(file, weights_only=True)
    return stored
