"""The app's models. Files are read by each request's own thread, and the device takes turns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Semaphore
from time import time
from typing import TYPE_CHECKING, Any, TypeVar

from huggingface_hub.constants import HF_HUB_CACHE

from wvl.errors import InputError, WvlError
from wvl.media.reading import Reading
from wvl.post import CHANNELS, Post
from wvl.progress import Progress, silent
from wvl.ui.device import DeviceThread, Priority
from wvl.ui.models import Model, NetworkModel, TextModel

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.evaluation.classifiers import TextClassifier
    from wvl.results.intervals import Floats

Answer = TypeVar("Answer")
OUR_NAME = "WVisionBERT-VL"
SHORT_CHARACTERS = 1000
MAX_LARGE_POSTS = 64  # in hand at once; a short text is always taken
MAX_THREADS = 2 * MAX_LARGE_POSTS  # for Gradio, so that large posts never take them all
DOWNLOAD_SILENT_SECONDS = 30  # a partial file that has not grown for longer was given up


class Worker:
    """`names` are the models' as visitors see them. The first reads the files for all of them."""

    def __init__(self, checkpoint: str | None, device: str | None) -> None:
        self.origins = {OUR_NAME: checkpoint}  # what each model was loaded from, by its name
        self._checkpoint = checkpoint
        self._device_name = device
        self._device = DeviceThread()
        self._room = Semaphore(MAX_LARGE_POSTS)
        self._loaded: Analyzer | None = None
        self._others: dict[str, Analyzer | TextClassifier] = {}

    @property
    def names(self) -> list[str]:
        return list(self.origins)

    def add(self, model: str, labels: Mapping[str, str]) -> None:
        """Load another checkpoint or a Hub text classifier. `labels` maps its labels to ours."""
        name = Path(model).resolve().name if Path(model).is_dir() else model
        if name in self.names:
            name = f"{name} ({len(self.names) + 1})"
        self._device.start()
        load = partial(self._load_other, model, labels)
        self._others[name] = self._run(Priority.SHORT_TEXT, load, silent)
        self.origins[name] = model

    def start(self, load_all: bool = False) -> None:
        """Load what every post needs, or all models. A failure shows with the first post."""
        self._device.submit(Priority.SHORT_TEXT, self._load)
        if load_all:
            self._device.submit(Priority.BACKGROUND, lambda: self._load().engine.load_all())
        self._device.start()

    @contextmanager
    def admitted(self, post: Post) -> Iterator[None]:
        """Refuses a large post at once when there are too many in hand."""
        characters = sum(len(getattr(post, channel) or "") for channel in CHANNELS)
        if not post.image and not post.video and characters <= SHORT_CHARACTERS:
            yield
            return
        if not self._room.acquire(blocking=False):
            raise WvlError(f"The app is busy with {MAX_LARGE_POSTS} other posts. Try again soon.")
        try:
            yield
        finally:
            self._room.release()

    def analyzer(self, progress: Progress = silent) -> Analyzer:
        """For one request. While it waits for the device, `progress` hears why, or "" if there is
        nothing new to say. Raising `Cancelled` there stops the model.
        """
        loaded = self._loaded
        if loaded is None:
            loaded = self._run(Priority.SHORT_TEXT, self._load, progress, "Loading the model")
        return self._taking_turns(loaded, progress)

    def classifier(self, name: str, progress: Progress = silent) -> Analyzer | TextClassifier:
        """As `analyzer`, for any of `names`."""
        if name not in self.names:
            raise InputError(f"The app was not started with a model named {name}.")
        if name not in self._others:
            return self.analyzer(progress)
        from wvl.analyzer import Analyzer

        other = self._others[name]
        if isinstance(other, Analyzer):
            return self._taking_turns(other, progress)

        def probabilities(texts: list[str]) -> Floats:
            work = partial(other.probabilities, texts)
            return self._run(_text_priority(texts), work, progress)

        return replace(other, probabilities=probabilities, reader=self.analyzer(progress))

    def name_of(self, identity: str) -> str:
        """The further model that has this identity, or "" if none has."""
        matching = (name for name, other in self._others.items() if other.identity == identity)
        return next(matching, "")

    def model(self, name: str, progress: Progress = silent) -> Model:
        """As `classifier`, for the Analyse tab."""
        classifier = self.classifier(name, progress)
        from wvl.analyzer import Analyzer  # which has loaded by now

        if isinstance(classifier, Analyzer):
            return NetworkModel(name, classifier, progress)
        return TextModel(name, classifier, progress)

    def _taking_turns(self, analyzer: Analyzer, progress: Progress) -> Analyzer:
        def run(method: Callable[..., Answer], *arguments: Any, **options: Any) -> Answer:
            work = partial(method, analyzer.engine, *arguments, **options)
            return self._run(_priority(method.__name__, arguments[0]), work, progress)

        return replace(analyzer, runner=run)

    def _run(
        self, priority: Priority, work: Callable[[], Answer], progress: Progress, step: str = ""
    ) -> Answer:
        return self._device.run(priority, work, lambda: progress(_download() or step, 0))

    def _load(self) -> Analyzer:
        if self._loaded is None:
            from wvl.analyzer import Analyzer
            from wvl.media.decoders import start_early

            loaded = Analyzer.load(self._checkpoint, self._device_name)
            _ = loaded.engine.encoders.text  # which loads when it is first asked for
            start_early()
            self._loaded = loaded
        return self._loaded

    def _load_other(self, model: str, labels: Mapping[str, str]) -> Analyzer | TextClassifier:
        from wvl.analyzer import Analyzer
        from wvl.evaluation.classifiers import TextClassifier, is_checkpoint, load_classifier

        first = self._load()
        if not is_checkpoint(model):
            classifier = load_classifier(model, labels, self._device_name, reader=first)
            assert isinstance(classifier, TextClassifier)
            return classifier
        other = Analyzer.load(model, self._device_name)
        _ = other.engine.encoders.text
        if other.engine.config.speech_model == first.engine.config.speech_model:
            return replace(other, reader=first.reader)
        return other


def open_worker(
    checkpoint: str | None,
    device: str | None,
    models: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> Worker:
    """Further `models` load now, so that their owner hears at once of one that cannot be used."""
    worker: Worker
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        from wvl.ui.zerogpu import ZeroGpuWorker

        worker = ZeroGpuWorker(checkpoint, device)
    else:
        worker = Worker(checkpoint, device)
    for model in dict.fromkeys(models):
        worker.add(model, labels or {})
    return worker


def _text_priority(texts: list[str]) -> Priority:
    if len(texts) == 1 and len(texts[0]) <= SHORT_CHARACTERS:
        return Priority.SHORT_TEXT
    return Priority.SLOW


def _priority(task: str, given: object) -> Priority:
    """The less a job has to read, the sooner it is done. A label goes before its explanation."""
    if task == "transcribe":
        return Priority.SLOW
    if task not in ("analyze", "explain") or not isinstance(given, Reading):
        return Priority.BACKGROUND
    characters = sum(len(script.text) for script in given.scripts.values())
    if given.frames or characters > SHORT_CHARACTERS:
        return Priority.SLOW
    if given.picture is not None:
        return Priority.QUICK if task == "analyze" else Priority.SLOW
    return Priority.SHORT_TEXT if task == "analyze" else Priority.QUICK


def _download() -> str:
    """The download in progress, if any. The Hub's client reports it to the terminal only."""
    for part in Path(HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(FileNotFoundError):
            status = part.stat()
            if time() - status.st_mtime < DOWNLOAD_SILENT_SECONDS:
                name = part.parts[-3].rpartition("--")[2]
                return f"Downloading {name}, once only: {status.st_size // 10**6:,} MB so far"
    return ""
