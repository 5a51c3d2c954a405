"""Transcripts and captions: the two things that are written token by token."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from made import card

from wvl.media.reading import SAMPLE_RATE
from wvl.media.video import read_audio
from wvl.model.captioner import closed, first_sentence
from wvl.model.half_weights import HalfLinear, with_half_weights
from wvl.model.hardware import Hardware


def test_our_whisper_loop_writes_what_generate_does(analyzer, media, monkeypatch):
    """In one batch, from which the shorter voice leaves first. The choice of language is ours."""
    whisper = analyzer.engine.transcriber
    languages = ["<|en|>", "<|id|>"]
    monkeypatch.setattr(whisper, "_language", Mock(side_effect=languages))
    whole = read_audio(media / "all-three.mp4")
    voices = [whole[: 2 * SAMPLE_RATE], whole]
    expected = []
    for voice, language in zip(voices, languages, strict=True):
        inputs = whisper.processor(voice, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.inference_mode():
            ids = whisper.model.generate(
                inputs.input_features.to(whisper.model.dtype), language=language, task="transcribe"
            )
        expected += whisper.processor.batch_decode(ids, skip_special_tokens=True)
    assert 0 < len(expected[0]) < len(expected[1])
    assert analyzer.engine.transcribe(voices) == expected


@pytest.mark.skipif(not Hardware.best("cpu").packed, reason="it needs an x86 CPU")
def test_weights_are_stored_in_half_only_where_that_changes_no_answer():
    """Also fails if torch moves its two float16 operators."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64, bias=n > 0) for n in range(3)))
    for layer in model[:2]:
        layer.half().float()
    x = torch.randn(2, 5, 64).transpose(0, 1)
    with torch.inference_mode():
        expected = model(x)
        with_half_weights(model, Hardware(torch.device("cpu"), packed=True))
        torch.testing.assert_close(model(x), expected, atol=1e-6, rtol=0)
    assert [type(layer) is HalfLinear for layer in model] == [True, True, False]


@pytest.mark.parametrize(
    ("written", "sentence"),
    [
        ("A dog runs. It is", "A dog runs."),
        ("A dog runs\nIt is", "A dog runs"),
        (
            "Dr. Ani holds a U.S. Army flag of 1.5 m. She",
            "Dr. Ani holds a U.S. Army flag of 1.5 m.",
        ),
        ('A sign says "Stop. Go home." It is', 'A sign says "Stop. Go home."'),
    ],
)
def test_a_caption_stops_after_its_first_sentence(written, sentence):
    assert first_sentence(written) == (sentence, True)
    assert first_sentence(sentence) == (sentence, False)


@pytest.mark.parametrize(
    ("written", "cut_off", "caption"),
    [
        ("A dog runs", False, "A dog runs."),
        ("A dog runs.", True, "A dog runs."),
        ("A dog runs on a beach, and beh", True, "A dog runs on a beach."),
        ("Here, a dog runs on a bea", True, "Here, a dog runs on a..."),
        ('A sign says "go ho', True, 'A sign says "go..."'),
        ("", False, ""),
    ],
)
def test_a_caption_is_closed_after_a_whole_word(written, cut_off, caption):
    assert closed(written, cut_off) == caption


def test_a_caption_that_runs_out_of_tokens_does_not_end_in_mid_word(analyzer, monkeypatch):
    monkeypatch.setattr("wvl.model.captioner.MAX_TOKENS", 6)
    shown = []
    picture = np.asarray(card("terlalu panjang", paper="pink"))
    caption = analyzer.engine.captioner.describe(picture, shown.append)
    assert caption.endswith(".")
    assert shown[-1].startswith(caption.rstrip(".") + " ")
