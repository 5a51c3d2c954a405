"""The Analyse tab's bench: edit the post that is showing, and compare the two labels."""

from typing import Any

import gradio as gr

from wvl.errors import WvlError
from wvl.media.reading import Reading
from wvl.post import CHANNELS, MODALITIES, edited
from wvl.ui.panel import MODEL, image_input, panel
from wvl.ui.worker import AnalyzerSource
from wvl.views import analysis as views
from wvl.views.html import CHANNEL_NAMES, message


class WhatIf:
    def __init__(self, worker: AnalyzerSource, showing: gr.State) -> None:
        self.worker = worker
        with gr.Accordion("What if", elem_id="what-if"):
            gr.Markdown(
                "Edit the words, drop a modality or swap the picture. If correcting what was read "
                "mends the label, the post was misread; if not, it was misjudged."
            )
            with gr.Row():
                self.edits = [
                    gr.Textbox(label=CHANNEL_NAMES[c], lines=2, max_lines=6, elem_id=f"edit-{c}")
                    for c in CHANNELS
                ]
            with gr.Row():
                with gr.Column():
                    self.kept = gr.CheckboxGroup(list(MODALITIES), label="Modalities to keep")
                    compare = gr.Button("Compare", variant="primary")
                self.swap = image_input("Another picture", "swap-image")
            self.comparison = panel("comparison")
        inputs = [self.kept, self.swap, *self.edits]
        self.outputs = [*inputs, self.comparison]
        compare.click(self._compare, [showing, *inputs], self.comparison, **MODEL)

    def fill(self, reading: Reading) -> dict[Any, Any]:
        words = {box: reading.written(c) for box, c in zip(self.edits, CHANNELS, strict=True)}
        kept = gr.CheckboxGroup(choices=reading.modalities, value=reading.modalities)
        return words | {self.kept: kept, self.swap: None, self.comparison: ""}

    def _compare(self, showing: Any, kept: list[str], swap: str | None, *words: str) -> str:
        if (post := showing.post) is None:
            return ""
        try:
            analyzer = self.worker.analyzer()
            before = analyzer.analyze(post)
            changes = {
                c: new or ""
                for c, new in zip(CHANNELS, words, strict=True)
                if (new or "").split() != before.read.written(c).split()
            }
            dropped = set(before.read.modalities) - set(kept)
            after = analyzer.analyze(edited(post, changes, dropped, swap))
        except WvlError as error:
            return message(str(error), error=True)
        return views.comparison(before, after)
