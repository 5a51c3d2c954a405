"""The files that Gradio serves. One that a browser sent, or was given, is served to it alone.

Gradio keeps each file in a folder of its own. An empty file beside it names each browser that may
read it, and is swept with it.
"""

import json
import shutil
from pathlib import Path
from urllib.parse import urlencode

from starlette.formparsers import MultiPartException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wvl.files import atomic_write, fingerprint
from wvl.ui.visitors import browser_id

READER = ".reader-"
FILE_ROUTE, UPLOAD_ROUTE = "/gradio_api/file=", "/gradio_api/upload"


def claim(path: str | Path, request: HTTPConnection) -> None:
    if browser := browser_id(request):
        Path(path).with_name(READER + browser).touch()


def may_read(path: str | Path, request: HTTPConnection) -> bool:
    readers = {marker.name for marker in Path(path).parent.glob(f"{READER}*")}
    return not readers or READER + browser_id(request) in readers


def serve_copy(file: Path, run_folder: Path, served: Path, request: HTTPConnection) -> Path:
    """A run's file, where the Analyse tab may read it."""
    status = file.stat()
    name = fingerprint([file, status.st_size, status.st_mtime_ns])
    copy = served / f"{fingerprint([run_folder])}-{name}" / file.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    claim(copy, request)
    if not copy.exists():
        with atomic_write(copy) as part:
            shutil.copyfile(file, part)
    return copy


def remove_copies(run_folder: Path, served: Path) -> None:
    for folder in served.glob(f"{fingerprint([run_folder])}-*"):
        shutil.rmtree(folder, ignore_errors=True)


class GradioGuard:
    """Middleware around three of Gradio's own routes: the page, uploads and files."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        _, is_file, file = scope["path"].partition(FILE_ROUTE)
        if is_file and not may_read(Path(file).resolve(), request):
            return await PlainTextResponse("File not allowed.", 403)(scope, receive, send)
        if scope["path"].endswith(UPLOAD_ROUTE):
            return await self._upload(request, receive, send)
        if scope["path"].endswith("/") and "page" in request.query_params:
            return await _without_page(request)(scope, receive, send)
        return await self.app(scope, receive, send)

    async def _upload(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        answer = bytearray()
        succeeded = False

        async def receive_whole() -> Message:
            message = await receive()
            if message["type"] == "http.disconnect":
                # For this error, and not for a lost connection, Gradio removes what it has written.
                raise MultiPartException("The upload was broken off.")
            return message

        async def claim_and_send(message: Message) -> None:
            nonlocal succeeded
            if message["type"] == "http.response.start":
                succeeded = message["status"] == 200
            elif succeeded:
                answer.extend(message.get("body", b""))
                if not message.get("more_body"):
                    for path in json.loads(answer):
                        claim(path, request)
            await send(message)

        await self.app(request.scope, receive_whole, claim_and_send)


def _without_page(request: HTTPConnection) -> RedirectResponse:
    """Links from release 0.2.0 number a list's pages with `page`, on which Gradio's page fails."""
    pairs = request.query_params.multi_items()
    renamed = [("p" if name == "page" else name, value) for name, value in pairs]
    return RedirectResponse(f"?{urlencode(renamed)}")
