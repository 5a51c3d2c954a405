"""What a model has to beat: the commonest class, and character TF-IDF."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from wvl.labels import (
    FLAGGED,
    LABELS,
    NEUTRAL,
    NON_TOXIC,
    NOT_TOXIC,
    PROBABILITY_COLUMNS,
    TOXIC,
    allowed,
)
from wvl.media.text import clean
from wvl.results.intervals import Floats
from wvl.results.runs import TFIDF_COLUMNS
from wvl.results.verdicts import Verdicts

NAMES = {"majority": "Majority class", "tfidf": "TF-IDF"}
FOLDS = 5
MIN_POSTS = 20
MAX_POSTS = 20_000  # to fit on, in one fold


def baselines_of(verdicts: Verdicts) -> dict[str, Verdicts]:
    """The baselines on the same posts and task. TF-IDF is there if the run holds its answers."""
    posts = verdicts.table.filter(["label", "error", "group", *TFIDF_COLUMNS])
    rule = replace(verdicts.rule, threshold=None)
    commonest = verdicts.scored.possible.sum(0).argmax()
    # The last class of every task holds non-toxic, and the first holds toxic.
    label = NON_TOXIC if commonest == len(rule.names) - 1 else LABELS[commonest]
    always = dict(zip(PROBABILITY_COLUMNS, map(float, allowed(label)), strict=True))
    found = {"majority": rule.judge(posts.assign(**always))}
    if TFIDF_COLUMNS[0] in posts and posts[TFIDF_COLUMNS[0]].notna().any():
        renamed = posts.rename(columns=dict(zip(TFIDF_COLUMNS, PROBABILITY_COLUMNS, strict=True)))
        found["tfidf"] = rule.judge(renamed.dropna(subset=PROBABILITY_COLUMNS))
    return found


def tfidf(texts: Sequence[str], labels: Sequence[str], unseen: Sequence[str]) -> Floats:
    """Probabilities for `unseen`, from character 2-5-grams and logistic regression."""
    counts = _ngram_counts([*texts, *unseen])
    return _fit_and_predict(counts[: len(texts)], labels, counts[len(texts) :])


def tfidf_out_of_fold(
    words: "pd.Series[str]", labels: "pd.Series[str]", groups: "pd.Series"
) -> Floats | None:
    """Each post's probabilities from a model of the other posts; None if they are too few."""
    if len(words) < MIN_POSTS or groups.nunique() < FOLDS:
        return None
    counts = _ngram_counts(list(words))
    probabilities = np.zeros((len(words), len(LABELS)))
    for seen, unseen in GroupKFold(FOLDS, shuffle=True, random_state=0).split(words, groups=groups):
        seen = np.random.default_rng(0).permutation(seen)[:MAX_POSTS]
        taught = list(labels.iloc[seen])
        probabilities[unseen] = _fit_and_predict(counts[seen], taught, counts[unseen])
    return probabilities


def _ngram_counts(texts: Sequence[str]) -> Any:
    """Sparse: [texts, n-grams]. The full stop gives a text with no words some too."""
    vectorizer = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5))
    return vectorizer.fit_transform([clean(text) + " ." for text in texts])


def _fit_and_predict(counts: Any, labels: Sequence[str], unseen_counts: Any) -> Floats:
    """It asks "flagged or clean?" and then "toxic or neutral?", so that set labels teach it too."""
    known = counts.getnnz(0) > 0  # n-grams of the unseen texts alone must not count
    weighting = TfidfTransformer(sublinear_tf=True)
    seen = weighting.fit_transform(counts[:, known])
    unseen = weighting.transform(unseen_counts[:, known])

    def chance(yes: list[str], no: list[str]) -> Floats:
        rows = np.isin(labels, yes + no)
        answers = np.isin(labels, yes)[rows]
        if len(set(answers)) < 2:
            return np.full(unseen.shape[0], float(answers.all()))
        model = LogisticRegression(C=10, solver="liblinear", dual=True, random_state=0)
        return np.asarray(model.fit(seen[rows], answers).predict_proba(unseen)[:, 1])

    flagged = chance([TOXIC, NEUTRAL, FLAGGED], [NON_TOXIC, NOT_TOXIC])
    toxic = chance([TOXIC], [NEUTRAL])
    return np.stack([flagged * toxic, flagged * (1 - toxic), 1 - flagged], 1)
