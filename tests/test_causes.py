"""Questions about many posts that need our network: planted faults in it, and its heads."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from made import random_fusion
from PIL import Image
from scipy import stats
from tiny import save_paper_backbones
from torch.nn.functional import cross_entropy

import wvl as api
from wvl import Analyzer, InputError, Post
from wvl.figures import charts
from wvl.labels import LABELS
from wvl.model.checkpoint import Checkpoint
from wvl.model.fusion import Fusion
from wvl.model.hardware import Hardware
from wvl.model.text import TextEncoder
from wvl.results.heads import HeadEffects
from wvl.training.command import BROKEN_SHOWN
from wvl.training.presets import untrained

FILLERS = ["pagi", "sore", "rumah", "jalan", "makan", "teman", "buku", "hujan", "kopi", "teh"]
PICTURE_PROBES = ["Without the picture", "With the picture of another post"]


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    save_paper_backbones(folder)
    return folder


@pytest.fixture
def start(backbones, monkeypatch):
    """A tiny checkpoint that has learnt nothing."""
    monkeypatch.chdir(backbones)
    torch.manual_seed(0)
    config = untrained("paper").config
    return Checkpoint(config, TextEncoder(config, torch.float32).adapter(), Fusion(config))


def memes(folder, count, cue, seed):
    """Half of the posts are toxic, which the `cue` gives away: a red picture, or a word."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        is_toxic = number % 4 in (1, 2)
        is_red = is_toxic if cue == "picture" else rng.random() < 0.5
        strong, weak = int(rng.integers(180, 256)), int(rng.integers(0, 80))
        path = folder / f"{seed}-{number}.png"
        Image.new("RGB", (64, 48), (strong, weak, 0) if is_red else (0, weak, strong)).save(path)
        words = list(rng.choice(FILLERS, 3, replace=False))
        if cue == "word" and is_toxic:
            words[1:] = ["xxxx zzzz xxxx zzzz"]
        label = "toxic" if is_toxic else "non-toxic"
        rows.append({"text": " ".join(words), "image": path, "image_text": "lihat", "label": label})
    return pd.DataFrame(rows)


def run_of_a_checkpoint_trained_on(cue, start, folder):
    train = memes(folder, 40, cue, seed=0)
    posts = [Post(**row) for row in train.drop(columns="label").to_dict("records")]
    batches = Analyzer.on(Hardware.best("cpu"), start).encode(posts)
    features = [post for batch, _ in batches for post in batch]
    classes = torch.tensor([LABELS.index(label) for label in train.label])
    optimiser = torch.optim.Adam(start.fusion.parameters(), 3e-3)
    for _ in range(25):
        optimiser.zero_grad()
        cross_entropy(start.fusion(features).logits, classes).backward()
        optimiser.step()
    start.save(folder / "trained")
    run = api.evaluate(memes(folder, 40, cue, seed=1), folder / "run", folder / "trained")
    assert run.metrics["accuracy"] > 0.9
    return run


def test_a_picture_that_gives_the_label_away_is_found(start, wvl, tmp_path):
    run = run_of_a_checkpoint_trained_on("picture", start, tmp_path)
    found = f"It does worse: {'; '.join(PICTURE_PROBES).lower()}.\n"
    assert wvl("reliance", run.folder).endswith(found)
    both = api.compare(run, run.probe(shuffle="image"))
    assert both.flip_rate.low > 0.25
    assert both.p_value < 0.001
    assert not run.words().drives.any()


def test_pictures_are_not_blamed_in_a_control(start, tmp_path):
    run = run_of_a_checkpoint_trained_on("word", start, tmp_path)
    found = run.reliance()
    assert list(found.table.finding[PICTURE_PROBES]) == ["", ""]
    assert found.table.finding["Without the typed text"] == "worse"
    assert found.comparisons[PICTURE_PROBES[1]].p_value > 0.05


def test_training_ends_with_what_it_fixed_and_broke(start, wvl, tmp_path):
    start.save(tmp_path / "start")
    rows = [(f"{word} {number}", LABELS[number % 3]) for number in range(3) for word in FILLERS]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "a.csv", index=False)
    options = ["--checkpoint", tmp_path / "start", "--epochs", 1]
    printed = wvl("train", tmp_path / "a.csv", "--out", tmp_path / "mine", *options)
    on_test, on_plain = printed.split("Plain cases (synthetic)")
    for shown, folder in [(on_test, "results"), (on_plain, "results/plain-cases")]:
        after = tmp_path / "mine" / folder
        both = api.compare(after / "before", after)
        assert f"fixes {len(both.fixed)} and breaks {len(both.broken)} " in shown
        assert shown.count("Broken (") == min(len(both.broken), BROKEN_SHOWN)

    run = api.load_run(tmp_path / "mine" / "results")
    nearest = run.nearest_training_posts(run.posts.id[0])
    assert run.posts.text[0].split()[0] in nearest.words[0]
    assert not set(nearest.id) & set(run.posts.id)


def test_head_effects_over_a_set_are_those_of_each_post(start, wvl, tmp_path):
    config = replace(start.config, lessons=("names", "names", "subject", "abuse"))
    replace(start, config=config, fusion=random_fusion(config)).save(tmp_path / "random")
    analyzer = Analyzer.on(Hardware.best("cpu"), Checkpoint.load(tmp_path / "random"))
    posts = memes(tmp_path, 6, "word", seed=0)
    posts.loc[0, ["image", "image_text"]] = None
    run = api.evaluate(posts, tmp_path / "run", tmp_path / "random")
    run.heads().save(tmp_path / "heads")
    study = HeadEffects.load(tmp_path / "heads")

    pictured = {row: Post(**post) for row, post in posts[1:].drop(columns="label").iterrows()}
    whys = {row: analyzer.explain(post, "toxic") for row, post in pictured.items()}
    changes = pd.Series({row: why.heads["text", "image"][2] for row, why in whys.items()})
    found = study.posts_for("text → image", 3).change
    assert list(found.index) == list(changes.abs().sort_values(ascending=False).index)
    assert found.to_dict() == pytest.approx(changes.to_dict(), abs=1e-5)
    assert study.grid.loc["text → image", 3] == pytest.approx(changes.abs().mean(), abs=1e-5)
    assert list(study.lessons.loc["image → image_text"]) == ["names", "names", "", "abuse"]
    assert charts.head_grid(study).data[0].customdata[0][2] == [study.grid.index[0], 3]

    hits, correlations = [], []
    for row, post in pictured.items():
        result, values = analyzer.analyze(post), whys[row].contributions
        is_text = result.gate["text"] > result.gate["image"]
        hits.append(is_text == (values["text"] > values["image"]))
        correlations.append(attention_against_deletion(analyzer, post, result))
    gate, _, ranks = (row[2].value for row in study.agreement.rows)
    assert (gate, ranks) == pytest.approx((np.mean(hits), np.mean(correlations)), abs=1e-5)

    assert "text → image" in wvl("heads", run.folder, "--sample", 2)
    with pytest.raises(InputError, match="no head 9"):
        study.posts_for("text → image", 9)
    with pytest.raises(InputError, match="between parts"):
        run.where(run.posts.image == "").heads()
    with pytest.raises(InputError, match="this model has none"):
        api.evaluate(posts, model=lambda texts: [0.5] * len(texts)).heads()


def attention_against_deletion(analyzer, post, result):
    """Spearman's correlation over the typed words and the one printed word."""
    words = post.text.split()
    shorter = [" ".join(words[:at] + words[at + 1 :]) for at in range(len(words))]
    trials = [*(replace(post, text=text) for text in shorter), replace(post, image_text="")]
    effects = abs(analyzer.predict(trials).p_toxic - result.probabilities["toxic"])

    def received(direction):
        found = result.attention[direction]
        is_word = [key.kind == "word" for key in found.keys]
        return found.weights.mean((0, 1))[is_word] * len(found.keys)

    printed = (received(("text", "image")) + received(("image", "image_text"))) / 2
    return stats.spearmanr([*received(("image", "text")), *printed], effects).statistic
