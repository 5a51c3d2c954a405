"""What the Analyse tab asks of a model. Each of these objects serves one request."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from wvl.labels import LABELS
from wvl.post import Post
from wvl.progress import Progress
from wvl.result import Effect, Explanation, Result
from wvl.ui.device import describe_device
from wvl.views.analysis import About

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.evaluation.classifiers import TextClassifier

Captions = dict[str, str]  # by modality
NOTABLE_EFFECT = 0.05


class Model(Protocol):
    about: About

    def analyze(self, post: Post) -> Result: ...

    def explain(self, post: Post, label: str) -> Explanation: ...

    def caption(self, post: Post, show: Callable[[Captions], None]) -> Captions: ...


class NetworkModel:
    """One of our checkpoints."""

    def __init__(self, name: str, analyzer: Analyzer, progress: Progress) -> None:
        self._analyzer = analyzer
        self._progress = progress
        engine = analyzer.engine
        self.about = About.of_checkpoint(
            name, engine.checkpoint.sha256, engine.config, describe_device(engine.hardware)
        )

    def analyze(self, post: Post) -> Result:
        return self._analyzer.analyze(post, self._progress)

    def explain(self, post: Post, label: str) -> Explanation:
        return self._analyzer.explain(post, label)

    def caption(self, post: Post, show: Callable[[Captions], None]) -> Captions:
        return self._analyzer.caption(post, show)


class TextModel:
    """Someone else's classifier, which is given the post's words. It has word effects only."""

    def __init__(self, name: str, classifier: TextClassifier, progress: Progress) -> None:
        self._classifier = classifier
        self._progress = progress
        device = describe_device(classifier.reader.engine.hardware)
        self.about = About(name, classifier.identity, device)

    def analyze(self, post: Post) -> Result:
        from wvl.evaluation.classifiers import words_of

        reading = self._classifier.reader.read(post, self._progress)
        (row,) = self._classifier.probabilities([words_of(reading)])
        probabilities = dict(zip(LABELS, row.tolist(), strict=True))
        return Result(LABELS[row.argmax()], probabilities, gate={}, attention={}, read=reading)

    def explain(self, post: Post, label: str) -> Explanation:
        from wvl.evaluation.text_effects import word_effects

        reading = self._classifier.reader.read(post, self._progress)
        words = word_effects(self._classifier, reading, label)
        (without_words,) = self._classifier.probabilities([""])
        return Explanation(
            label=label,
            baseline=float(without_words[LABELS.index(label)]),
            contributions={},
            parts={},
            alone={},
            subsets=(),
            words=words,
            regions=(),
            moments=(),
            heads={},
            sentence=_sentence(label, words),
        )

    def caption(self, post: Post, show: Callable[[Captions], None]) -> Captions:
        return {}


def _sentence(label: str, words: tuple[Effect, ...]) -> str:
    if not words:
        return "The post has no words for this model to read."
    strongest = max(words, key=lambda word: word.score)
    if strongest.score < NOTABLE_EFFECT:
        return f"No word raises P({label}) by as much as {NOTABLE_EFFECT}."
    return f"“{strongest.text}” raises P({label}) most, by {strongest.score:.2f}."
