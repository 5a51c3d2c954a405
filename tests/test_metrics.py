import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from wvl.labels import LABELS
from wvl.results.baselines import tfidf
from wvl.results.metrics import Estimate, estimates, natural_task, score
from wvl.results.reports import Report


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
    found = estimates(score(["toxic"] * 3, [[0.8, 0.1, 0.1]] * 3))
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
    assert r"=50\%\_x & 1,200 & 0.500 [0.400, 0.600]" in report.to_latex()
