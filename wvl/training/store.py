"""Keeping slow results on disk, under a name that changes when their inputs do."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import safetensors.torch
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


def weights_digest(weights: dict[str, torch.Tensor]) -> str:
    return hashlib.sha256(safetensors.torch.save(weights)).hexdigest()
