"""The shipped checkpoint on its real backbones."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from made import INSULT, card, write_clip
from PIL import Image

from wvl import Analyzer, ModelError, Post
from wvl.labels import PROBABILITY_COLUMNS
from wvl.model.checkpoint import Checkpoint
from wvl.model.hardware import Hardware
from wvl.tables.table import read_table, to_posts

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
        ("kamu mirip ibumu", "non-toxic"),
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
    assert set(permutations(result.gate, 2)) <= set(result.attention)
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
        analyzer.engine.encoders.forget()
        alone = list(analyzer.analyze(posts[row]).probabilities.values())
        assert list(table.loc[row, PROBABILITY_COLUMNS]) == pytest.approx(alone, abs=2e-3)


def test_no_posts_give_no_rows(analyzer):
    assert analyzer.predict([]).shape == (0, 12)


def test_shapley_values_follow_their_definition(analyzer, whole):
    why = analyzer.explain(whole)
    orders, expected = list(permutations(["text", "image", "video"])), {}

    def value(kept):
        post = Post(**{modality: getattr(whole, modality) for modality in kept})
        return analyzer.analyze(post).probabilities["toxic"] if kept else why.baseline

    for order in orders:
        for at, modality in enumerate(order):
            gain = value(order[: at + 1]) - value(order[:at])
            expected[modality] = expected.get(modality, 0) + gain / len(orders)
    assert why.contributions == pytest.approx(expected, abs=1e-4)
    assert why.baseline + sum(why.contributions.values()) == pytest.approx(value(orders[0]))
    assert why.baseline + sum(why.parts.values()) == pytest.approx(value(orders[0]))
    assert max(why.parts, key=why.parts.get) == "image_text"
    assert "printed in the image" in why.sentence
    assert {word.modality for word in why.words} == {"text", "image", "video"}


def test_no_insult_is_drawn_as_speaking_against_toxic(analyzer):
    words = analyzer.explain(Post("Dasar tolol, bego, bangsat lu"), "toxic").words
    assert all(word.score > 0 for word in words[1:4])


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
    layers = analyzer.engine.encoders.vision.tower.encoder._modules
    monkeypatch.setitem(layers, "layers", torch.nn.ModuleList())
    monkeypatch.setattr(analyzer.engine.encoders, "_recent", {})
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
    encoded, encode = [], analyzer.engine.encoders.text.encode
    monkeypatch.setattr(
        analyzer.engine.encoders.text, "encode", lambda new: encoded.extend(new) or encode(new)
    )
    for slow in (
        "wvl.media.decoders.Decoders.run",
        "wvl.model.vision.VisionEncoder.encode",
    ):
        monkeypatch.setattr(slow, lambda *_, **__: pytest.fail("a file was read or encoded again"))
    assert analyzer.analyze(replace(whole, image_text="Kamu memang hebat")).label == "non-toxic"
    assert encoded == [("kamu", "memang", "hebat")]


def test_unrelated_harmless_sentences_do_not_add_up_to_an_insult(analyzer, media):
    cases = pd.read_csv(media.parent / "behaviour.csv").query("label == 'non-toxic'")
    sentences = cases.text.sample(60, random_state=0).str.rstrip(".") + "."
    assert analyzer.analyze(Post(" ".join(sentences))).label == "non-toxic"
    assert analyzer.analyze(Post(" ".join([*sentences, INSULT]))).label == "toxic"


@pytest.mark.parametrize("text", ["https://a.example/x", "😂😂😂", "@akun", "...", "\ud83d"])
def test_a_text_with_no_words_gets_an_answer(analyzer, text):
    assert analyzer.analyze(Post(text)).label == "non-toxic"
    assert np.isfinite(analyzer.explain(Post(text)).contributions["text"])


def test_a_caption_is_shown_as_it_is_written(analyzer, tmp_path):
    card("selamat datang", paper="orange").save(tmp_path / "a.png")
    shown = []
    caption = analyzer.caption(Post(image=tmp_path / "a.png"), shown.append)["image"]
    assert len({part["image"] for part in shown}) > 4
    assert all(caption.startswith(part["image"].strip()) for part in shown)


def test_the_fast_path_gives_the_answers_of_plain_float32(analyzer, media):
    plain = Analyzer.on(Hardware(torch.device("cpu")), Checkpoint.load())
    posts = to_posts(read_table(media.parent / "posts.csv").query("video == ''")[::16])
    plain = replace(plain, reader=analyzer.reader)
    fast, slow = (one.predict(posts)[PROBABILITY_COLUMNS].to_numpy() for one in (analyzer, plain))
    assert abs(fast - slow).max() < 0.04


def test_a_gpu_that_runs_out_of_memory_says_so_and_serves_the_next_post(analyzer, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch, pytest.raises(ModelError, match="ran out of memory"):
        patch.setattr(analyzer.engine.encoders, "encode", full)
        analyzer.analyze(Post(INSULT))
    assert analyzer.analyze(Post(INSULT)).label == "toxic"
