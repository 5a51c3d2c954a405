"""The benchmarks run, on tiny random models and the CPU. No time is looked at."""

import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

from benchmarks import agreement, random_weights
from benchmarks.__main__ import main
from benchmarks.inputs import Inputs
from wvl.model.config import COMPACT
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture
def benchmarks(drawn, monkeypatch):
    """With no data, no Hub, and inputs that are few and short."""
    clip = Inputs.clip
    monkeypatch.setattr(Inputs, "clip", lambda self, number, seconds=2: clip(self, number, 2))
    monkeypatch.setattr(Inputs, "many", lambda self, count: max(1, count // 100))
    monkeypatch.setattr("wvl.model.pretrained._reachable", lambda name: pytest.fail(name))
    command = typer.Typer()
    command.command()(main)
    options = ["--tiny", "--device=cpu", f"--drawn={drawn}", f"--data={drawn / 'none'}"]
    return lambda *names: CliRunner().invoke(command, [*names, *options], catch_exceptions=False)


def test_the_rows_of_the_speed_page_are_measured(benchmarks):
    printed = benchmarks("overhead", "label", "caption", "speech", "bulk", "probe").stdout
    assert "tiny random weights; model-written posts" in printed
    for work in (
        "taken out",
        "1080p meme",
        "first label",
        "Export",
        "`pipeline`",
        "Replace a word",
    ):
        assert work in printed


def test_the_cpu_agrees_with_itself_in_all_work(benchmarks, wvl, monkeypatch):
    def in_this_process(*arguments):
        assert not wvl(*arguments).startswith("Error")
        return 1.0, []

    monkeypatch.setattr("benchmarks.measure.command", in_this_process)
    rows = benchmarks("check").stdout.splitlines()[1:]
    works = ["OCR", "Analyse", "Predict", "Explain", "Caption", "Speech", "`train`", "`ablate`"]
    assert [row.split()[1] for row in rows if "| agrees" in row] == works


def test_a_device_that_computes_wrongly_is_not_timed(benchmarks, monkeypatch):
    ready = Hardware.ready

    def faulty(self, model):
        if self.dtype == torch.bfloat16:
            for weight in model.parameters():
                weight.data = weight.data.flip(0)
        return ready(self, model)

    monkeypatch.setattr(
        Hardware, "best", lambda name: Hardware(torch.device("cpu"), torch.bfloat16)
    )
    monkeypatch.setattr(Hardware, "ready", faulty)
    monkeypatch.setattr(agreement, "_training", lambda inputs: [])
    result = benchmarks("check", "bulk")
    assert result.exit_code == 1
    assert "Caption, Speech" in result.output
    assert "faster" not in result.output


def test_decoders_are_compared_only_while_they_were_given_the_same_tokens():
    same, other = np.array([3.0, 4.0]), np.array([3.0, 5.0])
    cpu = [([1], same), ([2], same), ([3], same)]
    assert agreement.decoding_error([([1], same), ([2], other), ([9], -same)], cpu) == 0.2
    assert agreement.decoding_error([], cpu) == np.inf


@pytest.mark.parametrize("name", ["text_backbone", "vision_backbone", "speech_model", "captioner"])
def test_the_random_models_have_the_real_ones_shapes(name):
    with torch.device("meta"):
        model, _ = random_weights.builders(["halo"], tiny=False)[name]()
        config = pretrained(type(model.config), COMPACT.pinned(getattr(COMPACT, name)))
        real = type(model)(config)
    if name == "vision_backbone":
        model, real = model.vision_model, real.vision_model
    shapes = [{key: w.shape for key, w in one.state_dict().items()} for one in (model, real)]
    assert shapes[0] == shapes[1]
