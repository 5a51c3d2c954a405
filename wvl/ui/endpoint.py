"""`/analyze`, the app's one public endpoint, and how to reach it on a Space."""

import os
from abc import ABCMeta
from html import escape
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from wvl.errors import Cancelled, WvlError
from wvl.post import Post
from wvl.progress import Progress
from wvl.ui.scratch import Scratch
from wvl.ui.worker import Worker


async def _refuse_addresses(self: gr.File, path: Any) -> Any:
    if "://" in str(path):
        raise _refusal("Send the file itself, not its address.")
    return await gr.File.async_move_resource_to_block_cache(self, path)


# A file input that hands over the upload unopened, and downloads no address that it is sent.
# For a class statement, Gradio's metaclass would write a .pyi file beside this one.
RawFile: Any = ABCMeta.__new__(
    type(gr.File),
    "RawFile",
    (gr.File,),
    {
        "__module__": __name__,
        "is_template": True,
        "preprocess": lambda _, payload: payload.path if payload else None,
        "async_move_resource_to_block_cache": _refuse_addresses,
    },
)


def add_endpoint(worker: Worker, scratch: Scratch) -> None:
    def analyze(
        text: str | None = None, image: str | None = None, video: str | None = None
    ) -> dict[str, Any]:
        """Label a post: any of a text, an image and a video."""
        post = Post(text, image, video)
        progress = _stop_when_caller_leaves()
        try:
            with scratch.needed_once(image, video), worker.admitted(post):
                return worker.analyzer(progress).analyze(post, progress).to_json()
        except WvlError as error:
            raise _refusal(str(error)) from error

    gr.Button(visible=False).click(
        analyze,
        [gr.Textbox(visible=False), RawFile(visible=False), RawFile(visible=False)],
        gr.JSON(visible=False),
        api_name="analyze",
        concurrency_limit=None,  # the worker decides whose turn it is
    )


def direct_address_note() -> str:
    """For the login page. Signing in needs a cookie, which a Space's frame may not be allowed."""
    host = escape(os.environ.get("SPACE_HOST", "").split(",")[0])
    if not host:
        return ""
    return f' If that fails here, open <a href="https://{host}" target="_blank">{host}</a>.'


def _refusal(reason: str) -> gr.Error:
    """Gradio shows an error's message as HTML, and ours can hold a user's file name."""
    return gr.Error(escape(reason, quote=False), print_exception=False)


def _stop_when_caller_leaves() -> Progress:
    """Gradio notes that a caller has gone, but lets the function run on."""
    blocks = LocalContext.blocks.get()
    event_id = LocalContext.event_id.get(None)
    event = blocks._queue.event_ids_to_events.get(event_id) if blocks and event_id else None

    def check(step: str, done: float) -> None:
        if event and not event.alive:
            raise Cancelled("Cancelled.")

    return check
