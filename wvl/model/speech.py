"""Whisper, on a few voices at a time, each of up to 30 seconds."""

from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from wvl.media.reading import SAMPLE_RATE
from wvl.model.config import Backbone
from wvl.model.half_weights import with_half_weights
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

MIN_TOKENS = 10  # that even the shortest voice may take
TOKENS_PER_SECOND = 9  # faster than anyone speaks; it ends a repetition loop
# On unclear Indonesian, Whisper's guess strays as far as Georgian, and in a wrong language it
# invents or translates. So its guess must lead Indonesian by these log-odds and, English aside, be
# sure.
INDONESIAN, ENGLISH = "<|id|>", "<|en|>"
ENGLISH_LEAD, OTHER_LEAD, SURE = 2.0, 5.0, 0.8


def token_limit(voice: NDArray[np.float32]) -> int:
    return MIN_TOKENS + int(TOKENS_PER_SECOND * len(voice) / SAMPLE_RATE)


class _Batch:
    """Voices that the decoder writes out together, with what it has computed so far."""

    def __init__(self, model: Any, sound: Tensor) -> None:
        self.model, self.sound = model, sound
        self.cache: Any = None

    def step(self, tokens: list[list[int]]) -> Tensor:
        """The logits of what follows each voice's new tokens, as [voice, vocabulary]."""
        output = self.model(
            encoder_outputs=(self.sound,),
            decoder_input_ids=torch.tensor(tokens, device=self.sound.device),
            cache=self.cache,
            use_cache=True,
        )
        self.cache = output.cache
        logits: Tensor = output.logits[:, -1].float()
        return logits

    def keep(self, rows: list[int]) -> None:
        self.cache.batch_select_indices(torch.tensor(rows, device=self.sound.device))
        self.sound = self.sound[rows]


class Transcriber:
    def __init__(self, backbone: Backbone, hardware: Hardware) -> None:
        self.device = hardware.device
        model = pretrained(WhisperForConditionalGeneration, backbone, **hardware.options)
        self.model = hardware.ready(with_half_weights(model, hardware))
        self.processor = pretrained(WhisperProcessor, backbone, clean_up_tokenization_spaces=False)

    @torch.inference_mode()
    def transcribe(self, voices: Sequence[NDArray[np.float32]]) -> list[str]:
        """In the language spoken, never translated.

        The search is `generate`'s greedy one. Written out, it encodes the sound once for both the
        language and the words, and a voice that has ended leaves the batch.
        """
        settings = self.model.generation_config
        sound = torch.cat([self._encode(voice) for voice in voices])
        batch = _Batch(self.model, sound)
        languages = map(
            self._language, batch.step([[settings.decoder_start_token_id]] * len(voices))
        )
        task = [settings.task_to_id["transcribe"], settings.no_timestamps_token_id]
        logits = batch.step([[settings.lang_to_id[language], *task] for language in languages])
        logits[:, settings.begin_suppress_tokens] = -torch.inf

        limits = list(map(token_limit, voices))
        written: list[list[int]] = [[] for _ in voices]
        unfinished = list(range(len(voices)))  # the voice in each row of the batch
        while True:
            logits[:, settings.suppress_tokens] = -torch.inf
            rows = []
            for row, token in enumerate(logits.argmax(1).tolist()):
                voice = unfinished[row]
                written[voice].append(token)
                if token != settings.eos_token_id and len(written[voice]) < limits[voice]:
                    rows.append(row)
            if not rows:
                return list(self.processor.batch_decode(written, skip_special_tokens=True))
            if len(rows) < len(unfinished):
                batch.keep(rows)
                unfinished = [unfinished[row] for row in rows]
            logits = batch.step([written[voice][-1:] for voice in unfinished])

    def _encode(self, voice: NDArray[np.float32]) -> Any:
        inputs = self.processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        features = inputs.input_features.to(self.device, self.model.dtype)
        return self.model.get_encoder()(features).last_hidden_state

    def _language(self, logits: Tensor) -> str:
        ids: dict[str, int] = self.model.generation_config.lang_to_id
        by_language = logits[list(ids.values())].log_softmax(0).tolist()
        log_probabilities = dict(zip(ids, by_language, strict=True))
        guess = max(log_probabilities, key=log_probabilities.__getitem__)
        lead = log_probabilities[guess] - log_probabilities[INDONESIAN]
        if guess == ENGLISH:
            return guess if lead > ENGLISH_LEAD else INDONESIAN
        sure = log_probabilities[guess] > log(SURE)
        return guess if sure and lead > OTHER_LEAD else INDONESIAN
