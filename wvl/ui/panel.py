"""Our Gradio parts: a block of HTML whose links and forms become events, and raw file inputs."""

from abc import ABCMeta
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from html import escape
from typing import Any, TypeVar

import gradio as gr

from wvl.views.html import static

Shown = TypeVar("Shown")
STREAM_SECONDS = 0.15
# Event options. Calls to the model take turns in the worker; the rest never wait behind them.
MODEL: dict[str, Any] = {
    "concurrency_id": "model",
    "concurrency_limit": 24,
    "api_visibility": "private",
}
BROWSE: dict[str, Any] = {
    "api_visibility": "private",
    "concurrency_id": "browse",
    "concurrency_limit": 8,
    "show_progress": "minimal",
    "trigger_mode": "always_last",
}
INSTANT: dict[str, Any] = {"queue": False, "api_visibility": "private", "show_progress": "hidden"}


def panel(name: str, value: str = "") -> gr.HTML:
    """The value is set as HTML by our script, so Gradio's templating never sees users' text."""
    return gr.HTML(
        value,
        html_template='<div class="wvl"></div>',
        js_on_load=static("panel.js"),
        apply_default_css=False,
        elem_id=name,
    )


def toast(error: Exception | str) -> gr.Error:
    """Gradio shows an error's message as HTML, and ours can hold a user's file name."""
    return gr.Error(escape(str(error), quote=False), print_exception=False)


def streamed(job: Callable[[Callable[[Shown], None]], Shown]) -> Iterator[Shown]:
    """The latest of what `job` shows while it runs, then what it returns."""
    shown: list[Shown] = []
    thread = ThreadPoolExecutor(1)
    answer = thread.submit(copy_context().run, job, shown.append)
    thread.shutdown(wait=False)
    while not wait([answer], STREAM_SECONDS).done:
        if shown:
            latest, shown[:] = shown[-1], []
            yield latest
    yield answer.result()


def _raw(kind: Any) -> Any:
    """A file input that hands over the upload unopened, and downloads no address that it is sent.

    Made this way, since for a class statement Gradio writes a .pyi file beside this one.
    """

    async def local_only(self: Any, path: Any) -> Any:
        if "://" in str(path):
            raise toast("Send the file itself, not its address.")
        return await kind.async_move_resource_to_block_cache(self, path)

    members = {
        "__module__": __name__,
        "is_template": True,
        "preprocess": lambda _, payload: payload and payload.path,
        "async_move_resource_to_block_cache": local_only,
    }
    return ABCMeta.__new__(type(kind), f"Raw{kind.__name__}", (kind,), members)


RawImage, RawVideo, RawFile = map(_raw, (gr.Image, gr.Video, gr.File))


def image_input(label: str, name: str) -> Any:
    return RawImage(
        label=label,
        type="filepath",
        image_mode=None,
        sources=["upload", "clipboard"],
        height=190,
        min_width=150,
        buttons=[],
        elem_id=name,
    )
