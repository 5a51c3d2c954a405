"""The Your data tab: an upload is scored, and becomes a run in the other tabs."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import gradio as gr

from wvl.errors import Cancelled, InputError, OptionError, WvlError
from wvl.explore.query import Query
from wvl.explore.review.queue import REVIEW_SHARE
from wvl.media.limits import MAX_MEGABYTES
from wvl.ui.panel import BROWSE, INSTANT, RawFile, panel, streamed, toast
from wvl.ui.visitors import Visit, Visitors
from wvl.ui.worker import AnalyzerSource
from wvl.views.html import message, render

Updates = dict[Any, Any]


class DataTab:
    def __init__(
        self, worker: AnalyzerSource, visitors: Visitors, visit: gr.State, tab: gr.Tab
    ) -> None:
        self.worker, self.visitors = worker, visitors
        with gr.Row():
            with gr.Column(scale=5, min_width=320):
                label = f"A table or a zip, up to {MAX_MEGABYTES} MB"
                file = RawFile(label=label, height=170, elem_id="data-file")
                propose = gr.Checkbox(
                    label="Propose labels",
                    info=f"Drafts captions too, and queues {REVIEW_SHARE:.0%} for review.",
                )
                with gr.Accordion("Columns, labels and encoding", open=False) as self.options:
                    with gr.Row():
                        columns = [
                            gr.Textbox(
                                label="Text column", info="--text-column", placeholder="text"
                            ),
                            gr.Textbox(
                                label="Label column", info="--label-column", placeholder="label"
                            ),
                            gr.Textbox(label="Encoding", info="--encoding", placeholder="utf-8"),
                        ]
                    meanings = gr.Textbox(
                        label="What your labels mean",
                        info="--label, one to a line",
                        placeholder="1=toxic\n0=non-toxic",
                        lines=2,
                    )
                with gr.Row():
                    cancel = gr.Button("Cancel", min_width=100, elem_id="data-cancel")
                    start = gr.Button("Score", variant="primary", scale=2, elem_id="data-score")
            with gr.Column(scale=6, min_width=320):
                self.status, self.runs = panel("data-status"), panel("data-runs")
                self.download = gr.File(
                    label="Predictions", visible=False, interactive=False, elem_id="predictions"
                )
        start.click(
            self._score,
            [visit, file, propose, meanings, *columns],
            [self.status, self.runs, self.download, self.options],
            show_progress="hidden",
            api_visibility="private",
            concurrency_limit=4,
        )
        cancel.click(lambda visit: setattr(visit, "cancelled", True), visit, **INSTANT)
        tab.select(self._list, visit, self.runs, **BROWSE)
        self.runs.select(self._act, visit, [self.status, self.runs, self.download], **BROWSE)

    def _list(self, visit: Visit) -> str:
        folder, runs = self.visitors.folder(visit), self.visitors.library_of(visit).runs.values()
        own = [run for run in runs if run.folder.parent == folder]
        return render("uploads", runs=own, folder=folder, shared=bool(self.visitors.temporary))

    def _act(self, visit: Visit, event: gr.EventData) -> Updates:
        run = self.visitors.library_of(visit).runs.get(str(event.run))
        if run is None or run.folder.parent != self.visitors.folder(visit):
            raise toast("That is not one of your runs.")
        if event.fields.get("action") != "delete":
            return {self.download: self._predictions(run.folder)}
        shutil.rmtree(run.folder)
        visit.query = Query()
        return {
            self.status: "",
            self.runs: self._list(visit),
            self.download: gr.File(visible=False),
        }

    def _predictions(self, folder: Path) -> gr.File:
        copy = self.download.move_resource_to_block_cache(folder / "predictions.csv")
        return gr.File(copy, visible=True)

    def _score(
        self, visit: Visit, upload: str | None, propose: bool, meanings: str, *columns: str
    ) -> Iterator[Updates]:
        visit.cancelled = False
        folder = self.visitors.folder(visit) / secrets.token_hex(6)

        def job(show: Callable[[Updates], None]) -> Updates:
            def progress(text: str, done: float) -> None:
                if visit.cancelled:
                    raise Cancelled("Cancelled. Nothing was kept.")
                if text:
                    show({self.status: render("progress", text=text, done=done)})

            try:
                if not upload:
                    raise InputError("Choose a table or a zip first.")
                progress("Opening the upload", 0)
                analyzer = self.worker.analyzer(progress)
                from wvl.evaluation.upload import score_upload  # torch has loaded by now

                rows, failed = score_upload(
                    analyzer,
                    Path(upload),
                    folder,
                    REVIEW_SHARE * propose,
                    meanings or "",
                    columns,
                    _timed(progress),
                )
            except WvlError as error:
                status = message(str(error), error=not isinstance(error, Cancelled))
                hinted = (
                    {self.options: gr.Accordion(open=True)}
                    if isinstance(error, OptionError)
                    else {}
                )
                return {self.status: status} | hinted
            finally:
                if not (folder / "run.json").exists():
                    shutil.rmtree(folder, ignore_errors=True)
            visit.query = Query()  # the other tabs open on the newest run
            unlabelled = " No labels were found, so there are no metrics." * (
                not (folder / "metrics.json").exists()
            )
            reasons = " Their reasons are in the predictions' error column." * bool(failed)
            return {
                self.status: message(
                    f"Scored {rows:,} posts. Failed: {failed:,}.{reasons}{unlabelled}"
                ),
                self.runs: self._list(visit),
                self.download: self._predictions(folder),
            }

        yield {self.download: gr.File(visible=False)}
        yield from streamed(job)


def _timed(progress: Callable[[str, float], None]) -> Callable[[int, int], None]:
    """Turns posts done, of how many, into a line with the time left."""
    start, left, before = monotonic(), "", 0

    def report(done: int, count: int) -> None:
        nonlocal left, before
        if done > before:
            before = done
            seconds = (monotonic() - start) * (count - done) / done
            left = (
                f", about {seconds / 60:.0f} min left"
                if seconds > 90
                else f", about {seconds:.0f} s left"
            )
        progress(f"{done:,} of {count:,} posts{left}", done / count)

    return report
