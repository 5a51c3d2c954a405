"""Building and starting the app."""

from __future__ import annotations

import os
import secrets
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import gradio as gr

from wvl.errors import WvlError
from wvl.media.limits import MAX_MEGABYTES
from wvl.model.config import checkpoint_digest, find_checkpoint, read_config
from wvl.post import Post
from wvl.ui.analyse_tab import AnalyseTab
from wvl.ui.data_tab import DataTab
from wvl.ui.explorer_tabs import ExplorerTabs
from wvl.ui.panel import BROWSE, INSTANT, MODEL, RawFile, panel, toast
from wvl.ui.scratch import Scratch
from wvl.ui.visitors import Visit, Visitors, remove_unfinished_uploads
from wvl.ui.worker import AnalyzerSource, Worker
from wvl.views.analysis import Example
from wvl.views.html import render, static, stylesheet

if TYPE_CHECKING:
    from wvl.explore.library import Library

FIRST_PAGE_SECONDS = 1.5  # loading waits this long for a page that is being opened, not to slow it


def build(
    worker: AnalyzerSource, visitors: Visitors, scratch: Scratch, checkpoint: Path
) -> gr.Blocks:
    with gr.Blocks(title="WVisionBERT-VL", analytics_enabled=False) as app:
        visit = gr.State(Visit())
        panel("header", render("header", config=read_config(checkpoint)))
        with gr.Tabs() as tabs:
            with gr.Tab("Analyse", id="analyse", elem_id="analyse-tab"):
                analyse = AnalyseTab(worker, Example.shipped(checkpoint_digest(checkpoint)))
            with gr.Tab("Your data", id="data", elem_id="data-tab") as tab:
                data = DataTab(worker, visitors, visit, tab)
            explorer = ExplorerTabs(visitors, visit, tabs)
        data.runs.submit(explorer.follow, visit, explorer.outputs, **BROWSE)
        _link_tabs(app, visit, analyse, explorer)
        _add_endpoint(worker, scratch)
    blocks: gr.Blocks = app.queue(max_size=128)
    return blocks


def launch(
    checkpoint: str | None = None,
    results: Sequence[Path] = (),
    device: str | None = None,
    password: str | None = None,
) -> None:
    """Serve until stopped. Except on ZeroGPU, the page is up before the model has loaded."""
    shared = (
        "SPACE_ID" in os.environ
        or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
        not in ("127.0.0.1", "localhost", "[::1]")
        or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    )
    worker: AnalyzerSource
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        from wvl.ui.zerogpu import ZeroGpuWorker

        worker = ZeroGpuWorker(checkpoint, device)
    else:
        worker = Worker(checkpoint, device)
    library: Future[Library] = Future()
    if results:  # a malformed folder is refused at once
        library.set_result(_open_library(results))
    scratch = Scratch()
    scratch.start()
    visitors = Visitors(library, scratch.visitors if shared else None)
    app = build(worker, visitors, scratch, find_checkpoint(checkpoint))
    opened = Event()
    with app:
        app.load(opened.set, **INSTANT)
    app.launch(
        theme=gr.themes.Base(
            primary_hue="slate",
            neutral_hue="slate",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css=stylesheet(),
        head="".join(f"<script>{static(name)}</script>" for name in ("attention.js", "inputs.js")),
        auth=partial(_admits, password) if password else None,
        auth_message="Give any name, and the password.",
        max_file_size=MAX_MEGABYTES * 10**6,
        max_threads=64,
        enable_monitoring=False,
        run_history=False,
        footer_links=["api"],
        ssr_mode=False,
        prevent_thread_lock=True,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        opened.wait(FIRST_PAGE_SECONDS)
        if not results:
            library.set_result(_open_library(results))
        worker.start()
        remove_unfinished_uploads()
        app.block_thread()
    scratch.remove()
    sys.stdout.flush()
    os._exit(0)  # Python would wait for a running upload, and torch aborts if it is cut off


def _admits(password: str, name: str, typed: str) -> bool:
    return secrets.compare_digest(typed.encode(), password.encode())


def _open_library(results: Sequence[Path]) -> Library:
    """The slow imports are made here, in one thread, and not before the page is up."""
    import wvl.views.review  # noqa: F401
    from wvl.explore.library import Library

    return Library(results)


def _link_tabs(
    app: gr.Blocks, visit: gr.State, analyse: AnalyseTab, explorer: ExplorerTabs
) -> None:
    """A link, clicked or pasted, opens a view or sends a post to Analyse."""
    opened = gr.State(0)  # counts the posts sent, so that each sets off an analysis
    # The key only has to outlast a restart: the token is itself the secret.
    token = gr.BrowserState("", storage_key="wvl-visitor", secret="wvl")

    def open_link(visit: Visit, count: int, link: str) -> dict[Any, Any]:
        if post := explorer.post_at(visit, link):
            selected = gr.Tabs(selected="analyse")
            return analyse.fill(post) | {explorer.tabs: selected, opened: count + 1}
        return explorer.go(visit, link)

    def clicked(visit: Visit, count: int, event: gr.EventData) -> dict[Any, Any]:
        return open_link(visit, count, str(event.link))

    def pasted(visit: Visit, count: int, request: gr.Request) -> dict[Any, Any]:
        return open_link(visit, count, urlencode(dict(request.query_params)))

    outputs = [*explorer.outputs, *analyse.inputs, analyse.given, opened]
    sent = [page.edit for page in explorer.pages.values()]
    gr.on(sent, clicked, [visit, opened], outputs, **BROWSE)
    known = app.load(lambda visit, kept: visit.identify(kept), [visit, token], token, **BROWSE)
    known.then(pasted, [visit, opened], outputs, **BROWSE | {"show_progress": "hidden"})
    analyse.analyse_on(opened.change)


def _add_endpoint(worker: AnalyzerSource, scratch: Scratch) -> None:
    def analyze(
        text: str | None = None, image: str | None = None, video: str | None = None
    ) -> dict[str, Any]:
        """Label a post: any of a text, an image and a video."""
        try:
            with scratch.needed_once(image, video):
                return worker.analyzer().analyze(Post(text, image, video)).to_json()
        except WvlError as error:
            raise toast(error) from error

    inputs = [gr.Textbox(visible=False), RawFile(visible=False), RawFile(visible=False)]
    options: dict[str, Any] = MODEL | {"api_visibility": "public", "api_name": "analyze"}
    gr.Button(visible=False).click(analyze, inputs, gr.JSON(visible=False), **options)
