"""Building and starting the app."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from wvl.errors import WvlError
from wvl.explore.library import Library
from wvl.media.limits import MAX_MEGABYTES
from wvl.model.config import find_checkpoint, read_config
from wvl.post import Post
from wvl.ui.analyse_tab import AnalyseTab
from wvl.ui.explorer_tabs import ExplorerTabs, Visit
from wvl.ui.html import render, static, stylesheet
from wvl.ui.panel import BROWSE, MODEL, panel, toast
from wvl.ui.worker import Worker

HOUR = 3600


def build(worker: Worker, library: Library, header: str, shared: bool) -> gr.Blocks:
    with gr.Blocks(
        title="WVisionBERT-VL", analytics_enabled=False, delete_cache=(HOUR, 6 * HOUR)
    ) as app:
        panel("header", header)
        with gr.Tabs() as tabs:
            with gr.Tab("Analyse", id="analyse"):
                analyse = AnalyseTab(worker)
            explorer = ExplorerTabs(library, tabs, shared)
        _link_tabs(app, tabs, analyse, explorer)
        _add_endpoint(worker)
    blocks: gr.Blocks = app.queue(max_size=64)
    return blocks


def launch(
    checkpoint: str | None = None, results: Sequence[Path] = (), device: str | None = None
) -> None:
    """Serve until stopped. The page is up before the model has loaded."""
    address = os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
    shared = (
        "SPACE_ID" in os.environ
        or address not in ("127.0.0.1", "localhost", "[::1]")
        or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    )
    header = render("header", config=read_config(find_checkpoint(checkpoint)))
    worker = Worker(checkpoint, device)
    app = build(worker, Library(results), header, shared)
    app.launch(
        theme=gr.themes.Base(
            primary_hue="slate",
            neutral_hue="slate",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css=stylesheet(),
        head=f"<script>{static('attention.js')}</script>",
        max_file_size=MAX_MEGABYTES * 10**6,
        enable_monitoring=False,
        run_history=False,
        footer_links=["api"],
        ssr_mode=False,
        prevent_thread_lock=True,
    )
    worker.warm_up()
    app.block_thread()


def _link_tabs(app: gr.Blocks, tabs: gr.Tabs, analyse: AnalyseTab, explorer: ExplorerTabs) -> None:
    """A link, clicked or pasted, opens a view or sends a post to Analyse."""
    opened = gr.State(0)  # counts the posts sent, so that each sets off an analysis

    def open_link(visit: Visit, count: int, link: str) -> dict[Any, Any]:
        if post := explorer.post_at(link):
            return analyse.fill(post) | {tabs: gr.Tabs(selected="analyse"), opened: count + 1}
        return explorer.go(visit, link)

    def clicked(visit: Visit, count: int, event: gr.EventData) -> dict[Any, Any]:
        return open_link(visit, count, str(event.link))

    def pasted(visit: Visit, count: int, request: gr.Request) -> dict[Any, Any]:
        return open_link(visit, count, urlencode(dict(request.query_params)))

    outputs = [*explorer.outputs, *analyse.inputs, analyse.given, opened]
    gr.on(
        [page.edit for page in explorer.pages.values()],
        clicked,
        [explorer.visit, opened],
        outputs,
        **BROWSE,
    )
    app.load(pasted, [explorer.visit, opened], outputs, **BROWSE)
    analyse.analyse_on(opened.change)


def _add_endpoint(worker: Worker) -> None:
    def analyze(
        text: str | None = None, image: str | None = None, video: str | None = None
    ) -> dict[str, Any]:
        """Label a post: any of a text, an image and a video."""
        try:
            return worker.ask(
                lambda analyzer, _: analyzer.analyze(Post(text, image, video))
            ).to_json()
        except WvlError as error:
            raise toast(error) from error

    inputs = [gr.Textbox(visible=False), gr.File(visible=False), gr.File(visible=False)]
    options: dict[str, Any] = MODEL | {"api_visibility": "public", "api_name": "analyze"}
    gr.Button(visible=False).click(analyze, inputs, gr.JSON(visible=False), **options)
