"""Checkpoints that a release wrote open with today's code, and give the same answers."""

import json

import pytest

from wvl import Analyzer, Post


def test_a_checkpoint_that_the_release_trained_gives_the_same_answers(released, monkeypatch):
    monkeypatch.chdir(released / "trained")  # where its backbones are
    analyzer = Analyzer.load("checkpoint", device="cpu")
    answers = json.loads((released / "trained" / "answers.json").read_text())
    assert len(answers) == 8
    for expected in answers:
        result = analyzer.analyze(Post(**expected["post"]))
        assert result.label == expected["label"]
        assert result.probabilities == pytest.approx(expected["probabilities"], abs=0.03)
        assert result.gate == pytest.approx(expected["gate"], abs=0.03)
