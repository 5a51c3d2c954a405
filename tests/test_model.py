import json
import random
import subprocess
import sys
from dataclasses import fields, replace
from itertools import product
from zlib import crc32

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made import TINY, WIDTH, features, passage, random_fusion
from safetensors.torch import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoConfig

from wvl import ModelError
from wvl.labels import LABELS, worst
from wvl.model.attention import by_products
from wvl.model.bmhca import BMHCA, DIRECTIONS, Tokens
from wvl.model.checkpoint import Checkpoint
from wvl.model.config import Backbone
from wvl.model.features import PATCH, Stream, only_parts, parts_of
from wvl.model.fusion import worse_of
from wvl.model.hardware import Hardware, PackedLinear
from wvl.model.lessons import SUBJECT, Lessons
from wvl.model.ngrams import NgramModel
from wvl.model.pretrained import pretrained
from wvl.post import MODALITIES
from wvl.training.compose import SUBSETS, Sample
from wvl.training.fusion import Variant, calibrate, new_fusion, train_fusion
from wvl.training.loop import Schedule, set_loss

HARMLESS = [-5.0, -5.0, 0.0]


def as_torch_attention(ours):
    theirs = torch.nn.MultiheadAttention(16, 4, batch_first=True)
    parts = (ours.query, ours.key, ours.value)
    theirs.in_proj_weight.data = torch.cat([part.weight for part in parts])
    theirs.in_proj_bias.data = torch.cat([part.bias for part in parts])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    return theirs


def test_bmhca_is_algorithm_1_on_torch_attention():
    torch.manual_seed(0)
    bmhca = BMHCA(replace(TINY, lessons=()))
    tokens = {m: torch.randn(2, size, 16) for m, size in zip(MODALITIES, (3, 5, 7), strict=True)}
    masks = {m: torch.arange(x.shape[1]) < torch.tensor([[2], [9]]) for m, x in tokens.items()}
    attended, weights = bmhca({m: Tokens(tokens[m], None, masks[m]) for m in MODALITIES})
    expected = dict.fromkeys(MODALITIES, 0)
    assert len(weights) == 6
    for asks, answers in DIRECTIONS:
        output, by_head = as_torch_attention(bmhca.attentions[f"{asks}_{answers}"])(
            tokens[asks],
            tokens[answers],
            tokens[answers],
            ~masks[answers],
            average_attn_weights=False,
        )
        expected[asks] = expected[asks] + output
        torch.testing.assert_close(weights[asks, answers], by_head)
    torch.testing.assert_close(attended, expected)


shapes = st.tuples(st.sampled_from(SUBSETS), st.integers(1, 9), st.integers(1, 4))


@pytest.mark.parametrize("changes", [{}, {"bmhca": False, "joint_layer": True}, {"gate": False}])
@given(st.lists(shapes, min_size=2, max_size=4))
def test_absent_modalities_padding_and_batch_mates_change_nothing(changes, batch):
    fusion = random_fusion(replace(TINY, **changes))
    posts = [features(*shape) for shape in batch]
    together = fusion(posts)
    for row, post in enumerate(posts):
        alone = fusion([post])
        torch.testing.assert_close(together.logits[row], alone.logits[0], atol=2e-4, rtol=1e-4)
        gate = together.log_gate[row].exp()
        assert gate.sum().item() == pytest.approx(1, abs=1e-5)
        assert all(gate[at] == 0 for at, m in enumerate(MODALITIES) if m not in post)


def test_posts_without_pixels_score_as_the_whole_network_would():
    fusion = random_fusion(replace(TINY, needs_pixels=True))
    fusion.temperature.fill_(1.3)
    subsets = [["text"], ["image_text"], ["text", "speech"], ["text", "image"], ["speech"]]
    posts = [only_parts(features(), parts) for parts in subsets] + [{"video": Stream()}]
    scores, gate = fusion.score(posts)
    output = fusion(posts)
    torch.testing.assert_close(scores, output.logits.log_softmax(-1), atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(gate, output.log_gate.exp(), atol=2e-4, rtol=1e-4)


def test_a_stream_that_is_present_and_empty_gives_numbers():
    scores, gate = random_fusion().score(
        [{"text": Stream()}, {"video": Stream(), **features(["text"])}]
    )
    assert scores.isfinite().all()
    assert gate[0].tolist() == [1, 0, 0]


def test_a_head_switched_off_is_a_head_whose_values_are_zero():
    fusion, post = random_fusion(), features()
    off = fusion([post], {("text", "image"): torch.tensor([[1.0, 0, 1, 1]])}).tokens["text"]
    assert not torch.allclose(off, fusion([post]).tokens["text"])
    value = fusion.bmhca.attentions["text_image"].value
    value.weight.data[4:8] = value.bias.data[4:8] = 0
    torch.testing.assert_close(off, fusion([post]).tokens["text"])


def test_the_worse_of_two_opinions_follows_its_definition():
    one, other = torch.rand(2, 3).softmax(-1)
    expected = torch.zeros(3)
    for a, b in product(range(3), repeat=2):
        expected[LABELS.index(worst([LABELS[a], LABELS[b]]))] += one[a] * other[b]
    torch.testing.assert_close(worse_of(one, other), expected)


def test_a_set_label_trains_on_the_summed_probability():
    loss = set_loss(torch.tensor([[0.2, 0.3, 0.5]]).log(), torch.tensor([[True, True, False]]))
    assert loss.neg().exp().item() == pytest.approx(0.5)
    assert worst(["toxic|neutral", "neutral", "non-toxic"]) == "toxic|neutral"
    assert worst(["toxic|neutral", "toxic"]) == "toxic"


def planted(rng):
    """Toxic when the words and the picture carry the same sign: neither tells alone."""
    signs = [rng.choice([-1, 1]) for _ in range(2)]
    words, picture = passage(2, HARMLESS), torch.randn(1, 5, WIDTH)
    words.summary[:4] += 3 * signs[0]
    picture[:, :, :4] += 3 * signs[1]
    post = {"text": Stream({"text": words}), "image": Stream({}, picture)}
    label = "toxic" if signs[0] == signs[1] else "non-toxic"
    return Sample(post, label, caption="a cat" if signs[1] > 0 else "a dog")


def draw_planted(rng, count=1280):
    torch.manual_seed(rng.getrandbits(32))
    return [planted(rng) for _ in range(count)]


def trained(variant, draw, val, schedule, folder):
    fusion = new_fusion(TINY, variant, None, draw, schedule.seed)
    train_fusion(fusion, variant, draw, val, schedule, folder, torch.device("cpu"))
    return fusion


def test_late_fusion_can_learn_what_neither_part_tells_alone(tmp_path):
    val, test = (draw_planted(random.Random(seed), 100) for seed in (1, 2))
    schedule = Schedule(epochs=4, rate=1e-2, ema_decay=0.5)
    fusion = trained(Variant(bmhca=False, caption_loss=0), draw_planted, val, schedule, tmp_path)
    said = fusion.score([sample.features for sample in test])[0].argmax(1)
    assert sum(LABELS[at] == sample.label for at, sample in zip(said, test, strict=True)) >= 90


def test_a_tiny_model_learns_a_planted_task_and_its_captions(tmp_path):
    val, test = (draw_planted(random.Random(seed), 100) for seed in (1, 2))
    schedule = Schedule(epochs=5, rate=1e-2, ema_decay=0.5)
    fusion = trained(Variant(caption_loss=0.3), draw_planted, val, schedule, tmp_path)
    calibrate(fusion, val)
    posts = [sample.features for sample in test]
    said = [LABELS[index] for index in fusion.score(posts)[0].argmax(1)]
    assert sum(label == sample.label for label, sample in zip(said, test, strict=True)) >= 95
    captions = fusion.decoder.generate(*fusion(posts).visual())
    assert sum(text == sample.caption for text, sample in zip(captions, test, strict=True)) >= 95


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    from wvl.training import fusion as stage
    from wvl.training import loop

    val = draw_planted(random.Random(1), 20)

    def train(folder):
        schedule = Schedule(epochs=2, rate=1e-2)
        return trained(Variant(), lambda rng: draw_planted(rng, 128), val, schedule, folder)

    whole = train(tmp_path / "whole").state_dict()
    forward, steps = stage.FusionTask.forward, []

    def stopping(task, batch):
        steps.append(batch)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return forward(task, batch)

    monkeypatch.setattr(loop, "SAVE_SECONDS", -1)
    monkeypatch.setattr(stage.FusionTask, "forward", stopping)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "stopped")
    torch.testing.assert_close(train(tmp_path / "stopped").state_dict(), whole)
    assert len(steps) == 9  # eight steps, and the one that was cut off


@pytest.fixture
def saved(tmp_path):
    Checkpoint(TINY, {"head.bias": torch.tensor([0.5, 1, 2])}, random_fusion()).save(tmp_path)
    return tmp_path


def test_a_checkpoint_comes_back_as_it_was_saved(saved):
    loaded, post = Checkpoint.load(saved), features()
    assert loaded.config == TINY
    assert loaded.adapter["head.bias"].tolist() == [0.5, 1, 2]
    assert torch.equal(loaded.fusion([post]).logits, random_fusion()([post]).logits)


def test_whoever_may_read_a_checkpoints_config_may_read_its_weights(saved):
    assert (saved / "model.safetensors").stat().st_mode == (saved / "config.json").stat().st_mode


def test_a_checkpoint_with_a_missing_weight_is_refused_by_name(saved):
    weights = load_file(saved / "model.safetensors")
    del weights["fusion.worst_first"]
    save_file(weights, saved / "model.safetensors")
    with pytest.raises(ModelError, match="worst_first"):
        Checkpoint.load(saved)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"format_version": 3}, "format version 3"),
        ({"haeds": 4}, "haeds"),
        ({"heads": "x"}, "heads"),
        ({"width": 8}, "does not fit"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(saved, change, named):
    config = json.loads((saved / "config.json").read_text())
    (saved / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(ModelError, match=named):
        Checkpoint.load(saved)


@pytest.mark.parametrize("field", [field.name for field in fields(TINY)])
def test_a_config_that_lacks_any_field_is_refused_by_name(saved, field):
    config = json.loads((saved / "config.json").read_text())
    del config[field]
    (saved / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=field):
        Checkpoint.load(saved)


def test_a_checkpoints_hash_survives_windows_line_ends(saved):
    before, file = Checkpoint.load(saved).sha256, saved / "config.json"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert Checkpoint.load(saved).sha256 == before


def test_a_backbone_is_loaded_at_its_pinned_commit():
    config = Checkpoint.load().config
    used = {config.text_backbone, config.vision_backbone, config.speech_model, config.captioner}
    assert {len(config.revisions[name]) for name in used} == {40}
    with pytest.raises(ModelError, match="could not be loaded"):
        pretrained(AutoConfig, Backbone(config.text_backbone, "0" * 40))


def test_loading_a_model_leaves_the_hosts_logging_alone():
    code = (
        "import transformers as t; t.logging.set_verbosity_info()\n"
        "from wvl.model.config import COMPACT as c\n"
        "from wvl.model.pretrained import pretrained\n"
        "pretrained(t.AutoConfig, c.pinned(c.text_backbone))\n"
        "assert t.logging.get_verbosity() == t.logging.INFO"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif(not Hardware.best("cpu").packed, reason="this CPU does not use oneDNN")
def test_torchs_private_packed_linear_ops_still_give_a_linear_layer():
    layer, x = torch.nn.Linear(24, 8), torch.randn(2, 5, 24)
    with torch.no_grad():
        torch.testing.assert_close(PackedLinear(layer)(x), layer(x))


def test_words_attend_to_their_own_pixels_and_back():
    attention = random_fusion()([features(["image"], words=3)]).attention
    assert {direction: tuple(w.shape[2:]) for direction, w in attention.items()} == {
        ("image_text", "image"): (4, 5),
        ("image", "image_text"): (5, 4),
    }
    assert ("speech", "video") in random_fusion()([features(["video"])]).attention


def test_a_post_can_be_left_with_any_of_its_parts():
    post = features()
    assert parts_of(post) == ["text", "image_text", "image", "speech", "video"]
    assert parts_of(only_parts(post, ["image", "speech", "video_text"])) == ["image", "speech"]
    assert set(only_parts(post, ["image_text"])) == {"image"}


def test_the_ngram_model_is_scikit_learns_tfidf_times_its_weights():
    texts = ["dasar bodoh bodoh", "selamat pagi semua", "a"]
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), binary=True)
    tfidf = torch.tensor(theirs.fit_transform(texts).toarray()).float()
    model = NgramModel(replace(TINY, ngram_buckets=2**18))
    buckets = [crc32(ngram.encode()) % 2**18 for ngram in theirs.get_feature_names_out()]
    model.idf[buckets] = torch.tensor(theirs.idf_).float()
    model.weight.normal_()
    torch.testing.assert_close(model(texts), tfidf @ model.weight[buckets])
    assert model([""]).isfinite().all()


def test_a_stray_patch_does_not_outscore_a_whole_thing():
    lessons = Lessons(replace(TINY, image_grid=7, vision_width=6)).requires_grad_(False)
    ground, thing, stray = torch.block_diag(*[torch.tensor([[1.0, -1.0]])] * 3)
    lessons.patches.linear.weight[SUBJECT] = thing + 1.2 * stray
    patches = torch.stack([ground] * 41 + [thing] * 8 + [stray])
    kinds = torch.full((50,), PATCH)
    assert lessons.patches(patches, kinds)[:, SUBJECT].argmax() == 49
    alone = lessons("image", patches, kinds)
    assert 41 <= alone[:, SUBJECT].argmax() < 49
    beside_another = lessons("image", torch.cat([patches, torch.randn(50, 6)]), kinds.repeat(2))
    torch.testing.assert_close(beside_another[:50], alone)


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(ModelError, match="not available"):
        Hardware.best("abacus")


def test_the_fusion_never_waits_for_the_device():
    # A tensor on the meta device has no values, so whatever would read one back raises.
    output = random_fusion().to("meta")([features(), features(["text"]), features(["video"])])
    assert output.logits.shape == (3, 3)


@pytest.mark.parametrize("queries", [1, 700])
def test_attention_by_products_is_torchs(queries):
    q, k, v = torch.randn(2, 3, queries, 8), torch.randn(2, 3, 1500, 8), torch.randn(2, 3, 1500, 8)
    ours, _ = by_products(torch.nn.Identity(), q, k, v, None, is_causal=False)
    theirs = torch.nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)
    torch.testing.assert_close(ours, theirs)
