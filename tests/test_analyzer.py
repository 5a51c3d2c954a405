"""The shipped checkpoint on its real backbones."""

import json
import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from made import card, write_clip
from PIL import Image

from wvl import Post
from wvl.cli import main
from wvl.labels import PROBABILITY_COLUMNS
from wvl.post import edited

INSULT = "dasar goblok, otak kamu kosong"
HARMLESS = "Kami makan siang di warung dekat kantor, lalu pulang naik kereta sore. "


@pytest.fixture
def whole(media):
    return Post("Oleh-oleh dari liburan", media / "all-three.jpg", media / "all-three.mp4")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (INSULT, "toxic"),
        (HARMLESS, "non-toxic"),
        ("anjir, macetnya parah banget", "neutral"),
        ("https://a.example", "non-toxic"),
    ],
)
def test_text_alone(analyzer, text, label):
    result = analyzer.analyze(Post(text))
    assert result.label == label
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert result.gate == {"text": 1, "image": 0, "video": 0}
    assert result.attention == {}


def test_a_whole_post_has_every_output(analyzer, whole):
    result = analyzer.analyze(whole)
    assert result.label == "toxic"
    assert max(result.gate, key=result.gate.get) == "image"
    assert "BEGO" in result.read.image_text
    assert "Liburan" in result.read.video_text
    assert "pagi" in result.read.speech
    assert len(result.attention) == 6
    for found in result.attention.values():
        assert found.weights.shape == (4, len(found.queries), len(found.keys))
        np.testing.assert_allclose(found.weights.sum(-1), 1, atol=1e-4)
    assert "liburan" in [token.label for token in result.attention["text", "image"].queries]
    captions = analyzer.caption(whole)
    assert [len(captions[modality].split()) > 2 for modality in ("image", "video")] == [True, True]


def test_long_text_is_read_to_its_end(analyzer):
    assert analyzer.analyze(Post(HARMLESS * 45)).label == "non-toxic"
    post = Post(HARMLESS * 45 + INSULT)
    assert analyzer.analyze(post).label == "toxic"
    assert max(analyzer.explain(post).words, key=lambda word: word.score).text in INSULT


def test_the_same_words_get_the_same_label_in_every_stream(analyzer):
    posts = [Post(**{c: INSULT}) for c in ("text", "image_text", "video_text", "speech")]
    assert list(analyzer.predict(posts).predicted) == ["toxic"] * 4


def test_a_black_clip_is_not_toxic(analyzer, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [card("", paper="black")] * 10)
    assert analyzer.analyze(Post(video=clip)).label == "non-toxic"


def test_predict_agrees_with_analyze_and_goes_on_after_a_bad_post(analyzer, media):
    posts = [
        Post("halo kawan lama"),
        Post(image="absent.png"),
        Post(HARMLESS * 9),
        Post("lihat ini", media / "meme.jpg"),
    ]
    table = analyzer.predict(posts)
    assert list(table.error != "") == [False, True, False, False]
    assert table.loc[1, PROBABILITY_COLUMNS].isna().all()
    for row in (0, 2, 3):
        analyzer.encoders._recent.clear()
        alone = list(analyzer.analyze(posts[row]).probabilities.values())
        assert list(table.loc[row, PROBABILITY_COLUMNS]) == pytest.approx(alone, abs=2e-3)


def test_shapley_values_follow_their_definition(analyzer, whole):
    why = analyzer.explain(whole)
    orders, expected = list(permutations(["text", "image", "video"])), {}

    def value(kept):
        post = edited(whole, {}, {"text", "image", "video"} - set(kept))
        return analyzer.analyze(post).probabilities["toxic"] if kept else why.baseline

    for order in orders:
        for at, modality in enumerate(order):
            gain = value(order[: at + 1]) - value(order[:at])
            expected[modality] = expected.get(modality, 0) + gain / len(orders)
    assert why.contributions == pytest.approx(expected, abs=1e-4)
    assert why.baseline + sum(why.contributions.values()) == pytest.approx(value(orders[0]))
    assert "printed in the image" in why.sentence
    assert {word.modality for word in why.words} == {"text", "image", "video"}


def test_a_brief_cue_is_named_with_its_time(analyzer, media):
    why = analyzer.explain(Post("Jalan-jalan sore", video=media / "brief-cue.mp4"))
    assert "words shown at 0:07" in why.sentence
    assert max(why.moments, key=lambda moment: moment.score).seconds == pytest.approx(7.3, abs=1)


def test_the_region_that_holds_the_insult_has_the_largest_effect(analyzer, tmp_path):
    card("dasar tolol", (900, 300), at=(640, 230)).save(tmp_path / "a.png")
    regions = analyzer.explain(Post(image=tmp_path / "a.png")).regions
    assert max(regions, key=lambda region: region.score).text == "bottom right"


@pytest.mark.parametrize("size", [(700, 210), (210, 700)])
def test_a_planted_patch_is_where_its_token_says(analyzer, tmp_path, size, monkeypatch):
    # Without the tower's layers, which spread a patch over all tokens, only the geometry is left.
    layers = analyzer.encoders.vision.tower.encoder._modules
    monkeypatch.setitem(layers, "layers", torch.nn.ModuleList())
    monkeypatch.setattr(analyzer.encoders, "_recent", {})
    across, down = size[0] // 7, size[1] // 7
    posts = [Post("halo", tmp_path / f"{colour}.png", image_text="") for colour in ("red", "green")]
    for post in posts:
        picture = Image.new("RGB", size, "grey")
        picture.paste(post.image.stem, (5 * across, 2 * down, 6 * across, 3 * down))
        picture.save(post.image)
    one, other = (f["image"].pictures[0, 1:].float() for f in next(analyzer.encode(posts))[0])
    changed = (one - other).norm(dim=1) / one.norm(dim=1)
    patches = [
        t for t in analyzer.analyze(posts[0]).attention["text", "image"].keys if t.kind == "patch"
    ]
    assert patches[changed.argmax()].box == pytest.approx((5 / 7, 2 / 7, 6 / 7, 3 / 7))


def test_an_edit_recomputes_only_what_changed(analyzer, whole, monkeypatch):
    analyzer.analyze(whole)
    encoded, encode = [], analyzer.encoders.text.encode
    monkeypatch.setattr(
        analyzer.encoders.text, "encode", lambda new: encoded.extend(new) or encode(new)
    )
    for slow in (
        "wvl.media.reader.read_clip",
        "wvl.media.reader.image_frames",
        "wvl.model.vision.VisionEncoder.encode",
    ):
        monkeypatch.delattr(slow)
    assert analyzer.analyze(edited(whole, {"image_text": "Kamu memang hebat"})).label == "non-toxic"
    assert encoded == [("kamu", "memang", "hebat")]


@pytest.fixture
def wvl(analyzer, monkeypatch, capsys):
    """Runs the command in this process, on the analyzer that is already loaded."""
    monkeypatch.setattr("wvl.cli._analyzer", lambda *_: analyzer)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code or capsys.readouterr().out

    return run


def test_analyze_prints_json_or_a_plain_error(wvl):
    assert json.loads(wvl("analyze", "--text", INSULT, "--json"))["label"] == "toxic"
    assert wvl("analyze").startswith("Error: The post is empty")


def test_predict_keeps_ids_order_and_slices(wvl, tmp_path):
    (tmp_path / "a.csv").write_text(
        f'id,text,image,predicted\n007,NA,,=1+1\n8,"{INSULT}",,x\n9,,no.png,y\n'
    )
    assert "Failed: 1" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "b.csv")
    table = pd.read_csv(tmp_path / "b.csv", dtype=str, keep_default_na=False)
    assert list(table.id) == ["007", "8", "9"]
    assert list(table.predicted) == ["non-toxic", "toxic", ""]
    assert list(table.input_predicted) == ["'=1+1", "x", "y"]
    assert "other than the input" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "a.csv")


@pytest.fixture
def labelled(media, tmp_path):
    table = pd.read_csv(media.parent / "behaviour.csv").groupby("label").head(16)
    table.drop(columns="target").to_csv(tmp_path / "posts.csv", index=False)
    return tmp_path / "posts.csv"


def test_evaluate_writes_a_folder_that_the_app_opens(wvl, analyzer, labelled, tmp_path):
    from sklearn.metrics import f1_score

    from wvl.explore.library import Library

    assert "would overwrite" in wvl("evaluate", labelled, "--out", tmp_path)
    assert "wvl app --results" in wvl("evaluate", labelled, "--out", tmp_path / "out")
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    run = Library([tmp_path / "out"]).run("")
    expected = f1_score(run.table.label, run.table.predicted, average="macro")
    assert metrics["macro_f1"] == pytest.approx(expected, abs=1e-6)
    assert metrics["baselines"]["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert metrics["baselines"]["tfidf"]["posts"] == 48
    assert run.manifest.provenance.checkpoint_sha256 == analyzer.checkpoint.sha256


def test_evaluate_says_when_no_post_could_be_read(wvl, tmp_path):
    (tmp_path / "a.csv").write_text("image,label\nabsent.png,toxic\n")
    printed = wvl("evaluate", tmp_path / "a.csv", "--out", tmp_path / "out")
    assert "undefined" in printed
    assert "Failed: 1" in printed


def test_crossval_and_ablate_run_on_a_users_table(wvl, labelled, tmp_path):
    from wvl.explore.library import Library

    assert "±" in wvl("crossval", labelled, "--out", tmp_path / "folds")
    assert "no BMHCA" in wvl("ablate", labelled, "--out", tmp_path / "ablation", "--seeds", 1)
    library = Library([tmp_path / "folds", tmp_path / "ablation"])
    assert sorted(library.run("my-folds").table.id) == sorted(pd.read_csv(labelled).id)
    rows = {row[0]: row for row in library.reports["my-ablation/00-retrained-posts-csv"].rows}
    assert len(rows) == 11
    assert rows["image only"][-1].value < -0.3  # these posts have no image


def test_help_and_browsing_import_no_torch():
    code = "import sys, wvl.cli, wvl.ui.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
