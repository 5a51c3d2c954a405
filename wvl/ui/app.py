"""Building and starting the app.

Gradio serves the page, the password and the `/analyze` endpoint. The tabs are our own HTML and
scripts, which talk to our own routes under `/wvl`.
"""

from __future__ import annotations

import os
import secrets
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import gradio as gr
from fastapi import APIRouter, Depends, FastAPI, Request
from starlette.middleware import Middleware

from wvl.errors import WvlError
from wvl.explore.listed import Listed
from wvl.media.limits import MAX_MEGABYTES
from wvl.model.config import find_checkpoint, read_config
from wvl.ui.analyse_tab import AnalyseTab
from wvl.ui.endpoint import direct_address_note
from wvl.ui.routes import explorer_router, refusal, signed_in
from wvl.ui.scratch import Scratch
from wvl.ui.served import GradioGuard
from wvl.ui.worker import MAX_THREADS, Worker, open_worker
from wvl.views.html import render, static, stylesheet

if TYPE_CHECKING:
    from wvl.ui.site import Site

FIRST_PAGE_SECONDS = 1.5  # loading waits this long for a page that is being opened, not to slow it
# By what the researcher is doing.
TABS = {
    "Score": {"analyse": "Analyse", "data": "Your data"},
    "Measure": {"matrix": "Confusion matrix", "groups": "Groups", "compare": "Compare"},
    "Inspect": {
        "failures": "Failures",
        "map": "Map",
        "coding": "Coding errors",
        "review": "Review",
    },
    "Explain": {"probes": "Probes", "drivers": "Words and heads", "ablations": "Ablations"},
    "Report": {"tables": "Tables"},
}


def build(
    worker: Worker, site: Future[Site], scratch: Scratch, checkpoint: Path
) -> tuple[gr.Blocks, list[APIRouter]]:
    """The page, and the routes that it needs."""

    def find(link: str, request: Request) -> Listed:
        return site.result().find(link, request)

    with gr.Blocks(title="WVisionBERT-VL", analytics_enabled=False) as app:
        gr.HTML(
            render("shell", config=read_config(checkpoint), groups=TABS),
            html_template="<div></div>",
            js_on_load=static("start.js"),
            apply_default_css=False,
            elem_id="shell",
        )
        with gr.Column(elem_id="analyse-tab"):
            analyse = AnalyseTab(worker, scratch, checkpoint, find)
    return app.queue(max_size=128), [explorer_router(site), analyse.router]


def launch(
    checkpoint: str | None = None,
    results: Sequence[Path] = (),
    device: str | None = None,
    password: str | None = None,
    models: Sequence[str] = (),
    model_labels: Mapping[str, str] | None = None,
) -> None:
    """Serve until stopped. Except on ZeroGPU, the page is up before the model has loaded."""
    shared = _is_shared()
    worker = open_worker(checkpoint, device, models, model_labels)
    scratch = Scratch()
    scratch.start()
    site: Future[Site] = Future()
    open_site = cache(partial(_open_site, results, worker, scratch, shared))
    if results:  # a malformed folder is refused at once
        open_site()
    app, routers = build(worker, site, scratch, find_checkpoint(checkpoint))
    opened = Event()
    with app:
        app.load(opened.set, queue=False, api_visibility="private", show_progress="hidden")
    app.launch(
        theme=gr.themes.Base(
            primary_hue="slate",
            neutral_hue="slate",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css=stylesheet(),
        auth=partial(_admits, password) if password else None,
        auth_message="Give any name, and the password." + direct_address_note(),
        max_file_size=MAX_MEGABYTES * 10**6,
        max_threads=MAX_THREADS,
        enable_monitoring=False,
        run_history=False,
        footer_links=["api"],
        ssr_mode=False,
        prevent_thread_lock=True,
        app_kwargs=_server_options(routers),
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        opened.wait(FIRST_PAGE_SECONDS)
        ready = open_site()
        worker.start(load_all=shared)
        ready.resume_jobs()  # before any page is drawn, which would show them as stopped
        site.set_result(ready)
        app.block_thread()
    scratch.remove()
    sys.stdout.flush()
    os._exit(0)  # Python would wait for a running job, and torch aborts if it is cut off


def _is_shared() -> bool:
    host = os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
    return (
        "SPACE_ID" in os.environ
        or host not in ("127.0.0.1", "localhost", "[::1]")
        or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    )


def _admits(password: str, name: str, typed: str) -> bool:
    return secrets.compare_digest(typed.encode(), password.encode())


def _open_site(results: Sequence[Path], worker: Worker, scratch: Scratch, shared: bool) -> Site:
    """The slow imports are made here, in one thread, and not before the page is up."""
    from wvl.explore.library import Library
    from wvl.ui.site import Site

    return Site(Library(results), worker, scratch, shared)


def _server_options(routers: list[APIRouter]) -> dict[str, Any]:
    """For the FastAPI app that Gradio makes. Our routes are there before it takes a request."""

    @asynccontextmanager
    async def lifespan(server: FastAPI) -> AsyncIterator[None]:
        for router in routers:
            server.include_router(router, dependencies=[Depends(signed_in)])
        yield

    return {
        "lifespan": lifespan,
        "middleware": [Middleware(GradioGuard)],
        "exception_handlers": {WvlError: refusal},
    }
