"""The Analyse tab: a post goes in; the label comes first, then the effects, then the captions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import TYPE_CHECKING, Any

import gradio as gr

from wvl.errors import Cancelled, WvlError
from wvl.paths import shipped
from wvl.post import READ_CHANNELS, Post
from wvl.progress import Progress
from wvl.ui.panel import INSTANT, MODEL, RawVideo, image_input, panel, streamed, toast
from wvl.ui.what_if import WhatIf
from wvl.ui.worker import AnalyzerSource
from wvl.views import analysis as views
from wvl.views.analysis import Example
from wvl.views.html import CHANNEL_NAMES, message

if TYPE_CHECKING:
    from gradio.events import Dependency

EXAMPLES = {
    "friendly": "A friendly post",
    "swearing": "Swearing at no one",
    "meme": "An insult in a meme",
    "likeness": "Words + picture",
    "brief-cue": "A one-second cue",
    "all-three": "Text, image and video",
}
QUIET_SECONDS = 0.25
Updates = dict[Any, Any]


@dataclass
class Showing:
    """The post whose label is on a visitor's page. Late answers about another post are dropped."""

    post: Post | None = None
    turn: int = 0

    def turn_to(self, post: Post | None) -> None:
        """Whatever is still being worked out for the earlier post stops."""
        self.post, self.turn = post, self.turn + 1

    def watched(self, show: Progress) -> Progress:
        """Passes on what changes, now and then, and cancels the work once the page has moved on."""
        turn, shown = self.turn, monotonic()

        def report(step: str, done: float) -> None:
            nonlocal shown
            if self.turn != turn:
                raise Cancelled("Cancelled.")
            if step and monotonic() - shown > QUIET_SECONDS:
                shown = monotonic()
                show(step, done)

        return report


class AnalyseTab:
    def __init__(self, worker: AnalyzerSource, example: Example | None) -> None:
        self.worker = worker
        self.showing = gr.State(Showing())
        with gr.Row():
            with gr.Column(scale=5, min_width=320):
                self.text = gr.Textbox(
                    label="Text",
                    lines=3,
                    max_lines=8,
                    placeholder="Indonesian first; English works too",
                    elem_id="post-text",
                )
                with gr.Row():
                    self.image = image_input("Image", "post-image")
                    self.video = RawVideo(
                        label="Video",
                        sources=["upload"],
                        height=190,
                        min_width=150,
                        elem_id="post-video",
                    )
                with gr.Accordion(
                    "Words to use instead of reading the files", open=False
                ) as self.given:
                    self.words = [
                        gr.Textbox(label=CHANNEL_NAMES[channel]) for channel in READ_CHANNELS
                    ]
                with gr.Row():
                    clear = gr.Button("Clear", min_width=100, elem_id="clear")
                    cancel = gr.Button("Cancel", min_width=100, elem_id="cancel")
                    start = gr.Button("Analyse", variant="primary", scale=2, elem_id="analyse")
                with gr.Row(elem_id="examples"):
                    examples = {
                        key: gr.Button(name, size="sm", min_width=150)
                        for key, name in EXAMPLES.items()
                    }
            with gr.Column(scale=6, min_width=320):
                self.verdict = panel("verdict", example.verdict if example else _EMPTY)
                self.reading = panel("reading")
        self.effects = panel("effects", example.effects if example else "")
        self.attention = panel("attention", example.attention if example else "")
        with gr.Column(visible=False) as self.bench:
            self.what_if = WhatIf(worker, self.showing)
            export = gr.Button(
                "Export this analysis: JSON, an offline page and SVG figures",
                elem_id="export-analysis",
            )
            self.files = gr.File(
                label="Export",
                file_count="multiple",
                visible=False,
                interactive=False,
                elem_id="export",
            )

        self.inputs = [self.text, self.image, self.video, *self.words]
        self.later = [self.reading, self.effects, self.attention]
        self.outputs = [self.verdict, self.bench, self.files, *self.what_if.outputs, *self.later]
        self.analyse_on(partial(gr.on, [start.click, self.text.submit], trigger_mode="always_last"))
        for key, button in examples.items():
            self.analyse_on(
                button.click(
                    partial(self._fill_example, key), None, [*self.inputs, self.given], **INSTANT
                ).success
            )
        clear.click(
            self._clear,
            self.showing,
            [*self.inputs, self.given, *self.outputs],
            **INSTANT,
        )
        # Words given for one file must not stand in for the next.
        gr.on([self.image.upload, self.image.clear], lambda: "", None, self.words[0], **INSTANT)
        gr.on(
            [self.video.upload, self.video.clear], lambda: ("", ""), None, self.words[1:], **INSTANT
        )
        cancel.click(lambda showing: showing.turn_to(None), self.showing, **INSTANT)
        export.click(self._export, self.showing, self.files, **MODEL)

    def analyse_on(self, event: Callable[..., Dependency]) -> None:
        """Have an event analyse what the inputs hold."""
        labelled = event(
            self._label,
            [self.showing, *self.inputs],
            self.outputs,
            show_progress_on=self.verdict,
            **MODEL,
        )
        explained = labelled.success(
            self._explain,
            self.showing,
            [self.effects, self.attention],
            show_progress="hidden",
            trigger_mode="always_last",
            **MODEL,
        )
        explained.then(
            self._caption,
            self.showing,
            self.reading,
            trigger_mode="always_last",
            show_progress="hidden",
            **MODEL,
        )

    def fill(self, post: Post) -> Updates:
        """Put a post in the inputs. Its files are copied, as Gradio serves only its own folder."""
        files = [
            file and self.image.move_resource_to_block_cache(file)
            for file in (post.image, post.video)
        ]
        words = [getattr(post, channel) or "" for channel in READ_CHANNELS]
        values = [post.text or "", *files, *words]
        return dict(zip(self.inputs, values, strict=True)) | {
            self.given: gr.Accordion(open=any(words))
        }

    def _fill_example(self, key: str) -> Updates:
        from wvl.tables.table import Table, to_post

        rows = Table(shipped("examples") / "posts.csv")
        return self.fill(next(to_post(row) for row in rows if row["id"] == key))

    def _clear(self, showing: Showing) -> Updates:
        showing.turn_to(None)
        return self.fill(Post()) | self._reset(_EMPTY)

    def _reset(self, verdict: str) -> Updates:
        hidden = {self.bench: gr.Column(visible=False), self.files: gr.File(None, visible=False)}
        return dict.fromkeys(self.later, "") | hidden | {self.verdict: verdict}

    def _label(
        self,
        showing: Showing,
        text: str,
        image: str | None,
        video: str | None,
        printed: str,
        shown: str,
        spoken: str,
        progress: gr.Progress = gr.Progress(),
    ) -> Updates:
        post = Post(
            text,
            image,
            video,
            *(words if (words or "").strip() else None for words in (printed, shown, spoken)),
        )
        showing.turn_to(None)
        report = showing.watched(lambda step, done: progress(done, step))
        try:
            analyzer = self.worker.analyzer(report)
            result = analyzer.analyze(post, report)
            report("", 1)
        except WvlError as error:
            return self._reset(message(str(error), error=not isinstance(error, Cancelled)))
        showing.post = post
        return (
            self._reset(views.verdict(result))
            | self.what_if.fill(result.read)
            | {
                self.reading: views.words_and_captions(result.read, None, analyzer.engine.config),
                self.effects: message("Measuring the effects…"),
                self.bench: gr.Column(visible=True),
            }
        )

    def _explain(self, showing: Showing) -> Any:
        if (post := showing.post) is None:
            return gr.skip()
        try:
            analyzer = self.worker.analyzer()
            result, why = analyzer.analyze(post), analyzer.explain(post)
            panels = views.effects(result, why), views.attention(result, why)
        except WvlError as error:
            panels = message(str(error), error=True), ""
        return panels if showing.post is post else gr.skip()

    def _caption(self, showing: Showing) -> Iterator[Any]:
        post = showing.post

        def job(show: Callable[[str], None]) -> str:
            assert post
            analyzer = self.worker.analyzer()
            view = partial(
                views.words_and_captions, analyzer.read(post), config=analyzer.engine.config
            )
            waiting = showing.watched(lambda step, _: show(view(None, status=step)))

            def written(captions: dict[str, str]) -> None:
                waiting("", 0)
                show(view(captions, status="…"))

            try:
                return view(self.worker.analyzer(waiting).caption(post, written))
            except WvlError as error:
                return view({}, problem=str(error))

        with suppress(WvlError):  # which the effects show
            for html in streamed(job) if post and (post.image or post.video) else ():
                yield html if showing.post is post else gr.skip()
        yield gr.skip()

    def _export(self, showing: Showing) -> gr.File:
        if (post := showing.post) is None:
            return gr.File(visible=False)
        try:
            a = self.worker.analyzer()
            parts = a.analyze(post), a.explain(post), a.caption(post), a.engine.config
        except WvlError as error:
            raise toast(error) from error
        with TemporaryDirectory() as folder:
            files = [
                self.files.move_resource_to_block_cache(f)
                for f in views.export(Path(folder), *parts)
            ]
        return gr.File([file for file in files if file], visible=True)


_EMPTY = message(
    "Give a text, an image or a video, or choose one of the examples. "
    "The label, the gate weights and the reasons will appear here."
)
