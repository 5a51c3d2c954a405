"""Whisper, on a few voices at a time, each of up to 30 seconds."""

from collections.abc import Callable, Sequence
from math import log
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from wvl.media.reading import SAMPLE_RATE
from wvl.model.config import Backbone
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

TOKENS_PER_SECOND = 9  # faster than anyone speaks; it ends a repetition loop
# On unclear Indonesian, Whisper's guess strays as far as Georgian, and in a wrong language it
# invents or translates. So its guess must lead Indonesian by these log-odds and, English aside, be
# sure.
INDONESIAN, ENGLISH = "<|id|>", "<|en|>"
ENGLISH_LEAD, OTHER_LEAD, SURE = 2.0, 5.0, 0.8


class Transcriber:
    def __init__(self, backbone: Backbone, hardware: Hardware) -> None:
        self.device = hardware.device
        self.model = hardware.ready(
            pretrained(WhisperForConditionalGeneration, backbone, **hardware.options)
        )
        self.processor = pretrained(WhisperProcessor, backbone)

    @torch.inference_mode()
    def transcribe(
        self, voices: Sequence[NDArray[np.float32]], pause: Callable[[], None]
    ) -> list[str]:
        """In the language spoken, never translated. `pause` is called between the steps.

        The search is `generate`'s greedy one. Written out, it encodes the sound once for both the
        language and the words, and a voice that has ended leaves the batch.
        """
        settings = self.model.generation_config
        cache: Any = None
        heard = torch.cat([self._encode(voice, pause) for voice in voices])
        never = torch.tensor(settings.suppress_tokens, device=self.device)

        def step(ids: list[list[int]]) -> Tensor:
            nonlocal cache
            pause()
            output = self.model(
                encoder_outputs=(heard,),
                decoder_input_ids=torch.tensor(ids, device=self.device),
                cache=cache,
                use_cache=True,
            )
            cache = output.past_key_values
            logits: Tensor = output.logits[:, -1].float()
            return logits

        languages = map(self._language, step([[settings.decoder_start_token_id]] * len(voices)))
        task = [settings.task_to_id["transcribe"], settings.no_timestamps_token_id]
        logits = step([[settings.lang_to_id[language], *task] for language in languages])
        logits[:, settings.begin_suppress_tokens] = -torch.inf
        longest = [10 + int(TOKENS_PER_SECOND * len(voice) / SAMPLE_RATE) for voice in voices]
        written: list[list[int]] = [[] for _ in voices]
        going = list(range(len(voices)))
        while going:
            for at, token in zip(
                going, logits.index_fill(1, never, -torch.inf).argmax(1).tolist(), strict=True
            ):
                written[at].append(token)
            rows = [
                row
                for row, at in enumerate(going)
                if written[at][-1] != settings.eos_token_id and len(written[at]) < longest[at]
            ]
            if cache and 0 < len(rows) < len(going):
                cache.batch_select_indices(torch.tensor(rows, device=self.device))
                heard = heard[rows]
            if going := [going[row] for row in rows]:
                logits = step([written[at][-1:] for at in going])
        return list(self.processor.batch_decode(written, skip_special_tokens=True))

    def _encode(self, voice: NDArray[np.float32], pause: Callable[[], None]) -> Any:
        pause()
        inputs = self.processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        features = inputs.input_features.to(self.device, self.model.dtype)
        return self.model.get_encoder()(features).last_hidden_state

    def _language(self, logits: Tensor) -> str:
        ids: dict[str, int] = self.model.generation_config.lang_to_id
        chances = dict(zip(ids, logits[list(ids.values())].log_softmax(0).tolist(), strict=True))
        guess = max(chances, key=chances.__getitem__)
        lead = chances[guess] - chances[INDONESIAN]
        if guess == ENGLISH:
            return guess if lead > ENGLISH_LEAD else INDONESIAN
        return guess if lead > OTHER_LEAD and chances[guess] > log(SURE) else INDONESIAN
