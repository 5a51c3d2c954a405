"""The Analyse tab: a post goes in; the label comes first, then the effects, then the captions."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import gradio as gr

from wvl.data.table import read_table, to_posts
from wvl.errors import WvlError
from wvl.paths import shipped
from wvl.post import CHANNELS, MODALITIES, READ_CHANNELS, Post, edited
from wvl.result import Result
from wvl.ui import analysis_views as views
from wvl.ui.html import CHANNEL_NAMES, message
from wvl.ui.panel import INSTANT, MODEL, panel, toast
from wvl.ui.worker import Worker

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
Updates = dict[Any, Any]


@dataclass
class Showing:
    """The post whose label is on a visitor's page. Late answers about another post are dropped."""

    post: Post | None = None


class AnalyseTab:
    def __init__(self, worker: Worker) -> None:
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
                    self.image = _image("Image", "post-image")
                    self.video = gr.Video(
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
                    clear = gr.Button("Clear", min_width=100)
                    start = gr.Button("Analyse", variant="primary", scale=2, elem_id="analyse")
                with gr.Row(elem_id="examples"):
                    examples = {
                        key: gr.Button(name, size="sm", min_width=150)
                        for key, name in EXAMPLES.items()
                    }
            with gr.Column(scale=6, min_width=320):
                self.verdict = panel("verdict", _EMPTY)
                self.reading = panel("reading")
        self.effects, self.attention = panel("effects"), panel("attention")
        with gr.Column(visible=False) as self.bench:
            with gr.Accordion("What if", elem_id="what-if"):
                gr.Markdown(
                    "Edit the words, drop a modality or swap the picture. If correcting what "
                    "was read mends the label, the post was misread; if not, it was misjudged."
                )
                with gr.Row():
                    self.edits = [
                        gr.Textbox(
                            label=CHANNEL_NAMES[c], lines=2, max_lines=6, elem_id=f"edit-{c}"
                        )
                        for c in CHANNELS
                    ]
                with gr.Row():
                    with gr.Column():
                        self.kept = gr.CheckboxGroup(list(MODALITIES), label="Modalities to keep")
                        compare = gr.Button("Compare", variant="primary")
                    self.swap = _image("Another picture", "swap-image")
                self.comparison = panel("comparison")
            export = gr.Button("Export this analysis: JSON, an offline page and SVG figures")
            self.files = gr.File(
                label="Export",
                file_count="multiple",
                visible=False,
                interactive=False,
                elem_id="export",
            )

        self.inputs = [self.text, self.image, self.video, *self.words]
        self.later = [self.reading, self.effects, self.attention, self.comparison]
        self.outputs = [
            self.verdict,
            self.bench,
            self.files,
            self.kept,
            self.swap,
            *self.edits,
            *self.later,
        ]
        self.analyse_on(partial(gr.on, [start.click, self.text.submit], trigger_mode="always_last"))
        table = read_table(shipped("examples") / "posts.csv")
        posts = dict(zip(table.id, to_posts(table), strict=True))
        for key, button in examples.items():
            self.analyse_on(
                button.click(
                    partial(self.fill, posts[key]), None, [*self.inputs, self.given], **INSTANT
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
        compare.click(
            self._compare,
            [self.showing, self.kept, self.swap, *self.edits],
            self.comparison,
            **MODEL,
        )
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
            show_progress="minimal",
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

    def _clear(self, showing: Showing) -> Updates:
        showing.post = None
        return self.fill(Post()) | self._reset(_EMPTY)

    def _reset(self, verdict: str) -> Updates:
        hidden = {self.bench: gr.Column(visible=False), self.files: gr.File(None, visible=False)}
        return dict.fromkeys(self.later, "") | hidden | {self.swap: None, self.verdict: verdict}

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
        showing.post = None
        try:
            result, captioner = self.worker.ask(
                lambda a, report: (a.analyze(post, report), a.config.captioner), _shown(progress)
            )
        except WvlError as error:
            return self._reset(message(str(error), error=True))
        showing.post = post
        present = result.read.modalities
        return (
            self._reset(views.verdict(result))
            | {
                box: result.read.written(channel)
                for box, channel in zip(self.edits, CHANNELS, strict=True)
            }
            | {
                self.reading: views.words_and_captions(result.read, None, captioner),
                self.effects: message("Measuring the effects…"),
                self.kept: gr.CheckboxGroup(choices=present, value=present),
                self.bench: gr.Column(visible=True),
            }
        )

    def _explain(self, showing: Showing) -> Any:
        if (post := showing.post) is None:
            return gr.skip()
        result, why = self.worker.ask(lambda a, _: (a.analyze(post), a.explain(post)))
        if showing.post is not post:
            return gr.skip()
        return views.effects(result, why), views.attention(result, why)

    def _caption(self, showing: Showing, progress: gr.Progress = gr.Progress()) -> Any:
        if (post := showing.post) is None:
            return gr.skip()
        reading, captioner = self.worker.ask(lambda a, _: (a.reader.read(post), a.config.captioner))
        captions, problem = {}, ""
        try:
            captions = self.worker.ask(lambda a, report: a.caption(post, report), _shown(progress))
        except WvlError as error:
            problem = str(error)
        if showing.post is not post:
            return gr.skip()
        return views.words_and_captions(reading, captions, captioner, problem)

    def _compare(self, showing: Showing, kept: list[str], swap: str | None, *words: str) -> str:
        if (post := showing.post) is None:
            return ""
        try:
            before: Result = self.worker.ask(lambda a, _: a.analyze(post))
            changes = {
                c: new or ""
                for c, new in zip(CHANNELS, words, strict=True)
                if (new or "").split() != before.read.written(c).split()
            }
            dropped = set(before.read.modalities) - set(kept)
            after = self.worker.ask(lambda a, _: a.analyze(edited(post, changes, dropped, swap)))
        except WvlError as error:
            return message(str(error), error=True)
        return views.comparison(before, after)

    def _export(self, showing: Showing) -> gr.File:
        if (post := showing.post) is None:
            return gr.File(visible=False)
        try:
            parts = self.worker.ask(
                lambda a, _: (a.analyze(post), a.explain(post), a.caption(post), a.config.captioner)
            )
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


def _shown(progress: gr.Progress) -> Callable[[str, float], None]:
    return lambda step, done: progress(done, step)


# Hands over the uploaded file as it is: gr.Image would open it first, and fail on a bad one. Made
# this way, since for a class statement Gradio writes a .pyi file beside this one.
_RawImage: Any = ABCMeta.__new__(
    type(gr.Image),
    "RawImage",
    (gr.Image,),
    {
        "__module__": __name__,
        "is_template": True,
        "preprocess": lambda _, payload: payload and payload.path,
    },
)


def _image(label: str, name: str) -> Any:
    return _RawImage(
        label=label,
        type="filepath",
        image_mode=None,
        sources=["upload", "clipboard"],
        height=190,
        min_width=150,
        buttons=[],
        elem_id=name,
    )
