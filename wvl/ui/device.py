"""The one thread that owns the device, and the order in which it takes jobs.

Before each layer of any model, the running job makes way for more urgent ones, and stops if nobody
waits for it any more. So a long transcript or a huge post holds a short text up for one layer only.
A job that is loading a model makes way for short texts likewise, between two weights.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from queue import PriorityQueue
from threading import Thread, current_thread
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from wvl.errors import Cancelled

if TYPE_CHECKING:
    from wvl.model.hardware import Hardware

Answer = TypeVar("Answer")
POLL_SECONDS = 0.2
# An interrupted job waits this long and then runs this long, so that it is never starved.
INTERRUPTED_SECONDS, RESUMED_SECONDS = 0.3, 0.1


class Priority(IntEnum):
    """A job interrupts only those that come later in this list."""

    SHORT_TEXT = 0
    QUICK = 1
    SLOW = 2
    BACKGROUND = 3


@dataclass(order=True)
class _Job:
    priority: Priority
    number: int
    work: Callable[[], Any] = field(compare=False)
    answer: Future[Any] = field(compare=False, default_factory=Future)
    abandoned: bool = field(compare=False, default=False)
    undisturbed_until: float = field(compare=False, default=0.0)


class DeviceThread:
    def __init__(self) -> None:
        self._waiting: PriorityQueue[_Job] = PriorityQueue()
        self._running: list[_Job] = []  # each was interrupted by the next
        self._numbers = count()
        self._thread = Thread(target=self._serve, daemon=True)

    def start(self) -> None:
        """Jobs wait until this is first called."""
        if not self._thread.is_alive():
            self._thread.start()

    def submit(self, priority: Priority, work: Callable[[], Any]) -> _Job:
        job = _Job(priority, next(self._numbers), work)
        self._waiting.put(job)
        return job

    def run(
        self, priority: Priority, work: Callable[[], Answer], poll: Callable[[], None]
    ) -> Answer:
        """Wait for the work's answer. If `poll` raises meanwhile, the work is stopped."""
        job = self.submit(priority, work)
        try:
            while not wait([job.answer], POLL_SECONDS).done:
                poll()
        finally:
            job.abandoned = True
        answer: Answer = job.answer.result()
        return answer

    def _serve(self) -> None:
        from torch.nn.modules import module

        module.register_module_forward_pre_hook(self._before_layer)
        module.register_module_parameter_registration_hook(self._before_weight)
        while True:
            self._do(self._waiting.get())

    def _do(self, job: _Job) -> None:
        if job.abandoned:
            return
        self._running.append(job)
        try:
            job.answer.set_result(job.work())
        except Exception as error:
            job.answer.set_exception(error)
        finally:
            self._running.pop()

    def _before_layer(self, *_: object) -> None:
        if current_thread() is not self._thread:
            return
        job = self._running[-1]
        if job.abandoned:
            raise Cancelled("Cancelled.")
        self._make_way(job, job.priority)

    def _before_weight(self, *_: object) -> None:
        import torch

        # transformers first builds an empty model on this device, with torch's defaults changed.
        if current_thread() is not self._thread or torch.get_default_device().type == "meta":
            return
        job = self._running[-1]
        # Any job but a short text may need the very model that is being loaded.
        self._make_way(job, min(job.priority, Priority.QUICK))

    def _has_more_urgent(self, than: Priority) -> bool:
        with self._waiting.mutex:
            heap = self._waiting.queue
            return bool(heap) and heap[0].priority < than

    def _make_way(self, job: _Job, priority: Priority) -> None:
        """Run the waiting jobs that are more urgent than `priority`."""
        if not self._has_more_urgent(priority) or monotonic() < job.undisturbed_until:
            return
        import torch

        resume_at = monotonic() + INTERRUPTED_SECONDS
        with torch.inference_mode(False):  # the interrupted job's mode is not the others'
            while self._has_more_urgent(priority) and monotonic() < resume_at:
                self._do(self._waiting.get())
        job.undisturbed_until = monotonic() + RESUMED_SECONDS


def describe_device(hardware: Hardware) -> str:
    """Such as "CPU" or "NVIDIA L4"."""
    import torch

    if hardware.device.type == "cuda":
        return torch.cuda.get_device_name(hardware.device)
    return hardware.device.type.upper()
