"""What the explorer's routes do for a visitor."""

import mimetypes
import shutil
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from PIL import Image
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from wvl.errors import InputError
from wvl.explore.actions import ACTIONS, Done, Form
from wvl.explore.downloads import csv_file
from wvl.explore.jobs import made_from, read_jobs
from wvl.explore.library import Library
from wvl.explore.listed import Listed
from wvl.explore.media import as_scored, checked_file, preview
from wvl.explore.query import Query
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.media.limits import MAX_MEGABYTES
from wvl.results.provenance import write_json
from wvl.results.runs import read_manifest
from wvl.ui import served
from wvl.ui.jobs import Jobs
from wvl.ui.scratch import Scratch
from wvl.ui.visitors import Visitor, owner, visitor_of
from wvl.ui.worker import Worker
from wvl.views.explorer import draw
from wvl.views.tabs.page import Page

MAX_TITLE = 200


class Site:
    def __init__(self, library: Library, worker: Worker, scratch: Scratch, shared: bool) -> None:
        self._library = library
        self._worker = worker
        self._scratch = scratch
        self._shared = shared

    def resume_jobs(self) -> None:
        """Those of the owner's that the app was stopped in."""
        if self._shared:
            return
        workspace = self._workspace(owner())
        for job in reversed(workspace.jobs):
            if job.status().state == "stopped":
                Jobs(self._worker, workspace, None).start(job)

    def page(self, request: Request) -> Page:
        return draw(self._workspace_of(request), f"?{request.url.query}")

    def download(self, request: Request, name: str) -> bytes:
        return csv_file(self._workspace_of(request), Query.parse(request.url.query), name)

    def media(self, request: Request, kind: str) -> Response:
        query = Query.parse(request.url.query)
        selection = Selection(self._library_of(self._visitor(request)), query)
        post = selection.post(query.post).iloc[0]
        if kind != "clip":
            jpeg = BytesIO()
            Image.fromarray(preview(selection, post, kind)).save(jpeg, "JPEG", quality=82)
            return Response(jpeg.getvalue(), media_type="image/jpeg")
        # Whatever its name says, a clip is never served as a page.
        guessed = mimetypes.guess_type(post.video)[0] or ""
        media_type = guessed if guessed.startswith(("video/", "audio/")) else "video/mp4"
        return FileResponse(checked_file(post.video, "video"), media_type=media_type)

    def find(self, link: str, request: Request) -> Listed:
        """The post that a link to Analyse names, with its files where that tab may read them."""
        query = Query.parse(link)
        selection = Selection(self._library_of(self._visitor(request)), query, download=True)
        listed = as_scored(selection, query.post)

        def copy(file: str | Path | None) -> Path | None:
            if file is None:
                return None
            return served.serve_copy(
                Path(file), selection.run.folder, self._scratch.served, request
            )

        post = replace(listed.post, image=copy(listed.post.image), video=copy(listed.post.video))
        return replace(listed, post=post)

    def act(self, request: Request, action: str, body: bytes) -> Done:
        visitor, query = self._visitor(request), Query.parse(request.url.query)
        try:
            form = Form.model_validate_json(body)
        except ValidationError as error:
            raise InputError("The form could not be read.") from error
        if action in ACTIONS:
            return ACTIONS[action](self._library_of(visitor), query, form)
        if action == "start":
            return self._jobs(request).ask(query, form.model_extra or {})
        folders = {folder.name: folder for folder in visitor.own_folders()}
        if form.target not in folders:
            raise InputError("That is not one of your runs. It may have been deleted.")
        self._manage(action, folders[form.target], form, request)
        if {query.run, query.against} - {"", *self._library_of(visitor).runs}:
            return Done(Query(query.view).link())  # the address named a run that is gone now
        return Done()

    def _manage(self, action: str, folder: Path, form: Form, request: Request) -> None:
        """One of the visitor's own runs or jobs."""
        jobs = read_jobs([folder])
        if action == "rename":
            _rename(folder, form.name)
        elif action == "delete":
            self._delete(folder, self._visitor(request))
        elif action == "cancel" and jobs:
            jobs[0].cancel()
        elif action == "resume" and jobs:
            self._jobs(request).start(jobs[0])
        else:
            raise InputError(f"There is no action {action}.")

    def _delete(self, folder: Path, visitor: Visitor) -> None:
        """With what was made from it, since a probe's run holds its posts and shows its files."""
        folders = [folder, *made_from(folder, read_jobs(visitor.own_folders()))]
        for job in read_jobs(folders):
            if job.status().state == "running":
                raise InputError(f"“{job.plan.title}” is still running. Cancel it first.")
        for doomed in folders:
            served.remove_copies(doomed, self._scratch.served)
            shutil.rmtree(doomed)

    async def upload(self, request: Request) -> Done:
        """The body is the file, and the address has the form. Only a whole file is kept."""
        fields = dict(request.query_params)
        name = PureWindowsPath(fields.pop("name", "")).name.lstrip(".")
        with TemporaryDirectory(dir=self._scratch.root) as folder:
            try:
                file = await _receive(request, Path(folder, name or "upload"))
                jobs = await run_in_threadpool(self._jobs, request)
                return await run_in_threadpool(jobs.take_upload, file, fields)
            except ClientDisconnect as error:
                raise InputError("The upload was broken off.") from error

    def _jobs(self, request: Request) -> Jobs:
        return Jobs(self._worker, self._workspace_of(request), request)

    def _visitor(self, request: Request) -> Visitor:
        return visitor_of(request, self._scratch.visitors if self._shared else None)

    def _library_of(self, visitor: Visitor) -> Library:
        private = visitor.folder if visitor.is_guest else None
        return self._library.of_visitor(visitor.own_folders(), private)

    def _workspace_of(self, request: Request) -> Workspace:
        return self._workspace(self._visitor(request))

    def _workspace(self, visitor: Visitor) -> Workspace:
        jobs, library = read_jobs(visitor.own_folders()), self._library_of(visitor)
        return Workspace(library, visitor.folder, jobs, visitor.is_guest, self._worker.names)


async def _receive(request: Request, path: Path) -> Path:
    limit = MAX_MEGABYTES * 10**6
    too_large = InputError(f"{path.name} is over the limit of {MAX_MEGABYTES} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        with path.open("wb") as file:
            async for piece in request.stream():
                if file.tell() + len(piece) > limit:
                    raise too_large
                await run_in_threadpool(file.write, piece)
    except OSError as error:
        raise InputError(f"{path.name} could not be stored ({error.strerror}).") from error
    return path


def _rename(folder: Path, typed: str) -> None:
    title = " ".join(typed.split())
    if not 0 < len(title) <= MAX_TITLE:
        raise InputError(f"Give a title of at most {MAX_TITLE} characters.")
    if not (folder / "run.json").exists():
        raise InputError("Only a finished run can be renamed.")
    write_json(folder / "run.json", replace(read_manifest(folder), title=title))
