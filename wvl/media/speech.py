"""Words spoken. Whisper hears only the stretches with a voice, as it invents words for the rest."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from wvl.media.reading import Line
from wvl.media.video import SAMPLE_RATE
from wvl.model.hardware import pick_dtype
from wvl.model.pretrained import pretrained

CHUNK_SECONDS = 30  # what Whisper takes at once
TOKENS_PER_SECOND = 9  # faster than anyone speaks; it ends a repetition loop
# Added to the log-odds of these languages. On unclear Indonesian, Whisper's own guess strays as far
# as Georgian; clear speech in any language still wins.
LANGUAGE_PRIOR = {"<|id|>": 5.0, "<|en|>": 3.0}
Span = tuple[int, int]  # first sample, and the one after the last


@cache
def _detector() -> Callable[..., list[dict[str, int]]]:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # that import sets it to 1 for the whole process
    model = silero_vad.load_silero_vad(sequence=True)
    return lambda audio, **options: list(
        silero_vad.get_speech_timestamps_sequence(audio, model, **options)
    )


def voiced_chunks(audio: NDArray[np.float32]) -> list[list[Span]]:
    """The stretches with a voice, in groups that each fit one Whisper call."""
    chunks: list[list[Span]] = []
    found = _detector()(
        audio,
        max_speech_duration_s=CHUNK_SECONDS - 1,
        min_silence_duration_ms=500,
        speech_pad_ms=250,
    )
    for span in ((part["start"], part["end"]) for part in found):
        if not chunks or sum(b - a for a, b in [*chunks[-1], span]) > CHUNK_SECONDS * SAMPLE_RATE:
            chunks.append([])
        chunks[-1].append(span)
    return chunks


class Transcriber:
    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.device = name, device

    @cached_property
    def _whisper(self) -> tuple[Any, Any]:
        model = pretrained(
            WhisperForConditionalGeneration, self.name, dtype=pick_dtype(self.device)
        )
        return pretrained(WhisperProcessor, self.name), model.to(self.device)

    def lines(self, audio: NDArray[np.float32], progress: Callable[[float], None]) -> list[Line]:
        """One line a word. Times are estimated, by spreading the words over the voiced spans."""
        lines = []
        chunks = voiced_chunks(audio) if audio.any() else []
        for number, spans in enumerate(chunks):
            progress(number / len(chunks))
            words = self._transcribe(np.concatenate([audio[a:b] for a, b in spans])).split()
            ends = np.cumsum([b - a for a, b in spans])
            starts = np.cumsum([0, *(len(word) + 1 for word in words)])
            for word, at in zip(words, starts / max(starts[-1], 1) * ends[-1], strict=False):
                span = int(np.searchsorted(ends, at, "right"))
                seconds = float(spans[span][1] - (ends[span] - at)) / SAMPLE_RATE
                lines.append(Line(word, seconds=(seconds, seconds)))
        return lines

    def _transcribe(self, voice: NDArray[np.float32]) -> str:
        processor, model = self._whisper
        features = processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            # Encoded here, since `generate` would do it twice: for the language, then the words.
            heard = model.get_encoder()(features.to(self.device, model.dtype))
            ids = model.generate(
                encoder_outputs=heard,
                language=self._language(heard),
                task="transcribe",
                max_new_tokens=10 + int(TOKENS_PER_SECOND * len(voice) / SAMPLE_RATE),
            )
        return str(processor.decode(ids[0], skip_special_tokens=True))

    def _language(self, heard: Any) -> str:
        _, model = self._whisper
        settings = model.generation_config
        start = torch.tensor([[settings.decoder_start_token_id]], device=self.device)
        logits = model(encoder_outputs=heard, decoder_input_ids=start).logits[0, 0].tolist()
        ids: dict[str, int] = settings.lang_to_id
        return max(ids, key=lambda name: logits[ids[name]] + LANGUAGE_PRIOR.get(name, 0))
