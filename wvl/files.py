"""Naming files and inputs by their content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path, pattern: str = "**/*") -> str:
    files = sorted(path for path in folder.glob(pattern) if path.is_file())
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()


def fingerprint(inputs: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, inputs)).encode()).hexdigest()[:12]
