"""Classifiers other than ours: Python functions, and text classifiers in the Hub's format."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from made import card
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    pipeline,
)

import wvl as api
from wvl import InputError, ModelError
from wvl.evaluation.classifiers import load_classifier
from wvl.evaluation.text_effects import word_effects
from wvl.predictions import prediction_table

WORDS = ["you", "are", "a", "stupid", "idiot", "what", "nice", "lovely", "day", "it", "is", "thank"]
TEXTS = ["you are a stupid idiot", "what a lovely day", "thank you", "it is a stupid day"]


def saved_bert(folder, labels, kind=BertForSequenceClassification, **options):
    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=20,
        initializer_range=0.5,
        id2label=dict(enumerate(labels)),
        **options,
    )
    kind(config).save_pretrained(folder)
    BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained(folder)
    return folder


def scores_by_transformers(folder, label):
    answers = pipeline("text-classification", str(folder), top_k=None, device="cpu")(TEXTS)
    return [next(one["score"] for one in answer if one["label"] == label) for answer in answers]


def test_a_function_is_given_all_the_words_of_each_post(tmp_path):
    card("selamat pagi semua").save(tmp_path / "a.png")
    posts = pd.DataFrame(
        {
            "text": ["Lihat INI!", "halo", None, "hilang"],
            "image": [tmp_path / "a.png", None, None, tmp_path / "absent.png"],
            "speech": [None, "apa kabar", "dasar goblok", None],
            "label": ["aman", "aman", "kasar", "aman"],
        }
    )
    seen = []

    def flags_insults(texts):
        seen.extend(texts)
        return [0.9 * ("goblok" in text) for text in texts]

    labels = {"kasar": "toxic", "aman": "non-toxic"}
    run = api.evaluate(posts, model=flags_insults, labels=labels, title="Mine")
    assert seen == ["Lihat INI! selamat pagi semua", "halo apa kabar", "dasar goblok"]
    assert list(run.posts.said) == ["aman", "aman", "kasar", ""]
    assert (run.metrics["accuracy"], run.metrics["failed"], run.folder) == (1, 1, None)
    assert repr(run) == "<Run: flags_insults on Mine, 4 posts>"


def test_a_class_that_fits_the_protocol_gets_whole_posts_and_can_be_probed():
    class FlagsSpeech:
        identity = "1"

        def score(self, posts, progress):
            toxic = np.array([float("goblok" in (post.speech or "")) for post in posts])
            no_gate = np.full((len(posts), 3), np.nan)
            return prediction_table(np.c_[toxic, 0 * toxic, 1 - toxic], no_gate)

    posts = pd.DataFrame({"text": "goblok", "speech": ["goblok", "halo"], "label": "toxic"})
    run = api.evaluate(posts, model=FlagsSpeech())
    assert list(run.posts.outcome) == ["right", "miss"]
    assert list(api.compare(run, run.probe(replace={"halo": "goblok"})).fixed.speech) == ["halo"]


@pytest.mark.parametrize("answer", [[0.5], [0.5, 2], [0.5, None], [[0.5, 0.5]] * 2, ["a", "b"], 1])
def test_a_function_must_return_one_probability_for_each_text(answer):
    posts = pd.DataFrame({"text": ["a", "b"], "label": "toxic"})
    with pytest.raises(InputError, match="one number from 0 to 1"):
        api.evaluate(posts, model=lambda texts: answer)


def test_a_hub_classifier_goes_through_evaluate_probe_and_compare(tmp_path, wvl):
    model = saved_bert(tmp_path / "bert", ["LABEL_0", "LABEL_1"])
    table, out = tmp_path / "posts.csv", tmp_path / "run"
    pd.DataFrame({"text": TEXTS, "label": ["toxic", "non-toxic"] * 2}).to_csv(table, index=False)
    assert "LABEL_0, LABEL_1" in wvl("evaluate", table, "--out", out, "--model", model)
    meanings = ["--label", "LABEL_1=toxic", "--label", "label_0=non-toxic"]
    wvl("evaluate", table, "--out", out, "--model", model, "--title", "Small", *meanings)
    run = api.load_run(out)
    expected = scores_by_transformers(model, "LABEL_1")
    assert list(run.posts.p_toxic) == pytest.approx(expected, abs=1e-5)
    assert (run.title, list(run.metrics["confusion"])) == ("Small", ["toxic", "non-toxic"])

    probed = tmp_path / "probed"
    assert "2 of 4 posts were changed" in wvl("probe", out, "--out", probed, "--delete", "stupid")
    both = api.compare(out, probed).posts
    assert list(both.p_first != both.p_second) == [True, False, False, True]
    saved_bert(model, ["LABEL_0", "LABEL_1"], type_vocab_size=3)
    assert "weights have changed" in wvl("probe", out, "--out", probed, "--delete", "stupid")


def test_a_real_hub_classifier_answers_as_in_transformers_and_is_compared(tmp_path, wvl):
    model, table = "unitary/toxic-bert", tmp_path / "posts.csv"
    labels = ["toxic", "non-toxic", "non-toxic", "non-toxic"]
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv(table, index=False)
    wvl("evaluate", table, "--out", tmp_path / "bert", "--model", model)
    scores = api.load_run(tmp_path / "bert").posts.p_toxic
    assert list(scores) == pytest.approx(scores_by_transformers(model, "toxic"), abs=1e-4)
    api.evaluate(table, tmp_path / "never", lambda texts: [0.0] * len(texts))
    assert f"“{model}” fixes 1 " in wvl("compare", tmp_path / "never", tmp_path / "bert")


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["neutral", "toxic"], {}),
        (["toxic", "insult", "threat"], {"problem_type": "multi_label_classification"}),
    ],
)
def test_a_hub_models_usual_labels_need_no_mapping(tmp_path, analyzer, labels, options):
    model = saved_bert(tmp_path, labels, **options)
    toxic, neutral, rest = load_classifier(model, reader=analyzer).probabilities(TEXTS).T
    assert toxic == pytest.approx(scores_by_transformers(model, "toxic"), abs=1e-5)
    assert (neutral == 0).all()
    assert rest == pytest.approx(1 - toxic)


def test_a_hub_model_reads_a_long_text_to_its_end(tmp_path, analyzer):
    classifier = load_classifier(saved_bert(tmp_path, ["toxic", "non-toxic"]), reader=analyzer)
    endings = classifier.probabilities([f"{'nice ' * 60} {text}" for text in ["nice", *TEXTS]])
    assert len(endings) == 5
    assert endings[1:, 0].max() > endings[0, 0] + 1e-3


def test_a_model_that_is_untrained_pickled_or_needs_its_own_code_is_refused(tmp_path, analyzer):
    labels = ["toxic", "non-toxic"]
    with pytest.raises(ModelError, match="not a trained text classifier"):
        load_classifier(saved_bert(tmp_path / "bare", labels, BertModel), reader=analyzer)

    pickled = saved_bert(tmp_path / "pickled", labels)
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(ModelError, match="no safetensors"):
        load_classifier(pickled, reader=analyzer)

    custom = saved_bert(tmp_path / "custom", labels)
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (custom / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="never run"):
        load_classifier(custom, reader=analyzer)
    assert not (tmp_path / "ran").exists()


def test_a_text_models_word_effects_are_its_shapley_values(analyzer):
    def both_words(texts):
        return [0.1 + 0.6 * ("kamu" in text and "goblok" in text) for text in texts]

    classifier = load_classifier(both_words, reader=analyzer)
    reading = analyzer.read(api.Post("halo, kamu!", speech="memang goblok"))
    effects = {word.text: word.score for word in word_effects(classifier, reading, "toxic")}
    assert effects == pytest.approx({"halo": 0, "kamu": 0.3, "memang": 0, "goblok": 0.3})

    reading = analyzer.read(f"{'selamat pagi ' * 100} kamu goblok")
    effects = word_effects(classifier, reading, "toxic")
    assert [word.text for word in effects if word.score] == ["kamu", "goblok"]
