from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import MANIFEST, result_folder
from scipy import stats
from sklearn import metrics as sk

from wvl.labels import LABELS
from wvl.results.baselines import tfidf
from wvl.results.folder import Results
from wvl.results.groups import by_group
from wvl.results.intervals import Estimate, proportion
from wvl.results.metrics import estimates, natural_task, score
from wvl.results.reports import Report
from wvl.results.sheets import class_report, matrix_report, overall_report
from wvl.results.summary import metrics_of

T, N, C = LABELS


def drawn(seed, count=60):
    rng = np.random.default_rng(seed)
    votes = rng.integers(1, 6, (count, 3))  # few values, so that there are ties
    truth = np.r_[0, 1, 2, rng.integers(0, 3, count - 3)]
    return truth, votes / votes.sum(1, keepdims=True), rng.integers(1, 4, count).astype(float)


@given(st.integers(0, 10**6))
def test_three_class_metrics_equal_scikit_learns(seed):
    truth, p, weights = drawn(seed)
    ours = score([LABELS[i] for i in truth], p).measure(weights)
    said, weighted = p.argmax(1), {"sample_weight": weights}
    assert ours["accuracy"] == pytest.approx(sk.accuracy_score(truth, said, **weighted))
    for average in ("macro", "micro"):
        assert ours[f"{average}_f1"] == pytest.approx(
            sk.f1_score(truth, said, average=average, **weighted)
        )
    assert ours["roc_auc"] == pytest.approx(
        sk.roc_auc_score(truth, p, multi_class="ovr", **weighted)
    )
    theirs = sk.precision_recall_fscore_support(truth, said, **weighted)
    for metric, values in zip(("precision", "recall", "f1"), theirs, strict=False):
        assert [ours[f"{name}/{metric}"] for name in LABELS] == pytest.approx(values)


@given(st.integers(0, 10**6))
def test_a_two_way_source_is_scored_on_the_summed_probability(seed):
    truth, p, _ = drawn(seed)
    labels = np.array(["toxic", "toxic|neutral", "non-toxic"])[truth]
    assert natural_task(labels) == "flagged or clean"
    ours, flagged = score(labels, p).measure(), p[:, 0] + p[:, 1]
    assert ours["flagged/roc_auc"] == pytest.approx(sk.roc_auc_score(truth < 2, flagged))
    assert ours["roc_auc"] == pytest.approx(ours["flagged/roc_auc"])
    assert ours["macro_f1"] == pytest.approx(
        sk.f1_score(truth < 2, flagged >= 0.5, average="macro")
    )


def test_a_set_is_right_when_it_holds_the_prediction():
    p = [[0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.1, 0.8, 0.1]]
    assert score(["toxic|neutral", "toxic|neutral", "neutral"], p).measure()["accuracy"] == 2 / 3


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    p = [[0.95, 0.05, 0]] * 4 + [[0.2, 0.15, 0.65]] * 4
    labels = ["toxic"] * 3 + ["neutral"] + ["non-toxic"] * 4
    assert score(labels, p).measure()["calibration_error"] == pytest.approx((0.2 + 0.35) / 2)


def test_what_is_undefined_is_none_and_shown_so():
    found = estimates(score(["toxic"] * 3, [[0.8, 0.1, 0.1]] * 3, "three classes"))
    assert found["accuracy"].value == 1
    assert (
        found["roc_auc"] == found["neutral/recall"] == found["neutral/precision"] == Estimate(None)
    )
    assert "undefined" in Report("", "", ["AUC"], [[found["roc_auc"]]]).to_latex()


def test_copies_of_a_post_narrow_the_interval_only_if_they_are_not_grouped():
    truth, p, _ = drawn(0)
    scored = score([LABELS[i] for i in np.repeat(truth, 16)], np.repeat(p, 16, 0))
    alone, grouped = (
        estimates(scored, g)["accuracy"] for g in (None, pd.Series(np.repeat(range(60), 16)))
    )
    error = np.sqrt(grouped.value * (1 - grouped.value) / 60)
    assert grouped.high - grouped.low == pytest.approx(2 * 1.96 * error, rel=0.2)
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * error / 4, rel=0.2)


def test_tfidf_learns_from_set_labels():
    texts, labels = ["aaa x", "bbb x", "ccc x", "ddd x"] * 5, [*LABELS, "toxic|neutral"] * 5
    chances = tfidf(texts, labels, ["aaa x", "bbb x", "ccc x", "ddd x"])
    assert list(chances.argmax(1)[:3]) == [0, 1, 2]
    assert chances[3, 2] < 0.2


def test_a_table_downloads_with_its_numbers_and_escapes_its_text():
    report = Report("t", "", ["Tag", "Posts", "Share"], [["=50%_x", 1200, Estimate(0.5, 0.4, 0.6)]])
    assert report.to_csv().splitlines() == [
        "Tag,Posts,Share,Share low,Share high",
        "'=50%_x,1200,0.5,0.4,0.6",
    ]
    assert r"=50\%\_x & 1,200 & 0.500 " in report.to_latex()


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ([T, C], "toxic or not"),
        ([T, N], "toxic or not"),
        ([T, "neutral|non-toxic", ""], "toxic or not"),
        ([N, C], "flagged or clean"),
        ([T, "toxic|neutral", C], "flagged or clean"),
        ([T, N, C], "three classes"),
        (["toxic|neutral", "neutral|non-toxic"], "three classes"),
    ],
)
def test_the_labels_decide_the_task(labels, task):
    assert natural_task(labels) == task


def test_two_classes_are_scored_on_two_and_keep_the_users_names(tmp_path):
    manifest = replace(MANIFEST, label_names={T: "kasar", C: "aman"})
    labels, said = [T, T, T, C, C, C, C], [T, T, N, N, N, C, T]
    results = Results.read(result_folder(tmp_path, labels, said, manifest=manifest))
    verdicts = results.judge()
    assert verdicts.matrix.to_dict("index") == {
        "kasar": {"kasar": 2, "aman": 1},
        "aman": {"kasar": 1, "aman": 3},
    }
    assert "Neutral counts as not toxic" in verdicts.rule.sentence
    assert list(verdicts.rule.other_tasks) == ["flagged or clean"]
    assert results.judge("flagged or clean").matrix.to_numpy().tolist() == [[3, 0], [3, 1]]

    truth, flagged = np.equal(labels, T), np.equal(said, T)
    metrics = metrics_of(results)
    assert metrics["macro_f1"] == pytest.approx(sk.f1_score(truth, flagged, average="macro"), 1e-5)
    assert [(key, one["name"]) for key, one in metrics["per_class"].items()] == [
        (T, "kasar"),
        (C, "aman"),
    ]
    overall = overall_report(results, verdicts)
    assert overall.columns == ["Metric", "This model", "Majority class"]
    assert overall.rows[1][2].value == pytest.approx(4 / 7, 1e-5)
    assert matrix_report(results, verdicts, rates=True).to_csv().splitlines()[2] == "aman,0.25,0.75"


def test_every_figure_follows_from_the_matrix_where_labels_are_sets(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.choice([*LABELS, "toxic|neutral", "neutral|non-toxic"], 200)
    results = Results.read(result_folder(tmp_path, labels, rng.choice(LABELS, 200)))
    verdicts = results.judge()
    matrix, square = verdicts.matrix, verdicts.matrix.loc[list(LABELS)]
    assert matrix.to_numpy().sum() == 200
    for name, posts, precision, recall, *_ in class_report(results, verdicts).rows:
        assert posts == square.loc[name].sum()
        assert recall.value == pytest.approx(square.loc[name, name] / posts, abs=1e-6)
        assert precision.value == pytest.approx(square.loc[name, name] / square[name].sum(), 1e-5)
    right = sum(matrix.loc[row, said] for row in matrix.index for said in row.split("|"))
    assert verdicts.estimates["accuracy"].value == pytest.approx(right / 200)


def test_a_slice_with_one_class_has_no_macro_f1_or_precision():
    found = estimates(score([T] * 4, [[0.8, 0.1, 0.1]] * 3 + [[0.1, 0.1, 0.8]]))
    assert found["macro_f1"] == found["toxic/precision"] == found["toxic/f1"] == Estimate(None)
    assert found["toxic/recall"].value == 0.75


def test_a_class_that_no_label_has_does_not_lower_macro_f1():
    said = np.array([0, 0, 1, 2, 2, 1])
    ours = score([T, T, T, C, C, C], np.eye(3)[said], "three classes").measure()["macro_f1"]
    assert ours == sk.f1_score([0, 0, 0, 2, 2, 2], said, labels=[0, 2], average="macro")


@pytest.mark.parametrize("count", [8, 300, 3000, 8000])
def test_every_interval_holds_its_estimate_even_for_a_calibrated_model(count):
    rng = np.random.default_rng(count)
    p = rng.random(count)
    labels = np.where(rng.random(count) < p, T, C)
    for found in estimates(score(labels, np.stack([p, 0 * p, 1 - p], 1))).values():
        assert 0 <= found.low <= found.value <= found.high <= 1


@pytest.mark.parametrize("count", [400, 8000], ids=["bootstrap", "jackknife"])
def test_intervals_agree_with_scipys_bootstrap(count):
    truth, p, _ = drawn(1, count)
    ours = estimates(score(np.array(LABELS)[truth], p))["accuracy"]
    right = (truth == p.argmax(1)).astype(float)
    theirs = stats.bootstrap((right,), np.mean, n_resamples=999, method="percentile", rng=0)
    low, high = theirs.confidence_interval
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.15 * (high - low))


@given(st.integers(0, 40), st.integers(1, 40))
def test_a_proportion_has_scipys_wilson_interval(hits, more):
    for count in (hits + more, max(hits, 1)):
        ours, theirs = proportion(hits, count), stats.binomtest(hits, count)
        assert (ours.low, ours.high) == pytest.approx(theirs.proportion_ci(method="wilson"))


def test_groups_have_their_own_rates(tmp_path):
    labels, said = [C, C, C, T, T, T, ""], [T, T, C, T, C, C, T]
    results = Results.read(result_folder(tmp_path, labels, said, target=list("aaaabbb")))
    groups = by_group(results.rule(), results.table, results.table.target)
    assert list(groups.posts) == [4, 3]
    assert list(groups.flag_rate) == [3 / 4, 1 / 3]
    assert list(groups.miss_rate) == [0, 1]
    assert groups.false_alarm_rate["a"] == 2 / 3
    assert groups.false_alarm_rate_low["a"] == pytest.approx(proportion(2, 3).low)
    assert np.isnan(groups.false_alarm_rate["b"])


def test_a_format_1_run_with_two_classes_is_scored_on_two(released):
    results = Results.read(released / "results" / "two-classes")
    truth, flagged = results.table.label == T, results.table.p_toxic >= 0.5
    expected = sk.f1_score(truth, flagged, average="macro")
    assert metrics_of(results)["macro_f1"] == pytest.approx(expected, abs=1e-6)
