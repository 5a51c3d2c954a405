"""What the Analyse tab draws, from results made by hand."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import MANIFEST

from wvl import Post
from wvl.explore.listed import Listed
from wvl.inference.encoding import grid_boxes
from wvl.media.reading import Reading, Script
from wvl.result import AttentionMap, Effect, Explanation, Result, Token
from wvl.results.provenance import write_json
from wvl.ui.what_if import edited
from wvl.views import analysis
from wvl.views.analysis import About, Example, differences, percentages
from wvl.views.attention import Focus, most_telling
from wvl.views.attention_figure import attention_figure
from wvl.views.export import explanation_page, result_page

WORDS = [f"kata{n}" for n in range(100)]
TEXT = tuple(Token("word", word, "text", at) for at, word in enumerate(WORDS))
PATCHES = tuple(Token("patch", "patch", frame=0, box=box) for box in grid_boxes(3))
IMAGE = (Token("special", "[image]"), Token("picture", "whole picture", frame=0), *PATCHES)
READING = Reading(
    {"text": Script.typed(" ".join(WORDS)), "image_text": Script.typed("halo")},
    picture=np.zeros((30, 40, 3), np.uint8),
)
TO_IMAGE, TO_TEXT = ("text", "image"), ("image", "text")


def weights(queries, keys, *peaks):
    """Two heads that look at the first key, but for the peaks: (head, query, key, weight)."""
    made = np.zeros((2, len(queries), len(keys)), np.float32)
    for head, query, key, weight in peaks:
        made[head, query, key] = weight
    made[:, :, 0] = 1 - made[:, :, 1:].sum(-1)
    return made


LOOKS = weights(TEXT, IMAGE, (0, 77, 6, 0.6), (1, 77, 3, 0.001), (1, 5, 4, 0.9))
LOOKS_BACK = weights(IMAGE, TEXT, (0, slice(None), 41, 0.8), (1, slice(None), 41, 0.5))
RESULT = Result(
    "toxic",
    {"toxic": 0.9, "neutral": 0.05, "non-toxic": 0.05},
    {"text": 0.5, "image": 0.5, "video": 0.0},
    {
        TO_IMAGE: AttentionMap(LOOKS, TEXT, IMAGE, ("names", "")),
        TO_TEXT: AttentionMap(LOOKS_BACK, IMAGE, TEXT, ("", "abuse")),
    },
    READING,
)
WHY = Explanation(
    label="toxic",
    baseline=0.4,
    contributions={"text": 0.45, "image": 0.05},
    parts={"text": 0.45, "image": 0.05},
    alone=dict.fromkeys(["text", "image"], RESULT.probabilities),
    subsets=(),
    words=(Effect("text", "kata41", 0.4, "text", 41),),
    regions=(),
    moments=(),
    heads=dict.fromkeys(RESULT.attention, (0.0, 0.0)),
    sentence="Because of <this>.",
)


def drawn(direction, kind):
    """The figure's elements of a class, for each head."""
    figure = ElementTree.fromstring(attention_figure(RESULT, WHY, direction))
    heads = figure.findall(".//*[@class='head']")
    return [head.findall(f".//*[@class='{kind}']") for head in heads]


@given(st.lists(st.floats(1e-6, 1), min_size=2, max_size=3))
def test_percentages_add_up_to_100_and_each_is_within_a_point(shares):
    found = list(percentages(dict(enumerate(shares))).values())
    assert sum(found) == 100
    assert found == pytest.approx(100 * np.array(shares) / sum(shares), abs=1)


def test_the_view_opens_on_a_taught_head_and_on_what_decided():
    both = [TO_IMAGE, TO_TEXT]
    assert most_telling(RESULT, WHY, both) == Focus(TO_TEXT, 1, "keys", 41)
    by_picture = replace(WHY, parts={"text": 0.1, "image": 0.4})
    assert most_telling(RESULT, by_picture, both) == Focus(TO_IMAGE, 0, "queries", 77)
    assert most_telling(RESULT, None, both) == Focus(TO_IMAGE, 0, "queries", 77)


def test_the_view_never_opens_on_a_word_that_no_head_looks_at():
    both, unseen = [TO_IMAGE, TO_TEXT], Effect("text", "kata9", 0.9, "text", 9)
    with_unseen = replace(WHY, words=(unseen, *WHY.words))
    assert most_telling(RESULT, with_unseen, both) == Focus(TO_TEXT, 1, "keys", 41)
    only_unseen = replace(WHY, words=(unseen,))
    assert most_telling(RESULT, only_unseen, both) == Focus(TO_IMAGE, 0, "queries", 77)


def test_a_figure_lights_no_patch_without_weight_and_shows_its_scale():
    strong, faint = drawn(TO_IMAGE, "patch")
    assert [(patch.get("x"), patch.get("fill-opacity")) for patch in strong] == [("0.3333", "1.00")]
    assert faint == []
    assert ">60%<" in attention_figure(RESULT, WHY, TO_IMAGE)


def test_a_figure_names_the_strongest_words_of_a_long_text():
    assert "kata41" in [key.text for key in drawn(TO_TEXT, "key")[0]]
    assert ">kata77<" in attention_figure(RESULT, WHY, TO_IMAGE)
    assert ">kata5<" in attention_figure(RESULT, WHY, TO_IMAGE)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, []),
        ({"model": "other"}, ["another model than ours"]),
        ({"model": ""}, ["does not say which model"]),
        ({"words": {"image_text": "hallo"}}, ["the run had “hallo”"]),
        ({"differences": ("No picture.",), "probability": 0.2}, ["No picture."]),
        ({"probability": 0.2}, ["the probability differs"]),
    ],
)
def test_a_listed_post_says_how_it_differs_from_its_run(changes, said):
    listed = Listed(Post(), "p1", "A run", "abc", "toxic", 0.9, words={"image_text": "halo"})
    found = differences(replace(listed, **changes), RESULT, About("ours", "abc", "CPU"))
    assert len(found) == len(said)
    assert all(part in sentence for part, sentence in zip(said, found, strict=True))


@pytest.mark.parametrize(
    ("words", "dropped", "picture", "expected"),
    [
        ({}, [], "b.png", Post("lihat", "b.png")),
        ({"image_text": "hai"}, [], "b.png", Post("lihat", "b.png", image_text="hai")),
        ({}, ["image"], None, Post("lihat", image_text="halo")),
        ({}, ["image_text", "text"], None, Post("", "a.png", image_text="")),
        ({}, ["image", "image_text"], None, Post("lihat", image_text="")),
    ],
)
def test_what_if_changes_only_what_was_asked(words, dropped, picture, expected):
    post = Post("lihat", "a.png", image_text="halo")
    assert edited(post, READING, words, dropped, picture) == expected


def test_the_stored_example_is_used_only_where_it_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "shipped", lambda _: tmp_path)
    file, example = tmp_path / "example.json", Example.of(RESULT, WHY, {}, MANIFEST.provenance)
    assert Example.shipped("abc") is None
    write_json(file, example)
    assert Example.shipped("abc") == example
    assert Example.shipped("another checkpoint") is None
    file.write_text(file.read_text("utf-8").replace('_version": 2', '_version": 1'), "utf-8")
    assert Example.shipped("abc") is None


def test_a_result_and_an_explanation_each_make_a_page(browser):
    with browser.new_page() as page:
        page.set_content(result_page(RESULT))
        assert page.locator(".word.active").inner_text() == "kata77"
        assert "link a word" in page.locator(".lesson").inner_text()
        page.set_content(explanation_page(WHY))
        assert page.locator(".sentence").inner_text() == WHY.sentence
        assert page.locator("[data-part=image] td").first.inner_text() == "picture"
