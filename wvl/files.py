"""Writing a file whole, and naming files and inputs by their content."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which is renamed to `path` if the block ends without an error.

    It keeps the suffix, from which writers tell the format.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".part-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path, pattern: str = "**/*") -> str:
    files = sorted(path for path in folder.glob(pattern) if path.is_file())
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()


def fingerprint(inputs: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, inputs)).encode()).hexdigest()[:12]
