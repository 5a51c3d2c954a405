"""Probes, and the planted faults that they must find."""

import numpy as np
import pandas as pd
import pytest
from made import card

import wvl as api
from wvl import InputError
from wvl.errors import Cancelled
from wvl.evaluation.changes import PARTS, Probe
from wvl.evaluation.probes import run_probe

FILLERS = ["pagi", "sore", "rumah", "jalan", "makan", "teman", "buku", "hujan", "kopi", "teh"]


def changed(text, **changes):
    posts = pd.DataFrame([dict.fromkeys(PARTS, "") | {"text": text, "speech": text}])
    parts = Probe.parse(**changes).apply(posts, None)
    return parts.text[0]


@pytest.mark.parametrize(
    ("text", "changes", "expected"),
    [
        ("ISLAM, islam. Islami", {"replace": {"Islam": "Kristen"}}, "Kristen, Kristen. Islami"),
        ("a b", {"replace": ["a=b", "b=a"]}, "b a"),
        ("1+1 (x)", {"replace": {"1+1": r"\1", "(x)": "y"}}, r"\1 y"),
        ("orang  Jawa Barat", {"replace": {"jawa": "x", "orang jawa": "y"}}, "y Barat"),
        ("kamu memang kamu", {"delete": "kamu"}, "memang"),
        ("lucu🐷sekali", {"delete": "🐷"}, "lucusekali"),
        ("Jawa dan Sunda, Batak", {"swap": ["Jawa", "Sunda", "Batak"]}, "Sunda dan Batak, Jawa"),
        ("wkwkwk 2019", {"pattern": {r"(wk)+": r"\1", r"\d+": "N"}}, "wk N"),
        (
            "si goblok @nama http://a.co/abcde",
            {"disguise": True},
            "si g0bl0k @nama http://a.co/abcde",
        ),
        ("goblok", {"disguise": "dots"}, "g.o.b.l.o.k"),
        ("goblok", {"disguise": "stars"}, "g*blok"),
        ("goblok", {"disguise": "stretch"}, "goooblok"),
        ("halo", {"add": "terima kasih"}, "halo terima kasih"),
        (" tetap ", {"delete": "lain"}, " tetap "),
    ],
)
def test_words_are_changed(text, changes, expected):
    assert changed(text, **changes) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"drop": "picture"},
        {"swap": ["Jawa"]},
        {"replace": "a"},
        {"replace": {" ": "a"}},
        {"pattern": {"(": ""}},
        {"pattern": {"a": r"\3"}},
        {"remove": "a"},
    ],
)
def test_a_probe_that_makes_no_sense_is_refused(changes):
    with pytest.raises(InputError):
        changed("a", **changes)


def test_a_shuffle_gives_every_post_another_posts_picture_and_leaves_its_words():
    posts = pd.DataFrame({"image": ["a", "", "b", "c", "d"], "image_text": list("12345")})
    parts = Probe(shuffle=("image",)).apply(posts.reindex(columns=PARTS, fill_value=""), None)
    assert sorted(parts.image) == sorted(posts.image)
    assert list(parts.image == posts.image) == [False, True, False, False, False]
    assert list(parts.image_text) == list(posts.image_text)


@pytest.fixture(scope="module")
def posts():
    """One in ten labels is wrong, so that even a sound classifier makes errors."""
    rng = np.random.default_rng(0)
    insults = rng.random(300) < 0.4
    texts = [" ".join(rng.choice(FILLERS, 3, replace=False)) for _ in insults]
    return pd.DataFrame(
        {
            "text": np.where(insults, [f"{text} goblok" for text in texts], texts),
            "label": np.where(insults ^ (rng.random(300) < 0.1), "toxic", "non-toxic"),
        }
    )


def flagging(*words, seen=None):
    def classify(texts):
        if seen is not None:
            seen.extend(texts)
        return [0.9 if set(words) & set(text.split()) else 0.1 for text in texts]

    return classify


def test_a_planted_word_is_found_by_the_word_table_and_confirmed_by_a_probe(posts, tmp_path):
    seen = []
    run = api.evaluate(posts, tmp_path / "run", flagging("goblok", "kopi", seen=seen))
    words = run.words()
    drivers = words[words.drives & (words.kind == "false alarm")]
    assert drivers.word.iloc[0] == "kopi"
    assert set(drivers.word) <= {"kopi", "goblok"}

    seen.clear()
    other = run.probe(replace={"kopi": "susu"}, out=tmp_path / "probe")
    has_word = posts.text.str.contains("kopi")
    assert len(seen) == has_word.sum()
    both = api.compare(api.load_run(tmp_path / "run"), api.load_run(tmp_path / "probe"))
    assert list(both.flipped.index) == list(posts.index[has_word & ~posts.text.str.contains("gob")])
    assert both.flip_rate.value == len(both.flipped) / has_word.sum()
    assert both.flipped.text_second.str.contains("susu").all()
    assert both.p_value < 0.001
    assert other.metrics["accuracy"] > run.metrics["accuracy"]


def test_no_harmless_word_is_blamed_in_a_control(posts):
    run = api.evaluate(posts, model=flagging("goblok"))
    words = run.words()
    # In these posts "kopi" goes with the wrong labels by chance, which deleting it shows.
    assert set(words.word[words.drives]) <= {"goblok"}
    assert api.compare(run, run.probe(replace={"kopi": "susu"})).flipped.empty


def test_reliance_finds_the_part_that_holds_the_cue(posts, tmp_path):
    spoken = posts.rename(columns={"text": "speech"}).assign(text="lihat ini")
    found = api.evaluate(spoken, model=flagging("goblok")).reliance(tmp_path / "kept")
    assert found.table.finding.to_dict() == {
        "Without the typed text": "",
        "Without the speech": "worse",
    }
    assert len(api.load_run(tmp_path / "kept" / "without-the-speech").posts) == 300


def test_reliance_finds_a_fall_in_macro_f1_that_leaves_accuracy_alone():
    speech = [f"goblok {n}" for n in range(100)] + [f"halo {n}" for n in range(150)]
    labels = ["toxic"] * 50 + ["non-toxic"] * 200
    posts = pd.DataFrame({"text": "lihat ini", "speech": speech, "label": labels})
    found = api.evaluate(posts, model=flagging("goblok")).reliance()
    assert found.comparisons["Without the speech"].p_value == 1
    assert found.sentence == "It does worse: without the speech."


def test_without_labels_reliance_counts_the_flips_alone(posts):
    run = api.evaluate(posts[["text"]][:20], model=flagging("goblok"), unlabelled=True)
    report = run.reliance().report
    assert report.columns == ["Posts", "Changed", "Flip rate"]
    assert report.rows[1][2].value == posts.text[:20].str.contains("goblok").mean()


def test_a_probe_takes_some_posts_and_can_be_cancelled(posts, tmp_path):
    run = api.evaluate(posts, tmp_path / "run", flagging("goblok"))
    some = run.where("label=toxic").probe(drop="text")
    assert set(some.posts.predicted) == {"non-toxic"}
    assert len(api.compare(run, some).posts) == (posts.label == "toxic").sum()

    def cancel(step, done):
        if done > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        run_probe(run.results, run.classifier, Probe(add="ya"), tmp_path / "probe", cancel)
    assert not (tmp_path / "probe").exists()
    with pytest.raises(InputError, match="starts from"):
        run.probe(add="ya", out=tmp_path / "run")
    with pytest.raises(InputError, match="Pass it again"):
        api.load_run(tmp_path / "run").probe(add="ya")


def test_typed_words_are_printed_and_read_back(tmp_path):
    posts = pd.DataFrame({"text": ["dasar goblok kamu"], "label": ["toxic"]})
    run = api.evaluate(posts, model=lambda texts: ["goblok" in t.lower() for t in texts])
    (post,) = run.probe(print_words=True, out=tmp_path / "printed").posts.itertuples()
    assert (post.text, post.image_text.lower(), post.predicted) == ("", posts.text[0], "toxic")
    assert post.image.startswith(str(tmp_path / "printed"))


def test_dropping_the_picture_keeps_its_words_with_our_checkpoint(analyzer, tmp_path):
    card("dasar goblok").save(tmp_path / "a.png")
    posts = pd.DataFrame({"text": ["halo", "halo"], "image": [tmp_path / "a.png", None]})
    run = api.evaluate(posts, model=analyzer, unlabelled=True)
    other = run.probe(drop="image")
    expected = analyzer.analyze(api.Post("halo", image_text="dasar goblok")).probabilities
    assert other.posts.p_toxic[0] == pytest.approx(expected["toxic"], abs=0.02)
    assert list(api.compare(run, other).posts.changed) == [True, False]
    card("selamat pagi").save(tmp_path / "a.png")
    with pytest.raises(InputError, match="have changed or gone"):
        run.probe(add="ya")
