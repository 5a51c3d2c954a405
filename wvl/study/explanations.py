"""Are the explanations true of the model, and do they agree with people?"""

import random
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.inference.explain import score_parts, shapley_values
from wvl.labels import NON_TOXIC, TOXIC
from wvl.media.text import Word, split_words
from wvl.post import CHANNELS, MODALITIES, Post
from wvl.result import PARTS
from wvl.results.intervals import Floats, bootstrap, share
from wvl.results.reports import Cell, Report
from wvl.study.attention import character_f1, marked_words
from wvl.study.context import Study, mean_of
from wvl.training.compose import SUBSETS

DELETION_POSTS = 30
SPAN_POSTS = 20
COMPOSED_POSTS = 300


def run(study: Study) -> None:
    Report(
        "Explanations, checked",
        "Deletion: Ibrohim test tweets of five words or more that the model calls toxic. Spans: "
        "toxic-spans test comments, by character F1 against the spans that people marked; words "
        "scoring at least half of the top score are marked. For comparison, the best supervised "
        "system of SemEval-2021 Task 5 reached 0.708 (their figure, on the whole test file). "
        "Composed posts are synthetic, with toxic words in one of two or three modalities.",
        ["Check", "Posts", "Result"],
        [*_deletion(study), _spans(study), *_attribution(study)],
        study.provenance,
    ).save(study.out, "explanations")


def _deletion(study: Study) -> list[list[Cell]]:
    analyzer, rng = study.analyzer, random.Random(0)
    tweets = study.test_rows("ibrohim2019").text.head(3 * DELETION_POSTS)
    before = analyzer.predict(Post(text) for text in tweets).assign(text=tweets.to_numpy())
    before = before[(before.predicted == TOXIC) & (before.text.map(split_words).map(len) >= 5)]
    before = before.head(DELETION_POSTS)
    top, chance = [], []
    for text in tqdm(before.text, "deletion"):
        words = split_words(text)
        ranked = np.argsort(-_scores(analyzer, text, TOXIC))
        top.append(Post(_without(text, [words[at] for at in ranked[:2]])))
        chance.append(Post(_without(text, rng.sample(words, 2))))
    falls = [
        before.p_toxic.to_numpy() - analyzer.predict(p).p_toxic.to_numpy() for p in (top, chance)
    ]
    found = bootstrap(
        lambda w: {
            "Fall in P(toxic): two highest-scoring words deleted": w @ falls[0] / w.sum(),
            "Fall in P(toxic): two random words deleted": w @ falls[1] / w.sum(),
            "Ratio of the two": (w @ falls[0]) / (w @ falls[1]),
        },
        before.id,
    )
    return [[name, len(before), estimate] for name, estimate in found.items()]


def _spans(study: Study) -> list[Cell]:
    scores = []
    rows = study.test_rows("toxic-spans").head(SPAN_POSTS)
    for text, spans in zip(tqdm(rows.text, "spans"), rows.spans, strict=True):
        # This source does not tell toxic from neutral.
        effects = -_scores(study.analyzer, text, NON_TOXIC)
        scores.append(character_f1(marked_words(split_words(text), list(effects)), spans))
    return ["Span F1: word effects", len(scores), mean_of(scores)]


def _attribution(study: Study) -> list[list[Cell]]:
    composer, fusion = study.encoded.composer("test"), study.analyzer.engine.fusion
    rng, several = random.Random(0), [subset for subset in SUBSETS if len(subset) > 1]
    rows: list[tuple[bool, bool, bool]] = []
    while len(rows) < COMPOSED_POSTS:
        sample = composer.of_words(rng, rng.choice(several))
        if sample.label != TOXIC or not sample.culprit:
            continue
        given = score_parts(sample.features, fusion)
        values = shapley_values(given, TOXIC, fusion.config.class_prior[0])
        named = max(values, key=values.__getitem__)
        right_words = PARTS[named] == sample.culprit and named in CHANNELS
        gate = MODALITIES[int(fusion.score([sample.features])[1].argmax())]
        toxic_alone = [p for p in values if given[p,][TOXIC] == max(given[p,].values())]
        known = [PARTS[part] for part in toxic_alone] == [sample.culprit]
        rows.append((right_words, gate == sample.culprit, known))
    table = np.array(rows)
    return [
        [f"{name} names the toxic part{which}", len(part), share(part[:, column])]
        for which, part in [("", table), (", where it alone is called toxic", table[table[:, 2]])]
        for column, name in enumerate(["Largest Shapley value", "Largest gate weight"])
    ]


def _scores(analyzer: Analyzer, text: str, label: str) -> Floats:
    """Each word's effect; 0 for those of a long text that lie outside the deciding window."""
    scores = np.zeros(len(split_words(text)))
    for effect in analyzer.explain(Post(text), label).words:
        scores[effect.word] = effect.score
    return scores


def _without(text: str, words: Sequence[Word]) -> str:
    for word in sorted(words, key=lambda word: -word.start):
        text = text[: word.start] + text[word.end :]
    return text
