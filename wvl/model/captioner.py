"""The pretrained captioner. Its captions are for the reader, and play no part in the label."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from wvl.model.hardware import pick_dtype
from wvl.model.pretrained import pretrained

MAX_TOKENS = 40
PROMPT = "Write a one-sentence caption for this image."
SAME = 0.6  # similarity at which two frames' captions say one thing


class Captioner:
    def __init__(self, name: str, device: torch.device) -> None:
        self.processor = pretrained(AutoProcessor, name)
        self.model = pretrained(AutoModelForImageTextToText, name, dtype=pick_dtype(device))
        self.model.to(device)

    def describe_video(self, frames: Sequence[NDArray[np.uint8]]) -> str:
        """An early and a late frame, each by itself: given several, the model describes none."""
        early, late = (self.describe(frames[len(frames) * at // 4]) for at in (1, 3))
        return (
            early if SequenceMatcher(None, early, late).ratio() > SAME else f"{early} Later: {late}"
        )

    def describe(self, picture: NDArray[np.uint8]) -> str:
        content = [{"type": "image"}, {"type": "text", "text": PROMPT}]
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(
            text=prompt,
            images=[Image.fromarray(picture)],
            do_image_splitting=False,  # ten times faster, for a one-sentence caption as good
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        with torch.inference_mode():
            ids = self.model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        answer = self.processor.decode(
            ids[0, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
        return str(answer).strip().partition("\n")[0]
