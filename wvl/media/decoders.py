"""Decoding in child processes, so that a file that hangs or crashes a decoder costs one request.

The children are started as programs. `multiprocessing` would import the user's script again in
each, and has no way to stop one job.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Lock, Semaphore, Thread, Timer
from time import monotonic
from typing import Any, TypeVar

from wvl.errors import InputError
from wvl.media.processors import Processors
from wvl.memory import release_memory

Read = TypeVar("Read")
Report = Callable[[float], None]  # how much is done, from 0 to 1
STALL_SECONDS = 90  # without progress
POLL_SECONDS = 0.2
MEMORY_BYTES = 4 * 10**9  # of one child; enforced on Linux
IDLE_CHILDREN, IDLE_SECONDS = 2, 30  # more than so many are kept only for so long
ALL_CORES = Processors()
NICENESS = 5  # on busy cores, the model's thread goes first


class _Child:
    def __init__(self, processors: Processors) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.messages: Queue[tuple[str, Any]] = Queue()
        self.retirement: Timer | None = None  # while it is idle
        Thread(target=self._listen, daemon=True).start()
        self._send(processors)

    def _send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # that it has ended is in `messages`
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def _listen(self) -> None:
        assert self.process.stdout
        with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), self.process:
            while True:
                self.messages.put(pickle.load(self.process.stdout))
        self.messages.put(("ended", "the decoder crashed"))

    def ask(self, request: object, report: Report) -> tuple[str, Any]:
        self._send(request)
        done, waited = 0.0, 0.0
        while waited < STALL_SECONDS:
            asked = monotonic()
            with suppress(Empty):
                kind, value = self.messages.get(timeout=POLL_SECONDS)
                if kind != "progress":
                    return kind, value
                if value != done:
                    done, waited = value, 0.0
            waited += min(monotonic() - asked, POLL_SECONDS)  # any more, and we were suspended
            report(done)
        return "stalled", "the decoder stopped responding"


class Decoders:
    """Runs at most `size` jobs at once. Safe to share between threads."""

    def __init__(self, size: int) -> None:
        self._turns = Semaphore(size)

    def run(
        self,
        job: Callable[..., Read],
        path: Path,
        *arguments: object,
        report: Report,
        processors: Processors = ALL_CORES,
    ) -> Read:
        """`job(path, *arguments, report)`, in a child. If `report` raises, the child is stopped."""
        while not self._turns.acquire(timeout=POLL_SECONDS):
            report(0)
        child, kind = _take(processors), ""
        try:
            kind, value = child.ask((processors, job, path.absolute(), *arguments), report)
        finally:
            if kind in ("done", "refused"):
                _put_back(child)
            else:
                child.process.kill()
            self._turns.release()
        if kind == "done":
            read: Read = value
            return read
        if kind == "refused":
            raise InputError(value)
        raise InputError(f"{path.name} could not be read: {value}.")


_idle: list[_Child] = []
_idle_lock = Lock()


def start_early() -> None:
    """Have a child ready for the first file."""
    _put_back(_take(ALL_CORES))


def _take(processors: Processors) -> _Child:
    """An idle child that is still alive, or else a new one."""
    with _idle_lock:
        while _idle:
            child = _idle.pop()
            assert child.retirement
            child.retirement.cancel()
            if child.process.poll() is None:
                return child
    return _Child(processors)


def _put_back(child: _Child) -> None:
    """All are kept for a while, so that a table's next batch need not start them again."""
    with _idle_lock:
        _idle.append(child)
        child.retirement = Timer(IDLE_SECONDS, _retire, [child])
        child.retirement.daemon = True
        child.retirement.start()


def _retire(child: _Child) -> None:
    with _idle_lock:
        if child in _idle and len(_idle) > IDLE_CHILDREN:
            _idle.remove(child)
            child.process.kill()


@atexit.register
def _stop_idle() -> None:
    for child in _idle:
        child.process.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the answers
    if sys.platform != "win32":
        os.nice(NICENESS)
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the user's own cap is lower
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    from wvl.media.image import configure_pillow
    from wvl.media.recognition import networks, run_on

    configure_pillow()
    run_on(pickle.load(sys.stdin.buffer))
    networks()
    reported = 0.0

    def send(kind: str, value: object) -> None:
        pickle.dump((kind, value), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    def report(done: float) -> None:
        nonlocal reported
        if monotonic() - reported > POLL_SECONDS:
            reported = monotonic()
            send("progress", done)

    while True:
        processors, job, *arguments = pickle.load(sys.stdin.buffer)
        run_on(processors)
        try:
            send("done", job(*arguments, report))
        except InputError as error:
            send("refused", str(error))
        except MemoryError:
            send("failed", f"it needs more than {MEMORY_BYTES // 10**9} GB of memory")
        except Exception as error:  # whatever a damaged file makes a library raise
            send("failed", f"{type(error).__name__}: {error}".strip(" .\n")[:200])
        release_memory()


if __name__ == "__main__":
    with suppress(BrokenPipeError, EOFError):  # the parent has gone
        _serve()
