"""The pretrained captioner. Its captions are for the reader, and play no part in the label."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from wvl.model.hardware import pick_dtype
from wvl.model.pretrained import pretrained

MAX_TOKENS = 40
VIDEO_FRAMES = 2  # each costs as much as a picture


class Captioner:
    def __init__(self, name: str, device: torch.device) -> None:
        self.processor = pretrained(AutoProcessor, name)
        self.model = pretrained(AutoModelForImageTextToText, name, dtype=pick_dtype(device))
        self.model.to(device)

    def describe_image(self, picture: NDArray[np.uint8]) -> str:
        return self._ask([picture], "Describe this image in one short sentence.")

    def describe_video(self, frames: Sequence[NDArray[np.uint8]]) -> str:
        places = {int((n + 0.5) * len(frames) / VIDEO_FRAMES) for n in range(VIDEO_FRAMES)}
        return self._ask(
            [frames[place] for place in sorted(places)],
            "These are frames of one video. Describe the video in one short sentence.",
        )

    def _ask(self, pictures: list[NDArray[np.uint8]], question: str) -> str:
        content = [*({"type": "image"} for _ in pictures), {"type": "text", "text": question}]
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(
            text=prompt,
            images=[Image.fromarray(picture) for picture in pictures],
            do_image_splitting=False,  # ten times faster, for a one-sentence caption as good
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        with torch.inference_mode():
            ids = self.model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        answer = self.processor.decode(
            ids[0, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
        return str(answer).strip().partition("\n")[0]
