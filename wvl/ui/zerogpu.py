"""The worker on a ZeroGPU Space, where the device is lent call by call to a forked process.

`spaces` must be imported before torch, the models put on the device at start-up, and the GPU
function decorated at import. What goes in and out of it is pickled.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gradio as gr
import spaces

from wvl.errors import ModelError, WvlError
from wvl.progress import Progress, silent

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.inference.engine import Engine

SECONDS = 15  # asked for each call, and checked against the visitor's quota
_models: list[Engine] = []  # what the forked process inherits


@spaces.GPU(duration=SECONDS)  # type: ignore[untyped-decorator]
def _on_gpu(method: Callable[..., Any], *arguments: Any) -> Any:
    """Our errors are returned, since of one that is raised only the class's name gets back."""
    import torch

    try:
        return method(_models[0], *arguments)
    except (WvlError, torch.OutOfMemoryError) as error:
        return error


def _run(method: Callable[..., Any], *arguments: Any, **callbacks: Any) -> Any:
    """Callbacks cannot be pickled, so captions come whole."""
    try:
        answer = _on_gpu(method, *arguments)
    except gr.Error as error:
        spent = "quota" in error.title.lower()
        raise ModelError(
            (
                "Your GPU time on Hugging Face is used up for today. Sign in there for more. "
                if spent
                else "No GPU could be had just now. Try again in a minute. "
            )
            + "The other tabs need no GPU, and still work."
        ) from error
    if isinstance(answer, Exception):
        raise answer
    return answer


class ZeroGpuWorker:
    def __init__(self, checkpoint: str | None, device: str | None) -> None:
        import torch

        from wvl.analyzer import Analyzer
        from wvl.model.checkpoint import Checkpoint
        from wvl.model.hardware import Hardware

        hardware = (
            Hardware.best(device) if device else Hardware(torch.device("cuda"), torch.bfloat16)
        )
        self._loaded: Analyzer | ModelError
        try:
            self._loaded = replace(Analyzer.on(hardware, Checkpoint.load(checkpoint)), runner=_run)
            self._loaded.engine.load_all()
            _models[:] = [self._loaded.engine]
        except ModelError as error:  # the other tabs still work
            self._loaded = error

    def start(self) -> None:
        """All is loaded already."""

    def analyzer(self, progress: Progress = silent) -> Analyzer:
        if isinstance(self._loaded, ModelError):
            raise ModelError(str(self._loaded))
        return self._loaded
