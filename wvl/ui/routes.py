"""The explorer's HTTP routes. None remembers anything about a page: each request says all.

This module is quick to import, so that the page is up before the explorer has loaded.
"""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from importlib.resources import files
from typing import TYPE_CHECKING

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse

from wvl.errors import OptionError
from wvl.ui.visitors import HEADER
from wvl.views.html import STATIC

if TYPE_CHECKING:
    from wvl.ui.site import Site

UNCACHED = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
DAY_SECONDS = 24 * 3600


async def signed_in(request: Request) -> None:
    """Gradio asks for the password only on its own routes."""
    if not await request.app.is_authenticated(request):
        raise HTTPException(401, "Not authenticated")


async def from_our_page(request: Request) -> None:
    """Another site's page cannot send this header to loopback, so it cannot act for the owner."""
    if not request.headers.get(HEADER):
        raise HTTPException(403, f"The {HEADER} header is missing.")


def refusal(request: Request, error: Exception) -> Response:
    """For an error whose message is written for the user."""
    status = 409 if isinstance(error, OptionError) else 400
    return PlainTextResponse(str(error), status, UNCACHED)


def explorer_router(loading: Future[Site]) -> APIRouter:
    router, acting = APIRouter(prefix="/wvl"), [Depends(from_our_page)]

    async def loaded() -> Site:
        return await asyncio.shield(asyncio.wrap_future(loading))

    @router.get("/page")
    async def page(request: Request) -> Response:
        drawn = await run_in_threadpool((await loaded()).page, request)
        return JSONResponse({"html": drawn.html, "address": drawn.address}, headers=UNCACHED)

    @router.post("/act/{action}", dependencies=acting)
    async def act(action: str, request: Request) -> Response:
        site = await loaded()
        done = await run_in_threadpool(site.act, request, action, await request.body())
        return JSONResponse(vars(done))

    @router.post("/upload", dependencies=acting)
    async def upload(request: Request) -> Response:
        return JSONResponse(vars(await (await loaded()).upload(request)))

    @router.get("/download")
    async def download(request: Request, file: str) -> Response:
        content = await run_in_threadpool((await loaded()).download, request, file)
        return Response(content, media_type="text/csv", headers=UNCACHED)

    @router.get("/media")
    async def media(request: Request, kind: str) -> Response:
        response = await run_in_threadpool((await loaded()).media, request, kind)
        response.headers.update(UNCACHED)
        return response

    @router.get("/static/{name}.js")
    async def script(name: str) -> Response:
        scripts = {path.stem: path for path in STATIC.glob("*.js")}
        if name not in scripts:
            raise HTTPException(404)
        headers = {"Cache-Control": "no-cache"}
        return FileResponse(scripts[name], media_type="text/javascript", headers=headers)

    @router.get("/plotly.min.js")
    async def plotly_script() -> Response:
        path = str(files("plotly") / "package_data" / "plotly.min.js")
        headers = {"Cache-Control": f"private, max-age={DAY_SECONDS}"}
        return FileResponse(path, media_type="text/javascript", headers=headers)

    return router
