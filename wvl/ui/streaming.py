"""An answer that reaches the page piece by piece, and whose work stops when the page has gone.

Each line of the response is one JSON object. Its `panels` are HTML, by the id of their element.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextvars import copy_context
from threading import Thread
from time import monotonic
from typing import Any

from fastapi.responses import StreamingResponse

from wvl.errors import Cancelled, WvlError
from wvl.views.html import message, render

PROGRESS_SECONDS = 0.25  # between two reports of progress
KEEP_ALIVE_SECONDS = 10  # a proxy closes a response that stays silent
UNEXPECTED = "Something went wrong in the app. Its log has the details."


class Reply:
    """The page's end of one request. Progress and errors show in the panel being worked on."""

    def __init__(self, write: Callable[[str], object], panel: str) -> None:
        self._write = write
        self._panel = panel
        self._reported = monotonic()
        self._unreported: tuple[str, float] | None = None  # a step, and how much of it is done
        self.page_has_gone = False

    def send(self, **fields: Any) -> None:
        self._stop_if_gone()
        self._write(json.dumps(fields) + "\n")

    def show(self, **panels: str) -> None:
        self.send(panels=panels)

    def move_to(self, panel: str) -> None:
        self._panel = panel
        self._unreported = None

    def begin(self, panel: str, step: str) -> None:
        self.move_to(panel)
        self._report(step, 0)

    def progress(self, step: str, done: float) -> None:
        """An empty step says nothing new."""
        self._stop_if_gone()
        if step:
            self._unreported = step, done
        if self._unreported and monotonic() - self._reported > PROGRESS_SECONDS:
            self._report(*self._unreported)

    def fail(self, reason: str) -> None:
        panels = {self._panel: message(reason, error=True)}
        self._write(json.dumps({"panels": panels}) + "\n")

    def _report(self, step: str, done: float) -> None:
        self._reported = monotonic()
        self._unreported = None
        self.show(**{self._panel: render("analyse/progress", step=step, done=done)})

    def _stop_if_gone(self) -> None:
        if self.page_has_gone:
            raise Cancelled("Cancelled.")


def streamed(work: Callable[[Reply], None], panel: str) -> StreamingResponse:
    """Does the work in a thread of its own, so that a slow request holds no other up."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_lines(work, panel), 200, headers, "application/x-ndjson")


async def _lines(work: Callable[[Reply], None], panel: str) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def write(line: str) -> None:
        loop.call_soon_threadsafe(lines.put_nowait, line)

    def work_and_report() -> None:
        try:
            work(reply)
        except WvlError as error:
            reply.fail(str(error))
        except Exception:
            logging.getLogger(__name__).exception("An analysis failed")
            reply.fail(UNEXPECTED)
        finally:
            write("")

    reply = Reply(write, panel)
    Thread(target=copy_context().run, args=[work_and_report], daemon=True).start()
    try:
        while True:
            try:
                line = await asyncio.wait_for(lines.get(), KEEP_ALIVE_SECONDS)
            except TimeoutError:
                line = "{}\n"
            if not line:
                return
            yield line
    finally:
        reply.page_has_gone = True
