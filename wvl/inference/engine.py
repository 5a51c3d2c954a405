"""All that runs on the device. Arguments and results are plain data, so a call can be pickled."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from wvl.inference.encoding import Encoders, label_tokens
from wvl.inference.explain import explain
from wvl.inference.shared import shared
from wvl.labels import LABELS
from wvl.media.reading import Reading
from wvl.model.bmhca import Direction
from wvl.model.captioner import Captioner
from wvl.model.checkpoint import Checkpoint
from wvl.model.features import Features, only, parts_of
from wvl.model.hardware import Hardware
from wvl.model.lessons import lessons_at_work
from wvl.model.speech import Transcriber
from wvl.post import MODALITIES
from wvl.predictions import prediction_table
from wvl.progress import silent
from wvl.result import PARTS, AttentionMap, Explanation, Result, Token


class Engine:
    """Each backbone loads when it is first needed."""

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        self.checkpoint, self.config, self.hardware = checkpoint, checkpoint.config, hardware
        self.fusion = checkpoint.fusion.to(hardware.device).eval()
        self.encoders = Encoders(self.config, checkpoint.adapter, hardware)

    @cached_property
    def transcriber(self) -> Transcriber:
        backbone = self.config.pinned(self.config.speech_model)
        return shared(
            Transcriber, backbone, self.hardware, lambda: Transcriber(backbone, self.hardware)
        )

    @cached_property
    def captioner(self) -> Captioner:
        backbone = self.config.pinned(self.config.captioner)
        kind = Captioner, self.config.caption_language
        return shared(kind, backbone, self.hardware, lambda: Captioner(self.config, self.hardware))

    def load_all(self) -> None:
        encoders = self.encoders
        _ = encoders.text, encoders.vision, encoders.video, self.transcriber, self.captioner

    @torch.no_grad()
    def analyze(self, reading: Reading) -> Result:
        (features,) = self.encoders.encode([reading])
        output = self.fusion([features])
        probabilities = output.logits[0].softmax(-1)
        return Result(
            label=LABELS[int(probabilities.argmax())],
            probabilities=dict(zip(LABELS, probabilities.tolist(), strict=True)),
            gate=dict(zip(MODALITIES, output.log_gate[0].exp().tolist(), strict=True)),
            attention={
                direction: self._attention_map(direction, weights[0], features, reading)
                for direction, weights in output.attention.items()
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
        facts = {
            "brief": [r.brief for r in readings],
            "cut_short": [r.incomplete for r in readings],
        }
        embeddings = pd.Series(list(self._embeddings(features)), dtype=object)
        return table.assign(**alone, **facts, embedding=embeddings)

    def transcribe(self, voices: Sequence[NDArray[np.float32]]) -> list[str]:
        return self.transcriber.transcribe(voices)

    def caption(
        self, reading: Reading, show: Callable[[dict[str, str]], None] = silent
    ) -> dict[str, str]:
        """`show` is given the captions so far, word by word. A clip of sound alone gets ""."""
        captions = dict.fromkeys((m for m in reading.modalities if m != "text"), "")

        def written(modality: str, part: str) -> None:
            show(captions | {modality: part})

        if reading.picture is not None:
            captions["image"] = self.captioner.describe(reading.picture, partial(written, "image"))
        if reading.frames:
            captions["video"] = self.captioner.describe_video(
                reading.frames, partial(written, "video")
            )
        return captions

    def _attention_map(
        self, direction: Direction, weights: torch.Tensor, features: Features, reading: Reading
    ) -> AttentionMap:
        within_modality = PARTS[direction[0]] == PARTS[direction[1]]

        def side(name: str) -> tuple[list[str], tuple[Token, ...]]:
            """Its parts and their tokens."""
            stream = features[PARTS[name]]
            if within_modality:
                return [name], tuple(label_tokens(name, stream, reading))
            own = {part: label_tokens(part, stream, reading) for part in parts_of({name: stream})}
            tokens = [token for found in own.values() for token in found]
            return [part for part in own if own[part]], (Token("special", f"[{name}]"), *tokens)

        (asking, queries), (asked, keys) = map(side, direction)
        lessons = lessons_at_work(self.config, asking, asked)
        return AttentionMap(weights.cpu().numpy(), queries, keys, tuple(lessons))

    def _embeddings(self, posts: Sequence[Features]) -> NDArray[np.float32]:
        """For each post, the mean direction of its summaries, then that of its pictures."""
        summaries, wholes = [], []
        for row, post in enumerate(posts):
            for modality, stream in post.items():
                summaries += [(row, passage.summary) for passage in stream.passages.values()]
                own_tower = modality == "video" and self.config.video_backbone
                if stream.pictures is not None and not own_tower:
                    wholes.append((row, stream.pictures[:, 0].float().mean(0)))

        def directions(found: list[tuple[int, torch.Tensor]], width: int) -> torch.Tensor:
            sums = torch.zeros(len(posts), width)
            if found:
                rows, vectors = zip(*found, strict=True)
                sums.index_add_(0, torch.tensor(rows), torch.stack(vectors).cpu())
            return F.normalize(sums)

        words = directions(summaries, self.config.text_width)
        return torch.cat([words, directions(wholes, self.config.vision_width)], 1).numpy()

    def _labels_alone(self, features: Sequence[Features], modality: str) -> list[str]:
        """Empty for a post that lacks the modality, or has no other."""
        alone = [only(post, [modality]) if len(post) > 1 else {} for post in features]
        labels = self.fusion.score(alone)[0].argmax(1).tolist()
        return [LABELS[index] if post else "" for index, post in zip(labels, alone, strict=True)]
