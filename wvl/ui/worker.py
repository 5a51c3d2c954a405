"""The one thread that owns the model, so that the page and the explorer never wait for it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, TypeVar

from huggingface_hub.constants import HF_HUB_CACHE

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.media.reader import Progress

Answer = TypeVar("Answer")
POLL_SECONDS = 0.3


class Worker:
    def __init__(self, checkpoint: str | None, device: str | None) -> None:
        self._checkpoint, self._device = checkpoint, device
        self._thread = ThreadPoolExecutor(1)
        self._loading = False

    @cached_property
    def _analyzer(self) -> Analyzer:
        from wvl.analyzer import Analyzer

        return Analyzer.load(self._checkpoint, self._device)

    def warm_up(self) -> None:
        """Start loading what every post needs. A failure shows when the first post is sent."""
        self._loading = True
        loaded = self._thread.submit(lambda: self._analyzer.encoders.text)
        loaded.add_done_callback(lambda _: setattr(self, "_loading", False))

    def ask(
        self, job: Callable[[Analyzer, Progress], Answer], show: Progress | None = None
    ) -> Answer:
        """Run the job in its turn, showing meanwhile what it does and what is being downloaded."""
        state = ("Waiting for an earlier post", 0.0)

        def report(step: str, done: float) -> None:
            nonlocal state
            state = step, done

        def start() -> Answer:
            report("Loading the model", 0)
            return job(self._analyzer, report)

        answer = self._thread.submit(start)
        while not wait([answer], POLL_SECONDS).done:
            step, done = ("Loading the model", 0) if self._loading else state
            if show:
                show(_download() or step, done)
        return answer.result()


def _download() -> str:
    """The download in progress, if any. The Hub's client reports it to the terminal only."""
    for part in Path(HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(FileNotFoundError):
            if time() - (status := part.stat()).st_mtime < 30:
                name = part.parts[-3].rpartition("--")[2]
                return f"Downloading {name}, once only: {status.st_size // 10**6:,} MB so far"
    return ""
