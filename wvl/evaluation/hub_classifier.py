"""Someone else's text classifier, from the Hub or a folder. None of its code is run."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from wvl.errors import ModelError
from wvl.files import folder_digest
from wvl.labels import LABELS, NEUTRAL, NON_TOXIC, TOXIC, is_label, parse_label
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained
from wvl.predictions import plain_class
from wvl.results.intervals import Floats
from wvl.tables.meanings import label_key

FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.codes"]  # no code and no pickle
MAX_TOKENS = 512  # of a window
WINDOW_OVERLAP = 1 / 8
BATCH_WINDOWS = 16


class HubClassifier:
    """A long text is read in overlapping windows, and gets the answer of its most toxic one."""

    def __init__(self, name: str, labels: Mapping[str, str], device: str | None = None) -> None:
        folder = _download(name)
        config = _load(AutoConfig, name, folder)
        theirs = [str(config.id2label[index]) for index in range(config.num_labels)]
        # Such outputs are each a probability of their own, and need not sum to 1.
        self.independent = config.problem_type == "multi_label_classification" or len(theirs) == 1
        self.is_regression = config.problem_type == "regression"
        self.tokenizer = _load(AutoTokenizer, name, folder)
        model, found = _load_weights(name, folder)
        if found["missing_keys"]:
            raise ModelError(f"The model {name} is not a trained text classifier.")
        self.meanings = _meanings(name, theirs, labels, self.independent)
        self.classes = np.array([[self.meanings.get(x) == ours for ours in LABELS] for x in theirs])
        self.model = model.to(Hardware.best(device).device).eval()
        # RoBERTa and its relatives keep two positions for themselves.
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS + 2) - 2
        self.window = min(MAX_TOKENS, self.tokenizer.model_max_length, positions)
        parts = [folder_digest(folder, "*.safetensors"), *sorted(self.meanings.items())]
        self.identity = hashlib.sha256(str(parts).encode()).hexdigest()

    @torch.inference_mode()
    def probabilities(self, texts: list[str]) -> Floats:
        """[texts, our classes]"""
        encoded = self.tokenizer(
            texts,
            truncation=True,
            max_length=self.window,
            stride=int(self.window * WINDOW_OVERLAP),
            return_overflowing_tokens=True,
        )
        owners = np.array(encoded.pop("overflow_to_sample_mapping"))
        by_length = np.argsort([len(tokens) for tokens in encoded["input_ids"]])
        windows = np.zeros((len(owners), len(LABELS)))
        for start in range(0, len(owners), BATCH_WINDOWS):
            rows = by_length[start : start + BATCH_WINDOWS]
            inputs = {key: [values[row] for row in rows] for key, values in encoded.items()}
            batch = self.tokenizer.pad(inputs, return_tensors="pt").to(self.model.device)
            windows[rows] = self._as_ours(self.model(**batch).logits.cpu().double())
        by_text = np.split(windows, np.flatnonzero(np.diff(owners)) + 1)
        return np.stack([text[text[:, 0].argmax()] for text in by_text])

    def _as_ours(self, logits: torch.Tensor) -> Floats:
        if not self.independent:
            return np.asarray(logits.softmax(1).numpy() @ self.classes)
        chances = (logits.clamp(0, 1) if self.is_regression else logits.sigmoid()).numpy()
        toxic, neutral, _ = (chances[:, :, None] * self.classes).max(1).T
        return np.stack([toxic, (1 - toxic) * neutral, (1 - toxic) * (1 - neutral)], 1)


def _download(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(name, allow_patterns=FILES, ignore_patterns="*/*"))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The model {name} could not be downloaded. Check its id, the connection and the free "
            "disk space."
        ) from error


def _load(kind: Any, name: str, folder: Path, **options: Any) -> Any:
    try:
        return pretrained(kind, str(folder), trust_remote_code=False, **options)
    except ModelError as error:
        raise ModelError(
            f"The model {name} could not be loaded as a text classifier. One that needs code of "
            f"its own is never run. ({error.__cause__ or 'It has no tokenizer.'!s:.200})"
        ) from error


def _load_weights(name: str, folder: Path) -> Any:
    if not any(folder.glob("*.safetensors")):
        raise ModelError(
            f"The model {name} has no safetensors weights, and pickled ones are never opened. If "
            "you trust it, load it with transformers, call save_pretrained, and name that folder."
        )
    options = {"use_safetensors": True, "output_loading_info": True, "dtype": torch.float32}
    return _load(AutoModelForSequenceClassification, name, folder, **options)


def _meanings(
    name: str, theirs: list[str], given: Mapping[str, str], independent: bool
) -> dict[str, str]:
    """Each of the model's labels as one of our classes. Independent ones may be left out."""
    typed = {label_key(key): value for key, value in given.items()}
    meanings = {}
    for label in theirs:
        ours = parse_label(typed.get(label_key(label), label))
        is_second_class = ours == NEUTRAL and len(theirs) == 2 and label_key(label) not in typed
        if is_second_class:  # a model of two classes means "not toxic" by that name
            meanings[label] = NON_TOXIC
        elif is_label(ours):
            meanings[label] = plain_class(ours)
    is_complete = independent or len(meanings) == len(theirs)
    if not is_complete or TOXIC not in meanings.values():
        raise ModelError(
            f"The model {name} has the labels {', '.join(theirs[:20])}. Say which of toxic, "
            "neutral and non-toxic each means, as you would for a table's labels: "
            "--label THEIRS=OURS, or `labels` in Python. One at least must mean toxic."
        )
    return meanings
