"""The five tabs that browse results. They share one query, and load no model."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from wvl.errors import InputError
from wvl.explore.library import Library, Run
from wvl.explore.notes import Note, append_note, read_notes
from wvl.explore.query import Query
from wvl.media.video import check_clip
from wvl.post import CHANNELS, READ_CHANNELS, Post
from wvl.ui.explorer_views import Explorer
from wvl.ui.html import message, render
from wvl.ui.panel import BROWSE, panel, toast

TABS = {
    "matrix": "Confusion matrix",
    "failures": "Failures",
    "coding": "Coding errors",
    "ablations": "Ablations",
    "tables": "Tables",
}
Updates = dict[Any, Any]


@dataclass
class Visit:
    """One visitor's place, and their notes where the app is shared."""

    query: Query = field(default_factory=Query)
    notes: dict[str, dict[str, Note]] = field(default_factory=dict)  # by run, then by post


class ExplorerTabs:
    def __init__(self, library: Library, tabs: gr.Tabs, shared: bool) -> None:
        """Where the app is `shared`, notes stay with the visitor and are never written to disk."""
        self.library, self.tabs, self.shared = library, tabs, shared
        self.pages, headers = {}, {}
        for view, title in TABS.items():
            with gr.Tab(title, id=view) as headers[view]:
                self.pages[view] = panel(view, message("Loading…"))
                if view == "coding":
                    self.tags = panel("tags")
                    self.visit = gr.State(Visit())  # directly under Tabs, it would count as a tab
        self.outputs = [tabs, self.tags, *self.pages.values()]
        for view, page in self.pages.items():
            headers[view].select(
                partial(self._enter, view), self.visit, [page, self.tags], **BROWSE
            )
        gr.on(
            [page.submit for page in self.pages.values()],
            self._follow,
            self.visit,
            self.outputs,
            **BROWSE,
        )
        annotated = [self.pages["failures"].input, self.pages["coding"].input]
        gr.on(
            annotated,
            self._save,
            self.visit,
            self.tags,
            api_visibility="private",
            show_progress="hidden",
            trigger_mode="multiple",
        )

    def go(self, visit: Visit, link: str) -> Updates:
        """Show the view that a link names."""
        try:
            query = Query.parse(link)
        except InputError as error:
            raise toast(error) from error
        if query.view not in TABS:
            return {self.tabs: gr.skip()}
        visit.query = query
        return {self.tabs: gr.Tabs(selected=query.view)} | self._show(visit)

    def post_at(self, link: str) -> Post | None:
        """The post that a link to Analyse names."""
        try:
            query = Query.parse(link)
            if query.view != "analyse" or not query.post:
                return None
            run = self.library.run(query.run)
            table = self.library.posts(run, query.source, True)[0].table
            row = next((row for _, row in table[table.id == query.post].iterrows()), None)
            if row is None:
                raise InputError(f"That run has no post {query.post}.")
        except InputError as error:
            raise toast(error) from error
        files = {
            m: row[m] if row[m] and Path(row[m]).is_file() else None for m in ("image", "video")
        }
        # Words that the run was given, not read, are given again, so that Analyse agrees with it.
        given = [
            c
            for c in READ_CHANNELS
            if run.manifest.public or c in row.given.split() or not files[CHANNELS[c]]
        ]
        words = {channel: row[channel] or None for channel in given}
        return Post(row.text or None, **files, **words)

    def _follow(self, visit: Visit, event: gr.EventData) -> Updates:
        return self.go(visit, str(event.link))

    def _enter(self, view: Any, visit: Visit) -> Updates:
        if visit.query.view != view:
            visit.query = visit.query.scope(view=view)
        return self._show(visit)

    def _show(self, visit: Visit) -> Updates:
        explorer, query = self._explorer(visit), visit.query
        try:
            page = {self.pages[query.view]: explorer.page(query)}
            return page | {self.tags: explorer.tags(query) if query.view == "coding" else ""}
        except InputError as error:
            return {
                self.pages[query.view]: render("lost", text=str(error), view=query.view),
                self.tags: "",
            }

    def _save(self, visit: Visit, event: gr.EventData) -> str:
        try:
            run = self.library.run(str(event.run))
            if not (run.table.id == event.post).any():
                raise InputError(f"That run has no post {event.post}.")
            note = Note.typed(event.post, str(event.tags), str(event.note))
            if self.shared:
                visit.notes.setdefault(run.key, {})[note.post] = note
            else:
                append_note(run.notes, note)
            return self._explorer(visit).tags(visit.query) if visit.query.view == "coding" else ""
        except InputError as error:
            raise toast(error) from error

    def _explorer(self, visit: Visit) -> Explorer:
        def notes(run: Run) -> dict[str, Note]:
            return visit.notes.get(run.key, {}) if self.shared else read_notes(run.notes)

        def video_url(path: Path) -> str:
            check_clip(path)  # a result folder must not be able to put any other file on the page
            return "gradio_api/file=" + quote(self.tags.move_resource_to_block_cache(path) or "")

        return Explorer(self.library, notes, video_url, self.shared)
