"""Writing a file whole and alone, and naming files and inputs by their content."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wvl.errors import InputError


def is_main() -> bool:
    """Of the processes that `accelerate launch` starts, the one that speaks and writes."""
    return os.environ.get("RANK", "0") == "0"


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


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Refuses a second command that would write this file or folder. A kill frees the lock."""
    from filelock import FileLock, Timeout  # here, since `wvl --help` imports this module

    if not is_main():
        yield
        return
    target = out.resolve()
    path = target / ".lock" if target.is_dir() else target.with_name(f".{target.name}.lock")
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another command is writing {out}. Wait for it to end, or choose another --out."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing deletes it
            path.unlink()
        lock.release()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path, pattern: str = "**/*") -> str:
    files = sorted(path for path in folder.glob(pattern) if path.is_file())
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()


def fingerprint(inputs: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, inputs)).encode()).hexdigest()[:12]
