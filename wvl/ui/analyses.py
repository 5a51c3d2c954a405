"""The steps of an analysis: the label, the effects, a second model's answer, the captions."""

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
        model, *others = (self._worker.model(name, reply.progress) for name in names)
        analysis = self._recall(post, model)
        if analysis:
            reply.show(**views.label_panels(analysis.result, analysis.about, listed))
        else:
            result = _label(post, model, reply)
            reply.show(**views.label_panels(result, model.about, listed))
            reply.begin("effects", "Measuring the effects")
            analysis = self._explain(post, model, result)
        reply.show(**views.explained_panels(analysis, listed))

        for other in others:
            reply.begin("beside", f"Asking {other.about.name}")
            reply.show(beside=views.side_by_side(analysis, self._explained(post, other, reply)))

        def show_so_far(captions: Captions) -> None:
            reading = analysis.result.read
            reply.show(reading=views.words_and_captions(reading, model.about, captions, True))

        if analysis.captions is None:
            reply.move_to("captioning")
            captions = model.caption(post, show_so_far)
            self._keep(post, replace(analysis, captions=captions))
            reading = views.words_and_captions(analysis.result.read, model.about, captions)
            reply.show(reading=reading, captioning="")

    def finished(self, post: Post, names: list[str], reply: Reply) -> list[Analysis]:
        """What `show` shows, with nothing sent on the way but progress."""
        model, *others = (self._worker.model(name, reply.progress) for name in names)
        analysis = self._explained(post, model, reply)
        if analysis.captions is None:
            captions = model.caption(post, lambda _: reply.progress("Writing the captions", 0))
            analysis = self._keep(post, replace(analysis, captions=captions))
        return [analysis, *(self._explained(post, other, reply) for other in others)]

    def _explained(self, post: Post, model: Model, reply: Reply) -> Analysis:
        if analysis := self._recall(post, model):
            return analysis
        result = model.analyze(post)
        reply.progress("Measuring the effects", 0)
        return self._explain(post, model, result)

    def _explain(self, post: Post, model: Model, result: Result) -> Analysis:
        why = model.explain(post, result.label)
        return self._keep(post, Analysis(model.about, result, why))

    def _recall(self, post: Post, model: Model) -> Analysis | None:
        with self._lock:
            return self._cache.get((model.about.name, post))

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
