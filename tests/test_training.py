"""Training on a user's table."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import torch
from made import WIDTH, card, random_fusion, write_clip
from PIL import Image
from tiny import save_paper_backbones

from benchmarks.server import free_port
from wvl import Analyzer, Post
from wvl.model.checkpoint import Checkpoint
from wvl.model.features import PATCH, Stream
from wvl.training import transfer
from wvl.training.adapter import AdapterTask, Example
from wvl.training.presets import PLANS
from wvl.views.analysis import About, Analysis
from wvl.views.export import export


def test_adapting_learns_the_users_own_line(wvl, tmp_path):
    fruit = {"durian": "toxic", "mangga": "non-toxic"}
    rows = [(f"saya beli {n} {name}", label) for n in range(30) for name, label in fruit.items()]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "a.csv", index=False)
    out = tmp_path / "mine"
    printed = wvl("train", tmp_path / "a.csv", "--out", out, "--batch", 4, "--epochs", 2)
    assert f"wvl app --checkpoint {out} --results {out / 'results'}" in printed
    before, after = (
        json.loads((out / run / "metrics.json").read_text())["accuracy"]
        for run in ("results/before", "results")
    )
    assert before < 0.7 < after
    splits = pd.read_csv(out / "split.csv")
    assert splits.split.value_counts().to_dict() == {"train": 42, "val": 9, "test": 9}
    assert list(pd.read_csv(out / "results/predictions.csv").id) == list(
        splits.id[splits.split == "test"]
    )
    assert "already holds a checkpoint" in wvl("train", tmp_path / "a.csv", "--out", out)


@pytest.fixture
def colours(tmp_path, monkeypatch):
    """The paper's backbones, tiny, and a table whose labels are its media's colours."""
    save_paper_backbones(tmp_path)
    monkeypatch.chdir(tmp_path)
    rows = []
    for n in range(48):
        picture = Image.new("RGB", (64, 48), (200 + n, 0, 0) if n % 2 else (0, n, 200))
        row = {"text": f"nomor {n}", "label": "toxic" if n % 2 else "non-toxic"}
        if n % 4 < 2:
            picture.save(f"{n}.png")
            rows.append(row | {"image": f"{n}.png", "image_caption": "warna polos"})
        else:
            rows.append(row | {"video": write_clip(f"{n}.mp4", [picture] * 2)})
    pd.DataFrame(rows).to_csv("posts.csv", index=False)


def test_the_paper_preset_trains_and_goes_through_every_view(wvl, colours, tmp_path):
    assert {(stage.epochs, stage.batch, stage.rate) for stage in vars(PLANS["paper"]).values()} == {
        (10, 4, 3e-4)
    }
    printed = wvl(
        "train", "posts.csv", "--out", "mine", "--preset", "paper", "--epochs", 3, "--rate", 3e-3
    )
    assert "To explore" in printed
    assert json.loads((tmp_path / "mine/results/metrics.json").read_text())["accuracy"] > 0.8

    analyzer = Analyzer.load("mine")
    config = analyzer.engine.config
    assert (config.text_width, config.vision_width, config.video_width) == (24, 20, 32)
    card("halo semua").save("words.png")
    post = Post("nomor satu", "words.png", "3.mp4")
    result, why, captions = analyzer.analyze(post), analyzer.explain(post), analyzer.caption(post)
    assert {("text", "video"), ("image_text", "image")} <= set(result.attention)
    assert why.baseline + sum(why.contributions.values()) == pytest.approx(
        result.probabilities[result.label]
    )
    assert set(captions) == {"image", "video"}
    about = About.of_checkpoint("mine", analyzer.identity, config, "CPU")
    files = export(Analysis(about, result, why, captions))
    assert len(files) == 2 + len(result.attention)
    assert "in Indonesian" in files["analysis.html"]


def launched(*arguments):
    """`--multi_gpu` is Accelerate's launcher for several processes, with or without GPUs."""
    options = ["--multi_gpu", "--num_processes", "2", "--main_process_port", str(free_port())]
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *options,
        "-m",
        "wvl",
        *arguments,
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(
        [*command, "--device", "cpu"],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_two_processes_train_and_predict_as_one_does(wvl, colours):
    options = ["--preset", "paper", "--epochs", "3", "--rate", "5e-3"]
    assert launched("train", "posts.csv", "--out", "mine", *options).count("To explore") == 1
    assert all(torch.isfinite(weight).all() for weight in Checkpoint.load("mine").adapter.values())

    assert (
        launched("predict", "posts.csv", "--out", "two.csv", "--checkpoint", "mine").count(
            "Wrote 48"
        )
        == 1
    )
    wvl("predict", "posts.csv", "--out", "one.csv", "--checkpoint", "mine")
    one, two = pd.read_csv("one.csv"), pd.read_csv("two.csv")
    pd.testing.assert_frame_equal(one, two, atol=1e-4)
    assert (one.predicted == one.label).mean() > 0.8


def test_a_long_post_is_trained_on_by_its_worst_window_wherever_that_is(analyzer):
    encoder = analyzer.engine.encoders.text
    harmless = ("kami", "makan", "siang", "di", "warung", "dekat", "kantor\n") * 30
    (windows,) = encoder.windows([(*harmless, "dasar", "goblok", "kamu")])
    assert len(windows) > 6
    with torch.no_grad():
        toxic, clean = (
            AdapterTask(encoder)([Example(some, "toxic")]) for some in (windows, windows[:-1])
        )
    assert toxic < 1 < clean


def test_lessons_carry_over_to_a_tower_that_sees_the_same_in_other_numbers():
    torch.manual_seed(0)
    lessons = random_fusion().lessons.requires_grad_(False)
    pictures, order = torch.randn(400, 50, WIDTH), torch.randperm(WIDTH)
    old, new = (
        [{"image": Stream({}, picture[None])} for picture in seen]
        for seen in (pictures, pictures[..., order])
    )
    unseen, kinds = torch.randn(9, WIDTH), torch.full((9,), PATCH)
    before = lessons.patches(unseen, kinds)
    transfer.for_pixels(lessons, old, new)
    torch.testing.assert_close(lessons.patches(unseen[:, order], kinds), before, atol=0.05, rtol=0)
