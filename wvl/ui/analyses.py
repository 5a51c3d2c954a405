"""The steps of an analysis: the label first, then the effects, then the captions."""

from dataclasses import replace
from threading import Lock

from cachetools import TTLCache

from wvl.explore.listed import Listed
from wvl.post import Post
from wvl.result import Result
from wvl.ui.models import Captions, Model
from wvl.ui.streaming import Reply
from wvl.ui.worker import Worker
from wvl.views import analysis as views
from wvl.views.analysis import Analysis
from wvl.views.attention import attention

REMEMBERED, REMEMBERED_SECONDS = 16, 3600


class Analyses:
    """Recent ones are cached, which makes Back, a reload and an export quick and costs no GPU call.

    A post can be the key, since Gradio names an upload's folder by its content.
    """

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._cache: TTLCache[tuple[str, Post], Analysis] = TTLCache(REMEMBERED, REMEMBERED_SECONDS)
        self._lock = Lock()

    def show(self, post: Post, names: list[str], listed: Listed | None, reply: Reply) -> None:
        """Fill the tab's panels for the first model, and set a second one's answer beside it."""
        analysis = self._recall(names[0], post)
        if analysis:
            reply.show(**views.panels(analysis, listed))
        else:
            analysis = self._work_out(post, names[0], listed, reply)
        for name in names[1:]:
            reply.begin("beside", f"Asking {name}")
            reply.show(beside=views.side_by_side(analysis, self.get(post, name, reply)))

    def get(self, post: Post, name: str, reply: Reply) -> Analysis:
        """The finished analysis, with nothing shown on the way but progress."""
        if analysis := self._recall(name, post):
            return analysis
        model = self._worker.model(name, reply.progress)
        result = model.analyze(post)
        reply.progress("Measuring the effects", 0)
        why = model.explain(post, result.label)
        captions = model.caption(post, lambda _: reply.progress("Writing the captions", 0))
        return self._keep(post, Analysis(model.about, result, why, captions))

    def _work_out(self, post: Post, name: str, listed: Listed | None, reply: Reply) -> Analysis:
        model = self._worker.model(name, reply.progress)
        result = _label(post, model, reply)
        reply.show(
            verdict=views.verdict(result, model.about, listed),
            reading=views.words_and_captions(result.read, model.about, {}, writing=True),
            bench=views.bench(result.read),
        )

        reply.begin("effects", "Measuring the effects")
        before = model.about
        why = model.explain(post, result.label)
        reply.show(effects=views.effects(result, why), attention=attention(result, why))
        if model.about != before:
            reply.show(verdict=views.verdict(result, model.about, listed))

        def show_so_far(captions: Captions) -> None:
            so_far = views.words_and_captions(result.read, model.about, captions, writing=True)
            reply.show(reading=so_far)

        reply.move_to("captioning")
        captions = model.caption(post, show_so_far)
        reply.show(reading=views.words_and_captions(result.read, model.about, captions))
        return self._keep(post, Analysis(model.about, result, why, captions))

    def _recall(self, name: str, post: Post) -> Analysis | None:
        with self._lock:
            return self._cache.get((name, post))

    def _keep(self, post: Post, analysis: Analysis) -> Analysis:
        with self._lock:
            self._cache[analysis.about.name, post] = analysis
        return analysis


def _label(post: Post, model: Model, reply: Reply) -> Result:
    """Hearing a clip takes longest, so a label without its speech is shown meanwhile."""
    if post.video and post.speech is None:
        unheard = model.analyze(replace(post, speech=""))
        if unheard.read.frames:
            reply.show(provisional=views.provisional(unheard))
    return model.analyze(post)
