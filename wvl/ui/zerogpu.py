"""The worker on a ZeroGPU Space, where a GPU is lent call by call to a forked process.

A visitor gets only a few calls a day. So the CPU does the labels, texts and uploads, and one call
does what is slow there: the effects and captions of a post with pixels. When that call fails, the
CPU does those too.

`spaces` must be imported before torch, the models put on the GPU at start-up, and the GPU function
decorated at import. What goes in and out of it is pickled.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from threading import Thread
from typing import TYPE_CHECKING

import gradio as gr
import spaces

from wvl.errors import ModelError
from wvl.media.reading import Reading
from wvl.post import Post
from wvl.progress import Progress, silent
from wvl.result import Explanation
from wvl.ui.models import Captions, Model, NetworkModel
from wvl.ui.worker import Worker

if TYPE_CHECKING:
    from wvl.inference.engine import Engine

SECONDS = 15  # asked for each call, and checked against the visitor's quota
_engines: list[Engine] = []  # what the forked process inherits
_log = logging.getLogger(__name__)


class ZeroGpuWorker(Worker):
    def __init__(self, checkpoint: str | None, device: str | None) -> None:
        import torch

        from wvl.inference.engine import Engine
        from wvl.model.checkpoint import Checkpoint
        from wvl.model.hardware import Hardware

        super().__init__(checkpoint, "cpu")
        gpu = Hardware.best(device) if device else Hardware(torch.device("cuda"), torch.bfloat16)
        try:
            engine = Engine(Checkpoint.load(checkpoint), gpu)
            engine.load_all()
            _engines.append(engine)
        except ModelError:  # the page reports it when the CPU meets it too
            _log.exception("The models could not be loaded for the GPU")

    def model(self, name: str, progress: Progress = silent) -> Model:
        if name == self.names[0] and _engines:
            return _PartlyOnGpu(name, self.analyzer(progress), progress)
        return super().model(name, progress)


class _PartlyOnGpu(NetworkModel):
    _captions: Captions | None = None  # which come with the effects

    def explain(self, post: Post, label: str) -> Explanation:
        reading = self._analyzer.read(post, self._progress)
        if reading.picture is None and not reading.frames:
            return super().explain(post, label)
        try:
            answer: tuple[Explanation, Captions] = _explain_and_caption(reading, label)
        except (gr.Error, RuntimeError) as error:
            _log.warning("The GPU call failed: %s", error)
            note = f"{_reason(error)}, so the CPU does all of this analysis, which takes longer."
            self.about = replace(self.about, note=note)
            self._progress(note, 0)
            return super().explain(post, label)
        why, self._captions = answer
        self.about = replace(self.about, note="The effects and captions were computed on ZeroGPU.")
        return why

    def caption(self, post: Post, show: Callable[[Captions], None]) -> Captions:
        if self._captions is None:
            return super().caption(post, show)
        return self._captions


@spaces.GPU(duration=SECONDS)  # type: ignore[untyped-decorator]
def _explain_and_caption(reading: Reading, label: str) -> tuple[Explanation, Captions]:
    _end_with_the_app()
    (engine,) = _engines
    return engine.explain(reading, label), engine.caption(reading)


@cache
def _end_with_the_app() -> None:
    """`spaces` keeps its forked process for the next call, even once the app has been stopped."""
    app = multiprocessing.parent_process()

    def wait_and_exit() -> None:
        assert app
        app.join()
        os._exit(0)

    if app:
        Thread(target=wait_and_exit, daemon=True).start()


def _reason(error: Exception) -> str:
    title = error.title.lower() if isinstance(error, gr.Error) else ""
    if "quota" in title:
        return "The ZeroGPU quota is used up"
    if "queue" in title or "pending" in title:
        return "No GPU was free"
    return "The GPU could not be used"
