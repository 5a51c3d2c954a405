"""All that runs on the device. Arguments and results are plain data, so a call can be pickled."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from wvl.inference.encoding import Encoders, label_tokens
from wvl.inference.explain import explain
from wvl.labels import LABELS
from wvl.media.reading import Reading
from wvl.model.captioner import Captioner
from wvl.model.checkpoint import Checkpoint
from wvl.model.features import Features, only
from wvl.model.hardware import Hardware
from wvl.model.speech import Transcriber
from wvl.post import MODALITIES
from wvl.predictions import prediction_table
from wvl.progress import silent
from wvl.result import AttentionMap, Explanation, Result


class Engine:
    """Each backbone loads when it is first needed."""

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        self.checkpoint, self.config, self.hardware = checkpoint, checkpoint.config, hardware
        self.fusion = checkpoint.fusion.to(hardware.device).eval()
        self.encoders = Encoders(self.config, checkpoint.adapter, hardware)
        # Called after each word of a transcript or a caption. It may use the encoders.
        self.between_words: Callable[[], None] = silent

    @cached_property
    def transcriber(self) -> Transcriber:
        return Transcriber(self.config.speech_model, self.hardware)

    @cached_property
    def captioner(self) -> Captioner:
        return Captioner(self.config, self.hardware)

    def load_all(self) -> None:
        encoders = self.encoders
        _ = encoders.text, encoders.vision, encoders.video, self.transcriber, self.captioner

    @torch.no_grad()
    def analyze(self, reading: Reading) -> Result:
        (features,) = self.encoders.encode([reading])
        output = self.fusion([features])
        probabilities = output.logits[0].softmax(-1)
        attended = features if output.attention else {}
        tokens = {m: label_tokens(m, stream, reading) for m, stream in attended.items()}
        return Result(
            label=LABELS[int(probabilities.argmax())],
            probabilities=dict(zip(LABELS, probabilities.tolist(), strict=True)),
            gate=dict(zip(MODALITIES, output.log_gate[0].exp().tolist(), strict=True)),
            attention={
                (asks, answers): AttentionMap(
                    weights[0].cpu().numpy(), tokens[asks], tokens[answers]
                )
                for (asks, answers), weights in output.attention.items()
            },
            read=reading,
        )

    def explain(self, reading: Reading, label: str | None = None) -> Explanation:
        return explain(reading, self.encoders, self.fusion, label)

    def score(self, readings: Sequence[Reading], read: pd.DataFrame) -> pd.DataFrame:
        """The predictions, with each modality's label alone. `read` has the words and errors."""
        features = self.encoders.encode(readings)
        scores, gate = self.fusion.score(features)
        table = prediction_table(scores.exp().numpy(), gate.numpy(), read)
        alone = {f"alone_{m}": self._labels_alone(features, m) for m in MODALITIES}
        facts = {name: [getattr(r, name) for r in readings] for name in ("brief", "cut_short")}
        return table.assign(**alone, **facts)

    def transcribe(self, voices: Sequence[NDArray[np.float32]]) -> list[str]:
        return self.transcriber.transcribe(voices, self._pause)

    def caption(
        self, reading: Reading, show: Callable[[dict[str, str]], None] = silent
    ) -> dict[str, str]:
        """`show` is given the captions so far, word by word. A clip of sound alone gets ""."""
        captions = dict.fromkeys((m for m in reading.modalities if m != "text"), "")

        def written(modality: str, part: str) -> None:
            show(captions | {modality: part})
            self._pause()

        if reading.picture is not None:
            captions["image"] = self.captioner.describe(reading.picture, partial(written, "image"))
        if reading.frames:
            captions["video"] = self.captioner.describe_video(
                reading.frames, partial(written, "video")
            )
        return captions

    def _pause(self) -> None:
        with torch.inference_mode(False):  # as it is for any other call
            self.between_words()

    def _labels_alone(self, features: Sequence[Features], modality: str) -> list[str]:
        """Empty for a post that lacks the modality, or has no other."""
        alone = [only(post, [modality]) if len(post) > 1 else {} for post in features]
        labels = self.fusion.score(alone)[0].argmax(1).tolist()
        return [LABELS[index] if post else "" for index, post in zip(labels, alone, strict=True)]
