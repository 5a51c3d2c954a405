"""Words spoken. Whisper hears only the stretches with a voice, as it invents words for the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from wvl.media.decoders import Report
from wvl.media.reading import SAMPLE_RATE, Line, letters_of
from wvl.media.sound import Samples, Track, energy

CHUNK_SECONDS = 30  # what Whisper takes at once
BATCH_SIZE = 4  # chunks: writing a word takes little longer for four than for one
Span = tuple[int, int]  # first sample, and the one after the last
Transcribe = Callable[[list[Samples]], list[str]]


@dataclass(frozen=True)
class _Chunk:
    """Stretches of one track's voice that fit one Whisper call together."""

    clip: int
    track: int
    sound: Samples  # the whole track
    spans: list[Span]

    def voice(self) -> Samples:
        return np.concatenate([self.sound[start:end] for start, end in self.spans])


def spoken_lines(
    clips: Sequence[Sequence[Track]], transcribe: Transcribe, report: Report
) -> list[list[Line]]:
    """For each clip, one line a word: each track in turn."""
    chunks = []
    for clip, tracks in enumerate(clips):
        for number, track in enumerate(tracks):
            sound, spans = _voice_of(track, lambda: report(0))
            chunks += [_Chunk(clip, number, sound, group) for group in _grouped(spans)]
    heard: list[list[list[Line]]] = [[[] for _ in tracks] for tracks in clips]
    for start in range(0, len(chunks), BATCH_SIZE):
        report(start / len(chunks))
        batch = chunks[start : start + BATCH_SIZE]
        texts = transcribe([chunk.voice() for chunk in batch])
        for chunk, text in zip(batch, texts, strict=True):
            heard[chunk.clip][chunk.track] += _timed(text.split(), chunk.spans)
    return [_without_copies(tracks) for tracks in heard]


def _voice_of(track: Track, step: Callable[[], None]) -> tuple[Samples, list[Span]]:
    """The track as mono, and where it has a voice.

    A voice whose two channels are out of phase cancels in the mix. Where the channels' difference
    has a voice, and the mix has none or is the fainter, the difference takes its place.
    """
    spans = _voiced_spans(track.mix, step)
    if track.difference is None:
        return track.mix, spans
    voiced = np.zeros(len(track.mix), bool)
    for start, end in spans:
        voiced[start:end] = True
    mended = track.mix.copy()
    for start, end in _voiced_spans(track.difference, step):
        mix, difference = track.mix[start:end], track.difference[start:end]
        if voiced[start:end].mean() < 0.5 or energy(mix) < energy(difference):
            mended[start:end] = difference
    if np.array_equal(mended, track.mix):
        return track.mix, spans
    return mended, _voiced_spans(mended, step)


def _voiced_spans(sound: Samples, step: Callable[[], None]) -> list[Span]:
    step()
    if not sound.any():
        return []
    find, model = _detector()
    found = find(
        sound,
        model,
        max_speech_duration_s=CHUNK_SECONDS - 1,
        min_silence_duration_ms=500,
        speech_pad_ms=250,
    )
    return [(span["start"], span["end"]) for span in found]


@cache
def _detector() -> tuple[Any, Any]:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # that import sets it to 1 for the whole process
    return silero_vad.get_speech_timestamps_sequence, silero_vad.load_silero_vad(sequence=True)


def _grouped(spans: list[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    room = 0  # samples that the last group can still take
    for start, end in spans:
        if end - start > room:
            groups.append([])
            room = CHUNK_SECONDS * SAMPLE_RATE
        groups[-1].append((start, end))
        room -= end - start
    return groups


def _timed(words: list[str], spans: list[Span]) -> Iterator[Line]:
    """Times are estimated, by spreading the words over the voiced spans."""
    ends = np.cumsum([end - start for start, end in spans])  # in the voice, its pauses cut out
    characters = sum(len(word) + 1 for word in words)
    written = 0
    for word in words:
        at = written / characters * ends[-1]
        span = int(np.searchsorted(ends, at, "right"))
        seconds = float(spans[span][1] - (ends[span] - at)) / SAMPLE_RATE
        yield Line(word, seconds=(seconds, seconds))
        written += len(word) + 1


def _without_copies(tracks: list[list[Line]]) -> list[Line]:
    """A file may hold one recording twice, as in stereo and in surround sound."""
    by_letters: dict[str, list[Line]] = {}
    for lines in tracks:
        by_letters.setdefault(letters_of("".join(line.text for line in lines)), lines)
    return [line for lines in by_letters.values() for line in lines]
