"""The one thread that owns the device. Files are read outside it, by each visitor's own request.

It takes short jobs first, and between the words of a transcript or a caption too, so that a long
clip holds nobody up.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from queue import PriorityQueue
from threading import Thread
from time import monotonic, time
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from huggingface_hub.constants import HF_HUB_CACHE

from wvl.progress import Progress, silent

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer

Answer = TypeVar("Answer")
POLL_SECONDS = 0.3
URGENT, LATER = 0, 1
URGENT_METHODS = ("analyze", "explain")


class AnalyzerSource(Protocol):
    """What the tabs need of a worker."""

    def start(self) -> None: ...

    def analyzer(self, progress: Progress = silent) -> Analyzer: ...


class Worker:
    def __init__(self, checkpoint: str | None, device: str | None) -> None:
        self._checkpoint, self._device = checkpoint, device
        self._jobs: PriorityQueue[tuple[int, int, Callable[[], Any], Future[Any]]] = PriorityQueue()
        self._numbers = count()
        self._loaded: Analyzer | None = None

    def start(self) -> None:
        """Load what every post needs. A failure shows with the first post."""
        self._submit(URGENT, self._load)
        Thread(target=self._serve, daemon=True).start()

    def analyzer(self, progress: Progress = silent) -> Analyzer:
        """For one request. While it waits for the device, `progress` hears why, or "" if
        there is nothing new to say.
        """
        loaded = self._loaded or self._await(URGENT, self._load, progress, "Loading the model")

        def run(method: Callable[..., Answer], *arguments: Any, **options: Any) -> Answer:
            rank = URGENT if method.__name__ in URGENT_METHODS else LATER
            return self._await(
                rank, partial(method, loaded.engine, *arguments, **options), progress, ""
            )

        return replace(loaded, runner=run)

    def _load(self) -> Analyzer:
        if self._loaded is None:
            from wvl.analyzer import Analyzer
            from wvl.media.decoders import start_early

            loaded = Analyzer.load(self._checkpoint, self._device)
            loaded.engine.between_words = self._serve_urgent
            loaded.engine.encoders.text  # noqa: B018 (it loads)
            start_early()
            self._loaded = loaded
        return self._loaded

    def _submit(self, rank: int, job: Callable[[], Answer]) -> Future[Answer]:
        answer: Future[Answer] = Future()
        self._jobs.put((rank, next(self._numbers), job, answer))
        return answer

    def _await(self, rank: int, job: Callable[[], Answer], progress: Progress, step: str) -> Answer:
        answer = self._submit(rank, job)
        try:
            while not wait([answer], POLL_SECONDS).done:
                progress(_download() or step, 0)
        finally:
            answer.cancel()
        return answer.result()

    def _serve(self) -> None:
        while True:
            self._do(*self._jobs.get()[2:])

    def _serve_urgent(self) -> None:
        """Only for a moment, so that a stream of short posts starves no clip."""
        until = monotonic() + POLL_SECONDS
        while self._jobs.queue and self._jobs.queue[0][0] == URGENT and monotonic() < until:
            self._do(*self._jobs.get()[2:])

    @staticmethod
    def _do(job: Callable[[], Any], answer: Future[Any]) -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(job())
            except Exception as error:
                answer.set_exception(error)


def _download() -> str:
    """The download in progress, if any. The Hub's client reports it to the terminal only."""
    for part in Path(HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(FileNotFoundError):
            if time() - (status := part.stat()).st_mtime < 30:
                name = part.parts[-3].rpartition("--")[2]
                return f"Downloading {name}, once only: {status.st_size // 10**6:,} MB so far"
    return ""
