"""Over a sample of a run: which heads matter, and whether gate and attention point to causes."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from wvl.analyzer import Analyzer
from wvl.errors import InputError
from wvl.evaluation.classifiers import Classifier
from wvl.evaluation.probes import check_files, post_of, probeable
from wvl.inference.set_effects import PostEffects, post_effects
from wvl.progress import Progress, silent
from wvl.results.folder import Results, sample_of
from wvl.results.heads import HeadEffects, with_two_parts
from wvl.results.intervals import Estimate, bootstrap, share
from wvl.results.reports import Cell, Report
from wvl.results.sheets import captioned

SAMPLE = 40
POSTS_AT_ONCE = 4
MIN_WORDS = 3  # for a post's words to be ranked


def study_attention(
    results: Results, classifier: Classifier, progress: Progress = silent, sample: int = SAMPLE
) -> HeadEffects:
    """On at most `sample` of the posts that have two parts, between which there is attention."""
    if not isinstance(classifier, Analyzer):
        raise InputError("Heads, gate and attention are our network's, and this model has none.")
    table = probeable(results, classifier)
    table = sample_of(table[with_two_parts(table)], sample)
    check_files(results, table, classifier)
    measured = _measure(table, classifier, progress)
    effects = _head_rows(table, measured)
    if effects.empty:
        raise InputError(
            "None of these posts has attention to study. It runs between parts, such as a text "
            "and a picture."
        )
    agreement = _agreement(list(measured.values()))
    return HeadEffects(effects, captioned(agreement, results, results.rule(), len(measured)))


def _measure(table: pd.DataFrame, analyzer: Analyzer, progress: Progress) -> dict[int, PostEffects]:
    """By each post's index in the run. One that can no longer be read is left out."""
    measured: dict[int, PostEffects] = {}
    for start in range(0, len(table), POSTS_AT_ONCE):
        progress("Switching off each head", start / len(table))
        rows = table.iloc[start : start + POSTS_AT_ONCE]
        readings, read = analyzer.read_batch([post_of(row) for row in rows.to_dict("records")])
        readable = np.flatnonzero(read.error == "")
        effects = analyzer._run(post_effects, [readings[at] for at in readable])
        measured.update(zip(rows.index[readable], effects, strict=True))
    return measured


def _head_rows(table: pd.DataFrame, measured: dict[int, PostEffects]) -> pd.DataFrame:
    rows = []
    for row, post in measured.items():
        for direction, changes in post.heads.items():
            name = " → ".join(direction)
            for head, change in enumerate(changes):
                lesson = post.lessons[direction][head]
                rows.append([row, table.id[row], name, head + 1, lesson, change])
    return pd.DataFrame(rows, columns=["row", "id", "direction", "head", "lesson", "change"])


def _agreement(posts: list[PostEffects]) -> Report:
    note = (
        "Effects are on P(toxic), and a word's is the size of the change when it is deleted. "
        "Intervals are 95%: Wilson's for shares, and by bootstrap for the mean correlation."
    )
    columns = ["Question", "Posts", "Agreement", "By chance"]
    rows = [*_gate_rows(posts), *_word_rows(posts)]
    return Report("Do gate and attention point to causes?", note, columns, rows)


def _gate_rows(posts: list[PostEffects]) -> list[list[Cell]]:
    mixed = [post for post in posts if len(post.gate) > 1]
    if not mixed:
        return []
    hits = [_largest(post.gate) == _largest(post.shapley) for post in mixed]
    chance = Estimate(float(np.mean([1 / len(post.gate) for post in mixed])))
    question = "The gate is highest on the modality with the largest Shapley value"
    return [[question, len(mixed), share(hits), chance]]


def _word_rows(posts: list[PostEffects]) -> list[list[Cell]]:
    pairs = [(post.attention, np.abs(post.deletion)) for post in posts if _can_be_ranked(post)]
    if not pairs:
        return []
    hits = [bool(np.argmax(attention) == effects.argmax()) for attention, effects in pairs]
    chance = Estimate(float(np.mean([1 / len(effects) for _, effects in pairs])))
    correlations = np.array([spearmanr(*pair).statistic for pair in pairs])
    found = bootstrap(
        lambda weights: {"mean": float(np.average(correlations, weights=weights))},
        np.arange(len(pairs)),
    )
    return [
        ["The most attended word has the largest effect", len(pairs), share(hits), chance],
        ["Rank correlation of attention and effect", len(pairs), found["mean"], Estimate(0.0)],
    ]


def _largest(values: dict[str, float]) -> str:
    return max(values, key=values.__getitem__)


def _can_be_ranked(post: PostEffects) -> bool:
    is_varied = len(set(post.attention)) > 1 and len(set(map(abs, post.deletion))) > 1
    return len(post.attention) >= MIN_WORDS and is_varied
