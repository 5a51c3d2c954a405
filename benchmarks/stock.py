"""The baseline: the same checkpoint and backbones, run the stock way.

transformers in float32 with default attention, one stage after another; decord for the frames;
RapidOCR with its defaults on one frame a second; Whisper's `generate` on the whole track. LoRA is
merged and the captioner does not split images, as in the product. The character n-gram model, which
transformers does not have, is ours on both sides.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import decord
import numpy as np
import torch
from PIL import Image
from rapidocr import RapidOCR
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from benchmarks.inputs import Inputs
from wvl import Post
from wvl.inference.engine import Engine
from wvl.labels import LABELS
from wvl.media.image import shrink
from wvl.media.reading import FRAME_SIDE, PICTURE_SIDE, SAMPLE_RATE, Reading, Script
from wvl.media.sampling import FRAMES
from wvl.media.video import read_audio
from wvl.model.hardware import Hardware
from wvl.model.ngrams import NgramModel
from wvl.model.pretrained import pretrained
from wvl.model.speech import token_limit
from wvl.result import Result

MAX_PIECES = 512


class StockPipeline:
    """For many texts: transformers' `pipeline` on the same backbone, and then the n-gram model."""

    def __init__(self, inputs: Inputs) -> None:
        config, device = inputs.weights().config, Hardware.best(inputs.device).device
        backbone = config.pinned(config.text_backbone)
        model = pretrained(
            AutoModelForSequenceClassification,
            backbone,
            num_labels=len(LABELS),
            num_hidden_layers=config.text_layers,
            dtype=torch.float32,
        )
        tokenizer = pretrained(AutoTokenizer, backbone)
        self.classify: Any = pipeline(
            "text-classification", model, tokenizer=tokenizer, device=device
        )
        self.ngrams = NgramModel(config).to(device) if config.ngram_buckets else None

    def predict(self, texts: list[str], batch_size: int) -> None:
        self.classify(texts, batch_size=batch_size, truncation=True, max_length=MAX_PIECES)
        if self.ngrams:
            self.ngrams([text.lower() for text in texts]).cpu()


class Stock:
    def __init__(self, inputs: Inputs) -> None:
        self.engine = Engine(inputs.weights(), Hardware(Hardware.best(inputs.device).device))
        self.engine.encoders.text.backbone.set_attn_implementation("sdpa")
        self.ocr: Any = RapidOCR(params={"Global.log_level": "error"})

    def analyze(self, post: Post) -> Result:
        reading = Reading({"text": Script.typed(post.text)} if post.text else {})
        if post.image:
            image = Image.open(post.image).convert("RGB")
            reading.scripts["image_text"] = Script.typed(" ".join(self._lines(np.asarray(image))))
            reading = replace(reading, picture=shrink(image, PICTURE_SIDE))
        if post.video:
            reading = self._with_clip(reading, Path(post.video))
        return self.engine.analyze(reading)

    def caption(self, image: Path) -> dict[str, str]:
        picture = shrink(Image.open(image).convert("RGB"), PICTURE_SIDE)
        return self.engine.caption(Reading({"image_text": Script.typed("")}, picture))

    def _lines(self, pixels: Any) -> tuple[str, ...]:
        return tuple(self.ocr(np.ascontiguousarray(pixels[..., ::-1])).txts or ())

    def _with_clip(self, reading: Reading, path: Path) -> Reading:
        clip = decord.VideoReader(str(path))
        count, rate = len(clip), clip.get_avg_fps()
        chosen = [int((place + 0.5) * count / FRAMES) for place in range(FRAMES)]
        looks = range(0, count, round(rate))
        frames = {at: clip[at].asnumpy() for at in sorted({*chosen, *looks})}
        shown = dict.fromkeys(line for at in looks for line in self._lines(frames[at]))
        reading.scripts["video_text"] = Script.typed(" ".join(shown))
        reading.scripts["speech"] = Script.typed(self.speech(path))
        return replace(
            reading,
            frames=tuple(shrink(Image.fromarray(frames[at]), FRAME_SIDE) for at in chosen),
            times=tuple(at / rate for at in chosen),
            seconds=count / rate,
        )

    @torch.inference_mode()
    def speech(self, path: Path) -> str:
        """Told the language, which spares it a second pass of the encoder."""
        whisper = self.engine.transcriber
        voice = read_audio(path)
        inputs = whisper.processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        features = inputs.input_features.to(whisper.device)
        ids = whisper.model.generate(
            features, language="id", task="transcribe", max_new_tokens=token_limit(voice)
        )
        return str(whisper.processor.decode(ids[0], skip_special_tokens=True))
