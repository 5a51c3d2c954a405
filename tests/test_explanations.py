"""Shapley values against their definition, and the sentence that names what decided."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wvl.inference.regions import region_effects
from wvl.inference.sentence import sentence
from wvl.inference.shapley import exact_shapley, sampled_shapley
from wvl.media.reading import Line, Reading, Script
from wvl.result import Effect


def random_game(players, seed):
    table = np.random.default_rng(seed).random(2**players)
    return lambda coalitions: table[coalitions @ 2 ** np.arange(players)]


@given(st.integers(1, 5), st.integers(0, 99))
def test_exact_values_are_the_mean_gain_over_all_orders(players, seed):
    value, gains = random_game(players, seed), []
    for places in map(np.array, permutations(range(players))):
        gains.append(np.diff(value(places < np.arange(players + 1)[:, None]))[places])
    assert exact_shapley(value, players) == pytest.approx(np.mean(gains, 0))


@given(st.integers(8, 14), st.integers(0, 99))
def test_sampled_values_sum_to_the_whole_gain(players, seed):
    value = random_game(players, seed)
    nothing, everything = value(np.array([[False] * players, [True] * players]))
    assert sampled_shapley(value, players).sum() == pytest.approx(everything - nothing)


def test_sampling_shares_among_insults_that_each_suffice_and_gives_other_words_nothing():
    values = sampled_shapley(lambda kept: kept[:, [2, 7]].any(1), 20)
    assert values[[2, 7]] == pytest.approx(0.5)
    assert not np.delete(values, [2, 7]).any()


@pytest.mark.parametrize(
    ("words", "picture", "named"),
    [
        (0.04, 0.94, "because of the picture"),
        (0.94, 0.04, "because of the words printed in the image: “bodoh”"),
        (0.04, 0.04, "the words printed in the image and the picture stand together"),
    ],
)
def test_the_sentence_tells_pixels_from_printed_words(words, picture, named):
    toxic = {("image_text",): words, ("image",): picture, ("image_text", "image"): 0.95}
    by_parts = {group: {"toxic": p, "neutral": 0, "non-toxic": 1 - p} for group, p in toxic.items()}
    effects = [Effect("image", "bodoh", 0.5, "image_text", 0)]
    assert named in sentence("toxic", by_parts, {"image_text": words, "image": picture}, effects)


def test_regions_that_each_suffice_share_the_effect():
    picture = np.zeros((90, 90, 3), np.uint8)
    picture[30:60, :60] = 255

    def shows_white(readings):
        return [float((reading.picture == 255).any()) for reading in readings]

    effects = region_effects(Reading({"image_text": Script.typed("")}, picture), shows_white)
    found = {effect.text: effect.score for effect in effects if effect.score}
    assert found == {"middle left": 0.5, "middle centre": 0.5}


def test_where_pixels_do_not_matter_only_a_regions_words_are_hidden():
    picture = np.random.default_rng(0).integers(0, 255, (90, 90, 3), np.uint8)
    script = Script.of_lines([Line("tolol", box=(0.7, 0.0, 0.9, 0.2))])
    pictures = set()

    def has_words(readings):
        pictures.update(reading.picture.tobytes() for reading in readings)
        return [float(bool(reading.scripts["image_text"].words)) for reading in readings]

    effects = region_effects(Reading({"image_text": script}, picture), has_words)
    assert {effect.text: effect.score for effect in effects if effect.score} == {"top right": 1}
    assert len(pictures) == 2
