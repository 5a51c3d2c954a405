"""The Python API, and the one way from a post to its label."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import pandas as pd
import torch

from wvl.encoding import Encoders, label_tokens
from wvl.errors import InputError
from wvl.explain import explain
from wvl.labels import LABELS
from wvl.media.reader import Progress, Reader, silent
from wvl.media.reading import Reading
from wvl.media.speech import Transcriber
from wvl.model.captioner import Captioner
from wvl.model.checkpoint import Checkpoint
from wvl.model.features import Features
from wvl.model.hardware import pick_device
from wvl.post import MODALITIES, READ_CHANNELS, Post
from wvl.predictions import prediction_table
from wvl.result import AttentionMap, Explanation, Result

CHUNK_POSTS = 1024  # encoded together: many, so that batches of one length fill up
CHUNK_PICTURES = 64


class Analyzer:
    """Labels and explains posts. Call it from one thread at a time."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self.checkpoint, self.config, self.device = checkpoint, checkpoint.config, device
        self.fusion = checkpoint.fusion.to(device).eval()
        self.encoders = Encoders(self.config, checkpoint.adapter, device)
        self.reader = Reader(Transcriber(self.config.speech_model, device))

    @classmethod
    def load(cls, checkpoint: str | Path | None = None, device: str | None = None) -> "Analyzer":
        """From a checkpoint folder or Hub id; by default the shipped one, on the best device."""
        return cls(Checkpoint.load(checkpoint), pick_device(device))

    @torch.no_grad()
    def analyze(self, post: Post, progress: Progress = silent) -> Result:
        reading = self.reader.read(post, progress)
        progress("Labelling", 0)
        (features,) = self.encoders.encode([reading])
        output = self.fusion([features])
        probabilities = output.logits[0].softmax(-1)
        tokens = {m: label_tokens(m, stream, reading) for m, stream in features.items()}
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

    def explain(self, post: Post, label: str | None = None) -> Explanation:
        """Measured effects on `label`, by default the predicted one."""
        return explain(self.reader.read(post), self.encoders, self.fusion, label)

    def caption(self, post: Post, progress: Progress = silent) -> dict[str, str]:
        """An English caption for each of the image and the video; "" for sound alone."""
        pixels_only = Post(image=post.image, video=post.video, **dict.fromkeys(READ_CHANNELS, ""))
        if not (post.image or post.video):
            return {}
        reading, captions = self.reader.read(pixels_only), {}
        progress("Writing captions", 0)
        if reading.picture is not None:
            captions["image"] = self._captioner.describe(reading.picture)
        if post.video:
            captions["video"] = (
                self._captioner.describe_video(reading.frames) if reading.frames else ""
            )
        return captions

    def predict(self, posts: Iterable[Post]) -> pd.DataFrame:
        """One row for each post, in order. One that cannot be read has its reason in `error`."""
        tables = [prediction_table(torch.empty(0, 3).numpy(), torch.empty(0, 3).numpy())]
        for features, read in self.encode(posts):
            scores, gate = self.fusion.score(features)
            tables.append(prediction_table(scores.exp().numpy(), gate.numpy(), read))
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "id", [str(row + 1) for row in table.index])
        return table

    def encode(self, posts: Iterable[Post]) -> Iterator[tuple[list[Features], pd.DataFrame]]:
        """Chunk by chunk: the encoders' output, and the words read or the reason why none were."""
        readings: list[Reading] = []
        errors: list[str] = []
        pictures = 0

        def chunk() -> tuple[list[Features], pd.DataFrame]:
            read = {channel: [r.written(channel) for r in readings] for channel in READ_CHANNELS}
            facts = {"error": errors, "brief": [reading.brief for reading in readings]}
            return self.encoders.encode(readings), pd.DataFrame(read | facts)

        for post in posts:
            try:
                reading, error = self.reader.read(post), ""
            except InputError as refusal:
                reading, error = Reading({}), str(refusal)
            readings.append(reading)
            errors.append(error)
            pictures += len(reading.frames) + (reading.picture is not None)
            if len(readings) == CHUNK_POSTS or pictures >= CHUNK_PICTURES:
                yield chunk()
                readings, errors, pictures = [], [], 0
        if readings:
            yield chunk()

    @cached_property
    def _captioner(self) -> Captioner:
        return Captioner(self.config.captioner, self.device)
