"""The tabs that browse and review results. They share one query, and load no model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from urllib.parse import quote

import gradio as gr
from pydantic import ValidationError

from wvl.errors import InputError
from wvl.explore.query import Query
from wvl.explore.review.decisions import Step
from wvl.post import Post
from wvl.tables.spreadsheet import write_csv
from wvl.ui.panel import BROWSE, panel, toast
from wvl.ui.visitors import Visit, Visitors
from wvl.views.html import message, render

if TYPE_CHECKING:
    from wvl.views.explorer import Explorer
    from wvl.views.review import Review

TABS = {
    "matrix": "Confusion matrix",
    "failures": "Failures",
    "coding": "Coding errors",
    "review": "Review",
    "ablations": "Ablations",
    "tables": "Tables",
}
Updates = dict[Any, Any]
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def toasting(handler: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    @wraps(handler)
    def handle(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        try:
            return handler(*arguments, **options)
        except (InputError, ValidationError) as error:
            raise toast(error) from error

    return handle


class ExplorerTabs:
    def __init__(self, visitors: Visitors, visit: gr.State, tabs: gr.Tabs) -> None:
        self.visitors, self.tabs = visitors, tabs
        self.pages, headers = {}, {}
        for view, title in TABS.items():
            with gr.Tab(title, id=view) as headers[view]:
                self.pages[view] = panel(view, message("Loading…"))
                if view == "coding":
                    self.tags = panel("tags")
                if view == "review":
                    self._add_export(visit)
        self.outputs = [tabs, self.tags, *self.pages.values()]
        for view, page in self.pages.items():
            headers[view].select(partial(self._enter, view), visit, [page, self.tags], **BROWSE)
        followed = [page.submit for page in self.pages.values()]
        gr.on(followed, self.follow, visit, self.outputs, **BROWSE)
        stored: Updates = BROWSE | {"show_progress": "hidden", "trigger_mode": "multiple"}
        annotated = [self.pages[view].input for view in ("failures", "coding")]
        gr.on(
            annotated,
            self._save,
            visit,
            self.tags,
            **stored | {"concurrency_id": "notes", "concurrency_limit": 1},
        )
        acted = [self.pages[view].select for view in ("failures", "coding", "review")]
        gr.on(acted, self._act, visit, self.outputs, **stored)

    @toasting
    def go(self, visit: Visit, link: str) -> Updates:
        """Show the view that a link names."""
        query = Query.parse(link)
        if query.view not in TABS:
            return {self.tabs: gr.skip()}
        visit.query = query
        return {self.tabs: gr.Tabs(selected=query.view)} | self._show(visit)

    def follow(self, visit: Visit, event: gr.EventData) -> Updates:
        return self.go(visit, str(event.link))

    @toasting
    def post_at(self, visit: Visit, link: str) -> Post | None:
        """The post that a link to Analyse names."""
        query = Query.parse(link)
        return self._explorer(visit).post(query) if query.view == "analyse" and query.post else None

    def _add_export(self, visit: gr.State) -> None:
        with gr.Row(equal_height=True):
            balance = gr.Checkbox(label="Balance the classes and modalities", container=False)
            export = gr.Button("Export the labels", elem_id="export-labels")
        self.labels = gr.File(label="Labels", visible=False, interactive=False, elem_id="labels")
        export.click(self._export, [visit, balance], self.labels, **BROWSE)

    @toasting
    def _export(self, visit: Visit, balance: bool) -> gr.File:
        with TemporaryDirectory() as folder:
            file = Path(folder, "labels.csv")
            write_csv(file, self._review(visit).labels(visit.query, balance))
            return gr.File(self.labels.move_resource_to_block_cache(file), visible=True)

    def _enter(self, view: Any, visit: Visit) -> Updates:
        if visit.query.view != view:
            visit.query = visit.query.scope(view=view)
        return self._show(visit)

    def _show(self, visit: Visit) -> Updates:
        explorer, query = self._explorer(visit), visit.query
        try:
            html = (self._review(visit) if query.view == "review" else explorer).page(query)
            tags = explorer.tags(query) if query.view == "coding" else ""
        except InputError as error:
            html, tags = render("lost", text=str(error), view=query.view), ""
        return {self.pages[query.view]: html, self.tags: tags}

    @toasting
    def _save(self, visit: Visit, event: gr.EventData) -> str:
        explorer = self._explorer(visit)
        explorer.annotate(*map(str, (event.run, event.post, event.tags, event.note)))
        return explorer.tags(visit.query) if visit.query.view == "coding" else ""

    @toasting
    def _act(self, visit: Visit, event: gr.EventData) -> Updates:
        query = visit.query.scope(run=str(event.run))
        step = Step(**{"action": "decide", **event.fields, "blind": query.blind})
        return self.go(visit, self._review(visit).take(query, step).link())

    def _explorer(self, visit: Visit) -> Explorer:
        library = self.visitors.library_of(visit)
        from wvl.views.explorer import Explorer  # which loaded with the library

        def video_url(path: Path) -> str:
            return "gradio_api/file=" + quote(self.tags.move_resource_to_block_cache(path) or "")

        return Explorer(library, video_url, bool(self.visitors.temporary))

    def _review(self, visit: Visit) -> Review:
        explorer = self._explorer(visit)
        from wvl.views.review import Review

        return Review(explorer)
