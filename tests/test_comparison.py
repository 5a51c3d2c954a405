"""Two runs on the same posts."""

import numpy as np
import pandas as pd
import pytest
from made import result_folder
from scipy import stats
from sklearn import metrics as sk

from wvl.errors import InputError
from wvl.figures import charts
from wvl.results.comparison import compare
from wvl.results.folder import Results

T, C = "toxic", "non-toxic"


@pytest.fixture
def run(tmp_path):
    def make(labels, said, **columns):
        folder = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        return Results.read(result_folder(folder, labels, said, **columns))

    return make


def foreign(folder, **columns):
    """Another model's folder, which flags the posts that `predicted` says."""
    folder.mkdir()
    table = pd.DataFrame({"p_toxic": 0.3, "p_neutral": 0, "p_non_toxic": 0.7} | columns)
    table.to_csv(folder / "predictions.csv", index=False)
    return Results.read(folder)


def test_a_comparison_agrees_with_scipy_and_scikit_learn(run):
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.4
    site = rng.choice(["a", "b", "c"], 300)
    before = truth ^ (rng.random(300) < np.where(site == "a", 0.6, 0.1))
    after = truth ^ (rng.random(300) < np.where(site == "b", 0.4, 0.1))
    labels, *said = (np.where(flags, T, C) for flags in (truth, before, after))
    both = compare(run(labels, said[0], site=site), run(labels, said[1], site=site))

    fixed, broken = (before != truth) & (after == truth), (before == truth) & (after != truth)
    assert list(both.fixed.index) == list(np.flatnonzero(fixed))
    assert list(both.broken.index) == list(np.flatnonzero(broken))
    assert len(both.flipped) == (before != after).sum()
    assert both.p_value == pytest.approx(stats.binomtest(fixed.sum(), len(both.flipped)).pvalue)
    gain = sk.f1_score(truth, after, average="macro") - sk.f1_score(truth, before, average="macro")
    assert both.differences["macro_f1"].value == pytest.approx(gain, abs=1e-6)
    change = fixed.astype(float) - broken
    theirs = stats.bootstrap((change,), np.mean, n_resamples=999, method="percentile", rng=0)
    ours = both.differences["accuracy"]
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval), abs=0.015)
    assert (both.slices.value.iloc[0], both.slices.value.iloc[-1]) == ("a", "b")
    assert "site=a" in str(both)

    curves = charts.roc(dict(zip(both.names, both.verdicts, strict=True))).data
    areas = [sk.auc(curve.x, curve.y) for curve in curves]
    assert areas == pytest.approx([sk.roc_auc_score(truth, x) for x in (before, after)], abs=1e-4)


@pytest.mark.parametrize("classes", [[T, C], [T, "neutral", C]])
def test_the_permutation_test_agrees_with_scipy(run, classes):
    rng = np.random.default_rng(1)
    truth = np.resize(classes, 9)
    before, after = np.where(rng.random(9) < 0.8, truth, C), rng.choice(classes, 9)
    both = compare(run(truth, before), run(truth, after))

    def gain(*said):
        first, second = (sk.f1_score(truth, np.take(classes, x), average="macro") for x in said)
        return second - first

    codes = [[classes.index(label) for label in said] for said in (before, after)]
    exact = stats.permutation_test(codes, gain, permutation_type="samples").pvalue
    assert 0.01 < exact < 0.9
    assert both.macro_f1_p_value == pytest.approx(exact, abs=0.01)


def test_the_permutation_test_swaps_whole_groups(run):
    labels, group = [T] * 20 + [C] * 20, ["a"] * 10 + ["b"] * 10 + ["c"] * 20
    assert compare(run(labels, labels), run(labels, [C] * 40)).macro_f1_p_value < 0.001
    grouped = compare(run(labels, labels, group=group), run(labels, [C] * 40, group=group))
    assert grouped.macro_f1_p_value == pytest.approx(0.5, abs=0.01)


def test_a_run_does_not_differ_from_itself(run):
    both = compare(*[run([T, C, C], [T, T, C])] * 2)
    assert both.macro_f1_p_value == 1
    assert (len(both.flipped), both.p_value, both.differences["accuracy"].high) == (0, 1, 0)


def test_runs_without_labels_still_show_their_flips(run):
    both = compare(run([""] * 3, [T, C, C]), run([""] * 3, [T, T, "neutral"]))
    assert (list(both.flipped.id), len(both.fixed), both.report.rows) == (["p1", "p2"], 0, [])
    assert "2 of 3 posts flip" in str(both)


def test_unrelated_posts_under_the_same_ids_are_refused(run):
    labels = [T, C] * 10
    one = run(labels, labels, text=["ok", *(f"tweet {n}" for n in range(19))])
    other = run(labels, labels, text=[*(f"review {n}" for n in range(19)), "ok"])
    with pytest.raises(InputError, match="do not hold the same posts"):
        compare(one, other)


def test_posts_are_matched_by_content_whatever_their_ids_and_order(run):
    one = run([T, C, C, T], [T, C, T, T], text=list("abcc"))
    other = run([C, C, T, C], [C, C, C, C], text=list("cbax"))
    both = compare(one, other)
    assert list(both.posts.text) == list("abc")
    assert (list(both.fixed.text), list(both.broken.text)) == (["c"], ["a"])
    assert len(both.notes) == 2


def test_a_file_without_posts_is_matched_by_id_only_where_that_is_safe(run, tmp_path):
    ours = run([T, C, T], [T, C, C], id=["1", "2", "3"])
    both = compare(ours, foreign(tmp_path / "right", id=[3, 2, 1], predicted=[T, C, T]))
    assert list(both.fixed.id) == ["3"]
    assert "by id alone" in both.notes[0]
    for name, columns in {
        "in one and not the other": {"id": [0, 1, 2]},
        "row numbers": {"id": [1, 2]},
        "opposite labels": {"id": [1, 2, 3], "label": [C, T, T]},
    }.items():
        with pytest.raises(InputError, match=name):
            compare(ours, foreign(tmp_path / name, predicted=T, **columns))


def test_another_models_own_decisions_count_until_a_threshold_is_set(tmp_path):
    p = np.array([0.4, 0.3, 0.1, 0.05])
    tuned = foreign(
        tmp_path / "tuned",
        id=list("abcd"),
        label=[T, T, C, C],
        predicted=[T, T, C, C],
        p_toxic=p,
        p_non_toxic=1 - p,
    )
    assert tuned.judge().estimates["accuracy"].value == 1
    assert tuned.judge(threshold=0.5).estimates["accuracy"].value == 0.5
