"""What can be evaluated: our checkpoints, text classifiers from the Hub, and Python functions."""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from wvl.analyzer import Analyzer
from wvl.errors import InputError, ModelError
from wvl.evaluation.hub_classifier import HubClassifier
from wvl.media.reading import Reading
from wvl.model.config import CONFIG
from wvl.paths import home
from wvl.post import CHANNELS, MODALITIES, Post
from wvl.predictions import prediction_table
from wvl.progress import Progress, silent
from wvl.results.intervals import Floats
from wvl.results.runs import Manifest, ModelSource


@runtime_checkable
class Classifier(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the answers may, as a hash of the weights does."""

    def score(self, posts: list[Post], progress: Progress = silent) -> pd.DataFrame:
        """A row for each post, as `wvl.predictions.prediction_table` makes them."""


ScoreFunction = Callable[[list[str]], Any]  # from texts to each one's probability of being toxic
Model = str | Path | ScoreFunction | Classifier | None  # None is the shipped checkpoint


@dataclass(frozen=True)
class TextClassifier:
    """A model of text alone. It is given all the words of a post: typed, printed and spoken."""

    source: ModelSource
    identity: str
    probabilities: Callable[[list[str]], Floats]  # [texts, our classes]
    reader: Analyzer  # its network is never loaded

    def score(self, posts: list[Post], progress: Progress = silent) -> pd.DataFrame:
        readings, read = self.reader.read_batch(posts, progress)
        readable = (read.error == "").to_numpy()
        texts = [words_of(reading) for reading, ok in zip(readings, readable, strict=True) if ok]
        probabilities = np.zeros((len(posts), 3))
        if texts:
            probabilities[readable] = self.probabilities(texts)
        no_gate = np.full((len(posts), len(MODALITIES)), np.nan)
        return prediction_table(probabilities, no_gate, read).assign(
            brief=[reading.brief for reading in readings],
            cut_short=[reading.incomplete for reading in readings],
        )


def words_of(reading: Reading) -> str:
    return " ".join(filter(None, map(reading.written, CHANNELS)))


def load_classifier(
    model: Model,
    labels: Mapping[str, str] | None = None,
    device: str | None = None,
    reader: Analyzer | None = None,
) -> Classifier:
    """`labels` maps a Hub model's labels to ours. `reader` reads the posts for a text model."""
    if isinstance(model, Classifier):
        return model
    if not (model is None or isinstance(model, str | Path) or callable(model)):
        raise InputError(
            "The model is a checkpoint's folder, a Hub id, or a function from a list of texts to "
            f"their scores, not a {type(model).__name__}."
        )
    if not callable(model) and is_checkpoint(model):
        return Analyzer.load(model, device, home() / "readings")
    reader = reader or Analyzer.load(None, device, home() / "readings")
    if callable(model):
        source = ModelSource("function", getattr(model, "__name__", type(model).__name__))
        # Nothing tells whether a function has changed, so its stored answers are never reused.
        return TextClassifier(source, secrets.token_hex(32), _checked(model), reader)
    hub = HubClassifier(str(model), labels or {}, device)
    source = ModelSource("hub", _lasting_name(model), hub.meanings)
    return TextClassifier(source, hub.identity, hub.probabilities, reader)


def classifier_of(manifest: Manifest, model: Model = None, device: str | None = None) -> Classifier:
    """The classifier that made a run. `model` says where it is, if the run cannot."""
    source = manifest.model
    if model is None and source.kind == "function":
        raise InputError(
            f"The Python function {source.name} made this run. Pass it again in Python, as `model`."
        )
    if model is None and source.kind == "file":
        raise InputError(
            "These predictions were made elsewhere, so their model cannot be asked about changed "
            "posts. Evaluate that model here first."
        )
    classifier = load_classifier(
        source.name or None if model is None else model, source.labels, device
    )
    check_made_by(manifest, classifier)
    return classifier


def check_made_by(manifest: Manifest, classifier: Classifier) -> None:
    """Another model's answers would pass for the effect of a change to the posts."""
    is_function = source_of(classifier).kind == "function"
    if is_function and manifest.model.kind in ("function", "file"):
        return
    if classifier.identity != manifest.provenance.checkpoint_sha256:
        raise InputError(
            f"Another model made “{manifest.title}”, or its weights have changed since. Name the "
            "model that made it, or evaluate the table again."
        )


def source_of(classifier: Classifier, name: Model = None) -> ModelSource:
    """What a run records of its classifier. `name` is what that was loaded from."""
    if isinstance(classifier, TextClassifier):
        return classifier.source
    if isinstance(classifier, Analyzer):
        return ModelSource("checkpoint", _lasting_name(name))
    return ModelSource("function", type(classifier).__name__)


def reader_of(classifier: Classifier) -> Analyzer | None:
    if isinstance(classifier, TextClassifier):
        return classifier.reader
    return classifier if isinstance(classifier, Analyzer) else None


def is_checkpoint(name: str | Path | None) -> bool:
    """Whether a folder or a Hub id holds one of ours. Every transformers model has a type."""
    if name is None:
        return True
    try:
        file = Path(name, CONFIG) if Path(name).is_dir() else hf_hub_download(str(name), CONFIG)
        return "model_type" not in json.loads(Path(file).read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The model {name} is neither a folder with a readable {CONFIG} nor a Hub repository "
            "that can be reached."
        ) from error


def _lasting_name(name: Model) -> str:
    """One that still finds the model from another working folder."""
    if not isinstance(name, str | Path):
        return ""
    return str(Path(name).resolve()) if Path(name).is_dir() else str(name)


def _checked(function: ScoreFunction) -> Callable[[list[str]], Floats]:
    def probabilities(texts: list[str]) -> Floats:
        answer = function(list(texts))
        wanted = "The model must return one number from 0 to 1 for each text: P(toxic)."
        try:
            scores = np.array(list(answer), float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{wanted} It returned {answer!r:.80}.") from error
        if scores.shape not in ((len(texts),), (len(texts), 1)):
            raise InputError(f"{wanted} For {len(texts)} texts it returned shape {scores.shape}.")
        scores = scores.ravel()
        outside = scores[~((scores >= 0) & (scores <= 1))]
        if len(outside):
            raise InputError(f"{wanted} It returned {outside[0]}.")
        return np.stack([scores, np.zeros(len(texts)), 1 - scores], 1)

    return probabilities
