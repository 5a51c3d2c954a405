"""Handing freed memory back to the system."""

import ctypes
import platform


def release_memory() -> None:
    """glibc keeps what is freed: after loading a model, about a third of its size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
