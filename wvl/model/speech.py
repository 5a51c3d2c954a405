"""Whisper, on up to 30 seconds of voice at a time."""

from collections.abc import Callable
from math import log
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from wvl.media.reading import SAMPLE_RATE
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

TOKENS_PER_SECOND = 9  # faster than anyone speaks; it ends a repetition loop
# On unclear Indonesian, Whisper's guess strays as far as Georgian, and in a wrong language it
# invents or translates. So its guess must lead Indonesian by these log-odds and, English aside, be
# sure.
INDONESIAN, ENGLISH = "<|id|>", "<|en|>"
ENGLISH_LEAD, OTHER_LEAD, SURE = 2.0, 5.0, 0.8


class Transcriber:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.device = hardware.device
        self.model = hardware.ready(
            pretrained(WhisperForConditionalGeneration, name, **hardware.options)
        )
        self.processor = pretrained(WhisperProcessor, name)

    @torch.inference_mode()
    def transcribe(self, voice: NDArray[np.float32], pause: Callable[[], None]) -> str:
        """In the language spoken, never translated. `pause` is called after each token."""

        def never(*_: Any, **__: Any) -> bool:
            pause()
            return False

        inputs = self.processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        # Encoded here, since `generate` would do it twice: for the language, then the words.
        heard = self.model.get_encoder()(inputs.input_features.to(self.device, self.model.dtype))
        ids = self.model.generate(
            encoder_outputs=heard,
            language=self._language(heard),
            task="transcribe",
            stopping_criteria=[never],
            max_new_tokens=10 + int(TOKENS_PER_SECOND * len(voice) / SAMPLE_RATE),
        )
        return str(self.processor.decode(ids[0], skip_special_tokens=True))

    def _language(self, heard: Any) -> str:
        settings = self.model.generation_config
        start = torch.tensor([[settings.decoder_start_token_id]], device=self.device)
        logits = self.model(encoder_outputs=heard, decoder_input_ids=start).logits[0, 0].float()
        ids: dict[str, int] = settings.lang_to_id
        chances = dict(zip(ids, logits[list(ids.values())].log_softmax(0).tolist(), strict=True))
        guess = max(chances, key=chances.__getitem__)
        lead = chances[guess] - chances[INDONESIAN]
        if guess == ENGLISH:
            return guess if lead > ENGLISH_LEAD else INDONESIAN
        return guess if lead > OTHER_LEAD and chances[guess] > log(SURE) else INDONESIAN
