"""Timing, watching memory, and the rows that are printed."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from time import perf_counter

import psutil


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    against: str = ""
    result: str = ""

    @classmethod
    def faster(cls, work: str, ours: float, baseline: float, note: str = "") -> "Row":
        return cls(work, shown(ours), shown(baseline), f"{baseline / ours:.1f}× faster{note}")

    def __str__(self) -> str:
        return f"| {self.work} | {self.ours} | {self.against} | {self.result} |"


def shown(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.{int(seconds < 100)}f} s"


def timed(job: Callable[..., object], *arguments: object) -> float:
    start = perf_counter()
    job(*arguments)
    return perf_counter() - start


def gigabytes(pid: int) -> float:
    """Resident in the process and its children together."""
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total / 1e9


@contextmanager
def watching(pid: int) -> Iterator[list[float]]:
    """The list fills with the process's memory, twenty times a second."""
    seen, done = [gigabytes(pid)], Event()

    def watch() -> None:
        while not done.wait(0.05):
            seen.append(gigabytes(pid))

    Thread(target=watch).start()
    try:
        yield seen
    finally:
        done.set()


def command(*arguments: object) -> tuple[float, list[float]]:
    """The seconds that a `wvl` command takes, start-up included, and its memory over them."""
    start, words = perf_counter(), [sys.executable, "-m", "wvl", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as run, watching(run.pid) as memory:
        if run.wait():
            raise RuntimeError(f"wvl {arguments[0]} failed")
    return perf_counter() - start, memory
