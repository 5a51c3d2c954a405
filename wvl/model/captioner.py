"""The pretrained captioner. Its captions are for the reader, and play no part in the label."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from PIL import Image
from transformers import (
    AutoImageProcessor,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    Qwen2VLProcessor,
)

from wvl.media.reading import pixels_key
from wvl.model.config import Config
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

MAX_TOKENS = 64  # nearly every first sentence is shorter
FULL_STOPS = (".", "!", "?")
SENTENCE_END = re.compile(r'[.!?]"?(?= [A-Z"])')
ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mr|Mrs|Ms|Dr|St|Mt|Jr|Jl|vs)\.$")
# For each language, the request, and the word between two frames' captions.
PROMPTS = {
    "English": ("Write a one-sentence caption for this image.", "Later:"),
    "Indonesian": ("Tulis keterangan gambar ini dalam satu kalimat bahasa Indonesia.", "Lalu:"),
}
SAME = 0.6  # similarity at which two frames' captions say one thing
Show = Callable[[str], None]  # is given the caption so far


class _QwenPictures(Qwen2VLProcessor):
    """Without the video processor, which needs torchvision. Frames go in as pictures."""

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        start: Any = super().__init__
        start(image_processor, tokenizer, chat_template=tokenizer.chat_template)


class Captioner:
    def __init__(self, config: Config, hardware: Hardware) -> None:
        backbone, self.device = config.pinned(config.captioner), hardware.device
        self.prompt, self.later = PROMPTS[config.caption_language]
        self.model = hardware.ready(
            pretrained(AutoModelForImageTextToText, backbone, **hardware.options)
        )
        self._recent: LRUCache[object, str] = LRUCache(256)
        self.processor: Any
        self.options = {}
        if self.model.config.model_type == "qwen2_vl":
            pictures = pretrained(AutoImageProcessor, backbone, backend="pil")
            self.processor = _QwenPictures(pictures, pretrained(AutoTokenizer, backbone))
        else:
            self.processor = pretrained(AutoProcessor, backbone)
            self.options["do_image_splitting"] = False  # ten times faster, and a sentence as good

    def describe_video(self, frames: Sequence[NDArray[np.uint8]], show: Show) -> str:
        """An early and a late frame, each by itself: given several, the model describes none."""
        early = self.describe(frames[len(frames) // 4], show)
        late = self.describe(
            frames[len(frames) * 3 // 4], lambda part: show(f"{early} {self.later} {part}")
        )
        same = SequenceMatcher(None, early, late).ratio() > SAME
        return early if same else f"{early} {self.later} {late}"

    def describe(self, picture: NDArray[np.uint8], show: Show) -> str:
        key = pixels_key(picture)
        if key not in self._recent:
            self._recent[key] = self.write(picture, show)
        return self._recent[key]

    @torch.inference_mode()
    def write(self, picture: NDArray[np.uint8], show: Show) -> str:
        content = [{"type": "image"}, {"type": "text", "text": self.prompt}]
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(
            text=prompt, images=[Image.fromarray(picture)], return_tensors="pt", **self.options
        ).to(self.device, self.model.dtype)

        def written(ids: torch.Tensor) -> str:
            answer = ids[0, inputs.input_ids.shape[1] :]
            return str(self.processor.decode(answer, skip_special_tokens=True)).lstrip()

        def sentence_ended(ids: torch.Tensor, scores: Any, **_: Any) -> bool:
            sentence, ended = first_sentence(written(ids))
            show(sentence)
            return ended

        ids = self.model.generate(
            **inputs, max_new_tokens=MAX_TOKENS, do_sample=False, stopping_criteria=[sentence_ended]
        )
        sentence, ended = first_sentence(written(ids))
        out_of_tokens = ids.shape[1] - inputs.input_ids.shape[1] == MAX_TOKENS
        return closed(sentence, cut_off=out_of_tokens and not ended)


def first_sentence(text: str) -> tuple[str, bool]:
    """The first sentence, as far as it is written, and whether something follows it."""
    line, line_break, _ = text.partition("\n")
    for end in SENTENCE_END.finditer(line):
        sentence = line[: end.end()]
        if not _in_quotation(sentence) and not ABBREVIATION.search(sentence):
            return sentence, True
    return line.strip(), bool(line_break)


def closed(sentence: str, cut_off: bool) -> str:
    """With its full stop. One that was cut off ends at its last whole clause, or else word."""
    if cut_off and not sentence.endswith(FULL_STOPS):
        clauses, _, _ = sentence.rpartition(", ")
        words, _, _ = sentence.rpartition(" ")
        sentence = clauses if len(clauses) > len(sentence) / 2 else f"{words or sentence}..."
    if sentence and not sentence.rstrip('"').endswith(FULL_STOPS):
        sentence = sentence.rstrip(",;:") + "."
    return f'{sentence}"' if _in_quotation(sentence) else sentence


def _in_quotation(text: str) -> bool:
    return text.count('"') % 2 == 1
