"""The Analyse tab and its routes. The page's side is `wvl/views/static/analyse.js`.

Each request names its post and its models, and is answered on its own connection. So a result can
only land under its own post, and the work stops when the page lets go of the connection.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Literal

import gradio as gr
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, StreamingResponse
from gradio.context import LocalContext
from pydantic import BaseModel

from wvl.errors import InputError
from wvl.explore.listed import Listed
from wvl.media.limits import MAX_MEGABYTES
from wvl.model.config import checkpoint_digest
from wvl.post import Post
from wvl.ui.analyses import Analyses
from wvl.ui.drafts import EXAMPLES, Draft, DraftFile, Drafts, UploadGone, example_post
from wvl.ui.endpoint import add_endpoint
from wvl.ui.scratch import Scratch
from wvl.ui.served import may_read
from wvl.ui.streaming import Reply, streamed
from wvl.ui.what_if import edited
from wvl.ui.worker import Worker
from wvl.views import analysis as views
from wvl.views.analysis import Example
from wvl.views.export import export
from wvl.views.html import render, static

FileKind = Literal["image", "video"]
Channel = Literal["text", "image_text", "video_text", "speech"]
SCRIPTS = ("attention.js", "analyse-server.js", "analyse-files.js", "analyse.js")


class Opening(BaseModel):
    link: str


class Previewing(BaseModel):
    file: DraftFile
    kind: FileKind


class Analysing(BaseModel):
    draft: Draft
    model: str = ""  # by default, the first
    beside: str = ""  # a second model, whose answer is shown next to it


class Changing(Analysing):
    words: dict[Channel, str]
    dropped: list[str]
    picture: DraftFile | None = None


class AnalyseTab:
    """Draws the tab in the Blocks being built. The app must serve `router`."""

    def __init__(
        self,
        worker: Worker,
        scratch: Scratch,
        checkpoint: Path,
        find: Callable[[str, Request], Listed],
    ) -> None:
        self._worker = worker
        self._scratch = scratch
        self._find = find
        self._analyses = Analyses(worker)
        tab = render(
            "analyse/tab",
            example=Example.shipped(checkpoint_digest(checkpoint)),
            examples=EXAMPLES,
            models=worker.names,
            max_megabytes=MAX_MEGABYTES,
        )
        # Our script sets the value as HTML, so Gradio's templating never evaluates it.
        gr.HTML(
            tab,
            html_template='<div class="wvl analyse"></div>',
            js_on_load="\n".join(map(static, SCRIPTS)),
            apply_default_css=False,
        )
        add_endpoint(worker, scratch)
        self.router = APIRouter(prefix="/wvl/analyse")
        self.router.post("/open")(self._open)
        self.router.post("/preview")(self._preview)
        self.router.post("/analyse")(self._analyse)
        self.router.post("/compare")(self._compare)
        self.router.post("/export")(self._export)
        self.router.get("/example/{key}/{kind}")(_example_file)

    async def _open(self, asked: Opening, request: Request) -> StreamingResponse:
        def work(reply: Reply, drafts: Drafts) -> None:
            reply.begin("verdict", "Opening the post")
            draft = drafts.open(asked.link)
            listed = drafts.listed(draft)
            scored_by = self._worker.name_of(listed.model) if listed else ""
            reply.send(opened={"draft": draft.model_dump(), "model": scored_by})

        return self._answer(request, "verdict", work)

    async def _preview(self, asked: Previewing, request: Request) -> StreamingResponse:
        """For a file that the browser cannot show."""

        def work(reply: Reply, drafts: Drafts) -> None:
            path = drafts.path(asked.file, asked.kind)
            post = Post(image=path, image_text="")
            if asked.kind == "video":
                post = Post(video=path, video_text="", speech="")
            with self._in_hand(post):
                reading = self._worker.analyzer(reply.progress).read(post, reply.progress)
            reply.send(preview=views.preview_url(reading.pictures(asked.kind)))

        return self._answer(request, "preview", work)

    async def _analyse(self, asked: Analysing, request: Request) -> StreamingResponse:
        def work(reply: Reply, drafts: Drafts) -> None:
            post = drafts.post(asked.draft)
            with self._in_hand(post):
                self._analyses.show(post, self._names(asked), drafts.listed(asked.draft), reply)

        return self._answer(request, "verdict", work)

    async def _compare(self, asked: Changing, request: Request) -> StreamingResponse:
        def work(reply: Reply, drafts: Drafts) -> None:
            post = drafts.post(asked.draft)
            picture = drafts.path(asked.picture, "image")
            words = {str(channel): text for channel, text in asked.words.items()}
            answers = {}
            with self._in_hand(post):
                for name in self._names(asked):
                    model = self._worker.model(name, reply.progress)
                    before = model.analyze(post)
                    changed = edited(post, before.read, words, asked.dropped, picture)
                    answers[name] = before, model.analyze(changed)
            reply.show(comparison=views.comparison(answers))

        return self._answer(request, "comparison", work)

    async def _export(self, asked: Analysing, request: Request) -> StreamingResponse:
        def work(reply: Reply, drafts: Drafts) -> None:
            post = drafts.post(asked.draft)
            with self._in_hand(post):
                analyses = self._analyses.finished(post, self._names(asked), reply)
            reply.send(files=export(*analyses))

        return self._answer(request, "export", work)

    def _answer(
        self, request: Request, panel: str, work: Callable[[Reply, Drafts], None]
    ) -> StreamingResponse:
        find = cache(lambda link: self._find(link, request))
        drafts = Drafts(find, partial(self._is_own, request))

        def work_as_visitor(reply: Reply) -> None:
            # ZeroGPU reads these two to find whose quota a call is charged to.
            LocalContext.request.set(gr.Request(request))
            LocalContext.blocks.set(request.app.get_blocks())
            try:
                work(reply, drafts)
            except UploadGone:
                reply.send(uploadGone=True)
                raise

        return streamed(work_as_visitor, panel)

    def _is_own(self, request: Request, upload: Path) -> bool:
        upload = upload.resolve()
        is_served = upload.is_relative_to(self._scratch.served) and upload.is_file()
        return is_served and may_read(upload, request)

    def _names(self, asked: Analysing) -> list[str]:
        first = asked.model or self._worker.names[0]
        return [first] if asked.beside in ("", first) else [first, asked.beside]

    @contextmanager
    def _in_hand(self, post: Post) -> Iterator[None]:
        with self._worker.admitted(post), self._scratch.in_use(post.image, post.video):
            yield


def _example_file(key: str, kind: FileKind) -> FileResponse:
    try:
        path = getattr(example_post(key), kind)
    except InputError:
        path = None
    if not path:
        raise HTTPException(404)
    return FileResponse(path)
