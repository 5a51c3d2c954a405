"""Handing freed memory back to the system, and pausing the garbage collector."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager


def release_memory() -> None:
    """glibc keeps what is freed: after loading a model, about a third of its size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many small objects with no cycles, and drops them at its end.

    They would set off full collections, each of which walks every object of torch and transformers.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
