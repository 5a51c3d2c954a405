"""Words spoken. Whisper hears only the stretches with a voice, as it invents words for the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from wvl.media.reading import SAMPLE_RATE, Line

CHUNK_SECONDS = 30  # what Whisper takes at once
TOGETHER = 4  # chunks in a batch: writing a word takes little longer for four than for one
Span = tuple[int, int]  # first sample, and the one after the last
Transcribe = Callable[[list[NDArray[np.float32]]], list[str]]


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


def spoken_lines(
    sounds: Sequence[NDArray[np.float32]], transcribe: Transcribe, report: Callable[[float], None]
) -> list[list[Line]]:
    """For each sound, one line a word."""
    lines: list[list[Line]] = [[] for _ in sounds]
    chunks = [
        (n, spans)
        for n, sound in enumerate(sounds)
        if sound.any()
        for spans in voiced_chunks(sound)
    ]
    for start in range(0, len(chunks), TOGETHER):
        report(start / len(chunks))
        batch = chunks[start : start + TOGETHER]
        voices = [np.concatenate([sounds[n][a:b] for a, b in spans]) for n, spans in batch]
        for (n, spans), text in zip(batch, transcribe(voices), strict=True):
            lines[n] += _timed(text.split(), spans)
    return lines


def _timed(words: list[str], spans: list[Span]) -> Iterator[Line]:
    """Times are estimated, by spreading the words over the voiced spans."""
    ends = np.cumsum([b - a for a, b in spans])
    starts = np.cumsum([0, *(len(word) + 1 for word in words)])
    for word, at in zip(words, starts / max(starts[-1], 1) * ends[-1], strict=False):
        span = int(np.searchsorted(ends, at, "right"))
        seconds = float(spans[span][1] - (ends[span] - at)) / SAMPLE_RATE
        yield Line(word, seconds=(seconds, seconds))
