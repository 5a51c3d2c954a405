"""Every figure of a run on real posts, against scikit-learn and SciPy."""

from itertools import compress

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import wvl as api
from wvl.media.text import clean
from wvl.results.baselines import tfidf

POSTS = 280  # half to fit a classifier on, and half to score
# Each set's file, its columns of texts and labels, and the label that is toxic.
SETS = {
    "ibrohim2019": ("re_dataset.csv", "Tweet", "HS", "1"),
    "codemixed": ("codemixed_indojawa_final.csv", "tweet", "anotasi_final", "hate"),
    "group-tweets": ("multimodal_tweets_dataset.csv", "tweet_text", "anotasi", "hate"),
    "tiktok": ("comments.csv", "Text", "Label", "1"),
    "hatecheck": ("test_suite_cases.csv", "test_case", "label_gold", "hateful"),
    "multioff": ("Training_meme_dataset.csv", "sentence", "label", "offensive"),
}


@pytest.fixture(scope="module", params=SETS)
def scored(request, public_data, tmp_path_factory):
    """A run, with each post's truth and its probability as scikit-learn has them."""
    file, text, label, toxic = SETS[request.param]
    rows = pd.read_csv(public_data / request.param / file, dtype=str, encoding_errors="replace")
    rows = rows[[text, label]].dropna().sample(POSTS, random_state=0)
    train, test = rows[: POSTS // 2], rows[POSTS // 2 :]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100, class_weight="balanced"))
    model.fit(train[text], train[label] == toxic)
    run = api.evaluate(
        test.assign(long=test[text].str.len() > test[text].str.len().median()),
        tmp_path_factory.mktemp("run"),
        lambda texts: model.predict_proba(texts)[:, 1],
        text_column=text,
        label_column=label,
        labels={name: "toxic" if name == toxic else "non-toxic" for name in set(rows[label])},
    )
    assert next(iter(run.metrics["confusion"])) == toxic
    chances = model.predict_proba(run.posts.text)[:, 1].round(6)
    return run, (test[label] == toxic).to_numpy(), chances


def test_the_metrics(scored):
    run, truth, chances = scored
    said = chances >= 0.5
    expected = {
        "accuracy": sk.accuracy_score(truth, said),
        "macro_f1": sk.f1_score(truth, said, average="macro"),
        "micro_f1": sk.f1_score(truth, said, average="micro"),
        "roc_auc": sk.roc_auc_score(truth, chances),
    }
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    *by_class, _ = sk.precision_recall_fscore_support(truth, said, labels=[True, False])
    for metric, values in zip(("precision", "recall", "f1"), by_class, strict=True):
        ours = [one[metric]["value"] for one in run.metrics["per_class"].values()]
        assert ours == pytest.approx(values, abs=1e-5)
    majority = run.metrics["baselines"]["majority"]["accuracy"]
    assert majority == pytest.approx(max(truth.mean(), 1 - truth.mean()), abs=1e-5)

    right = (truth == said).astype(float)
    theirs = stats.bootstrap((right,), np.mean, n_resamples=999, method="percentile", rng=0)
    assert run.metrics["intervals"]["accuracy"] == pytest.approx(
        theirs.confidence_interval, abs=0.02
    )


def test_the_baseline(scored):
    run, truth, _ = scored
    texts = [f"{clean(text)} ." for text in run.posts.text]
    model = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
        LogisticRegression(C=10, solver="liblinear", dual=True, random_state=0),
    )
    seen, unseen = np.arange(len(texts)) % 5 > 0, np.arange(len(texts)) % 5 == 0
    train, test = list(compress(texts, seen)), list(compress(texts, unseen))
    expected = model.fit(train, truth[seen]).predict_proba(test)[:, 1]
    ours = tfidf(
        list(run.posts.text[seen]), list(run.posts.label[seen]), list(run.posts.text[unseen])
    )
    assert ours[:, 0] == pytest.approx(expected, abs=1e-6)


def test_the_figures(scored):
    run, truth, chances = scored
    said, confidence = chances >= 0.5, np.maximum(chances, 1 - chances)
    matrix = sk.confusion_matrix(truth, said, labels=[True, False])
    assert np.array_equal(run.figure("confusion").data[0].z, matrix)
    (roc,) = run.figure("roc").data
    assert sk.auc(roc.x, roc.y) == pytest.approx(sk.roc_auc_score(truth, chances), abs=1e-4)
    (curve,) = run.figure("precision_recall").data
    for recall, precision, cut in list(zip(curve.x, curve.y, curve.customdata, strict=True))[::25]:
        assert recall == pytest.approx(sk.recall_score(truth, chances >= cut), abs=1e-4)
        assert precision == pytest.approx(sk.precision_score(truth, chances >= cut), abs=1e-4)

    right, mean = calibration_curve(truth == said, confidence, n_bins=10)
    (reliability,) = run.figure("reliability").data
    assert [*reliability.x, *reliability.y] == pytest.approx([*mean, *right], abs=1e-5)
    counts, _ = np.histogram(confidence, 10, (0, 1))
    error = np.average(abs(right - mean), weights=counts[counts > 0])
    assert run.metrics["calibration_error"] == pytest.approx(error, abs=1e-5)


def test_the_groups_and_the_words(scored):
    run, truth, chances = scored
    said = chances >= 0.5
    for value, group in run.by("long").iterrows():
        inside = (run.posts.long == value).to_numpy()
        for rate, events in {
            "flag_rate": said[inside],
            "false_alarm_rate": said[inside & ~truth],
            "miss_rate": ~said[inside & truth],
        }.items():
            interval = stats.binomtest(events.sum(), len(events)).proportion_ci(method="wilson")
            ours = group[[rate, f"{rate}_low", f"{rate}_high"]]
            assert list(ours) == pytest.approx([events.mean(), *interval])

    words = run.words(test=False)
    assert len(words) > 0
    for word in words.itertuples():
        at_risk = truth == (word.kind == "miss")
        holds = run.posts.text.str.lower().str.findall(r"\w+").map(lambda x, w=word: w.word in x)
        cells = sk.confusion_matrix(holds[at_risk], (said != truth)[at_risk], labels=[True, False])
        assert (word.posts, word.errors) == (cells[0].sum(), cells[0, 0])
        assert word.p_value >= stats.fisher_exact(cells, "greater").pvalue


def test_the_comparison(scored, tmp_path):
    run, truth, chances = scored
    others = chances**3
    pd.DataFrame({"text": run.posts.text, "score": others}).to_csv(tmp_path / "a.csv", index=False)
    both = api.compare(run, tmp_path / "a.csv")
    before, after = chances >= 0.5, others >= 0.5
    fixed, flipped = ((before != truth) & (after == truth)).sum(), (before != after).sum()
    assert (len(both.fixed), len(both.flipped)) == (fixed, flipped)
    assert both.p_value == pytest.approx(stats.binomtest(fixed, flipped).pvalue)
    gain = sk.f1_score(truth, after, average="macro") - sk.f1_score(truth, before, average="macro")
    assert both.differences["macro_f1"].value == pytest.approx(gain, abs=1e-5)
