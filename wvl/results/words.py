"""The words that go with false alarms and with misses."""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import CountVectorizer

from wvl.post import CHANNELS
from wvl.results.folder import Results, sample_of
from wvl.results.intervals import SIGNIFICANCE, Estimate, proportion
from wvl.results.reports import Cell, Report, show_p
from wvl.results.sheets import captioned
from wvl.results.verdicts import FALSE_ALARM, MISS, Verdicts

WORD = r"\b\w\w+\b"
MIN_POSTS = 3  # with the word, for it to be tried
SAMPLE = 10_000
WORDS_SHOWN = 10  # for each kind of error
_COLUMNS = ["kind", "word", "posts", "errors", "rate_with", "rate_without", "p_value"]


def all_words(table: pd.DataFrame) -> "pd.Series[str]":
    """Each post's words: typed, printed and spoken."""
    first, *others = (table[channel] for channel in CHANNELS)
    return first.str.cat(others, sep=" ").str.strip()


def error_words(verdicts: Verdicts, count: int = WORDS_SHOWN) -> pd.DataFrame:
    """For each kind of error, the words whose posts have it more often than the other posts do.

    False alarms are sought among the posts that are not of the worst class, and misses among those
    that are. `p_value` is Fisher's, one-sided, times the number of words tried. It shows that a
    word goes with the errors, not that it causes them.
    """
    table, scored = verdicts.table, verdicts.scored
    at_risk = {
        FALSE_ALARM: table[~scored.possible[:, 0]],
        MISS: table[scored.possible[:, 0] & scored.single],
    }
    parts = [_counts(posts, kind) for kind, posts in at_risk.items()]
    tried = pd.concat(parts, ignore_index=True)
    found = tried[tried.p_value < 1].sort_values(["kind", "p_value"], kind="stable")
    found = found.groupby("kind").head(count).reset_index(drop=True)
    found["p_value"] = np.minimum(1, found.p_value * len(tried))
    return found.assign(significant=found.p_value < SIGNIFICANCE)


def word_report(results: Results, verdicts: Verdicts, words: pd.DataFrame) -> Report:
    """What `error_words` or `wvl.evaluation.word_tests.tested_words` returned, in its order."""
    is_tested = "fixed" in words
    rows: list[list[Cell]] = []
    for word in words.to_dict("records"):
        rates = [proportion(word["errors"], word["posts"]), Estimate(word["rate_without"])]
        rows.append([word["word"], word["kind"], word["posts"], *rates, show_p(word["p_value"])])
        if is_tested:
            rows[-1].append(proportion(word["fixed"], word["tested"]))
    columns = ["Word", "Error", "Posts", "Rate with it", "Rate without", "p"]
    note = (
        "p is Fisher's, multiplied by the number of words tried: above 0.05, a row may well be "
        "chance. Intervals are Wilson's, 95%."
    )
    if is_tested:
        columns.append("Fixed by deleting it")
        note += " A word causes the errors that go away when it is deleted."
    report = Report("Words behind the errors", note, columns, rows)
    return captioned(report, results, verdicts.rule, len(verdicts.table))


def _counts(posts: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A row for each word tried. One with no more than its share of the errors gets a p of 1."""
    posts = sample_of(posts, SAMPLE)
    vectorizer = CountVectorizer(binary=True, token_pattern=WORD, min_df=MIN_POSTS)
    try:
        holds = vectorizer.fit_transform(all_words(posts))
    except ValueError:  # no word is in enough posts
        return pd.DataFrame({name: [] for name in _COLUMNS}).astype({"posts": int, "errors": int})
    is_error = (posts.outcome == kind).to_numpy()
    with_word, errors = holds.getnnz(0), holds[is_error].getnnz(0)
    rate_with = errors / with_word
    rate_without = (is_error.sum() - errors) / np.maximum(1, len(posts) - with_word)
    worse = (rate_with > rate_without) & (errors > 1)
    p_value = np.ones(len(errors))
    p_value[worse] = hypergeom.sf(errors[worse] - 1, len(posts), is_error.sum(), with_word[worse])
    words = vectorizer.get_feature_names_out()
    values = [kind, words, with_word, errors, rate_with, rate_without, p_value]
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
