"""Are the explanations true of the model, and do they agree with people?"""

import random
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.inference.explain import score_subsets, shapley_values
from wvl.labels import NON_TOXIC, TOXIC
from wvl.media.text import Word, split_words
from wvl.post import MODALITIES, Post
from wvl.results.metrics import Floats, bootstrap, share
from wvl.results.reports import Cell, Report
from wvl.study import scenes
from wvl.study.context import Study
from wvl.training.compose import SUBSETS

DELETION_POSTS = 200
SPAN_POSTS = 200
COMPOSED_POSTS = 500
MARKED = 0.5  # a word is marked if it scores at least this share of the top word's score


def run(study: Study) -> None:
    Report(
        "Explanations, checked",
        "Deletion: Ibrohim test tweets of five words or more that the model calls toxic. Spans: "
        "toxic-spans test comments, by character F1 against the human spans; words scoring at "
        "least half of the top score are marked, and the two baselines mark as many. Attention is "
        "that of a blank picture on the text, over all heads. For comparison, the best supervised "
        "system of SemEval-2021 Task 5 reached 0.708 (their figure, on the whole test file). "
        "Composed posts are synthetic, with one toxic part among two or three.",
        ["Check", "Posts", "Result"],
        [*_deletion(study), *_spans(study), *_attribution(study)],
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


def _spans(study: Study) -> list[list[Cell]]:
    analyzer, rng = study.analyzer, np.random.default_rng(0)
    blank = study.work / "blank.png"
    scenes.picture("", [], "blank").save(blank)
    rows = []
    for text, spans in tqdm(
        study.test_rows("toxic-spans")[["text", "spans"]].head(SPAN_POSTS).to_numpy(), "spans"
    ):
        words = split_words(text)
        effects = -_scores(
            analyzer, text, NON_TOXIC
        )  # this source does not tell toxic from neutral
        count = int((effects >= MARKED * effects.max()).sum()) if effects.max() > 0 else 0
        attended = analyzer.analyze(Post(text, blank, image_text="")).attention["image", "text"]
        attention = np.zeros(len(words))
        for token, weight in zip(attended.keys, attended.weights.mean((0, 1)), strict=True):
            if token.word is not None:
                attention[token.word] = weight
        rankings = {
            "word effects": effects,
            "raw attention": attention,
            "random words": rng.random(len(words)),
        }
        rows.append(
            {
                f"Span F1: {name}": character_f1(
                    [words[at] for at in np.argsort(-scores)[:count]], spans
                )
                for name, scores in rankings.items()
            }
        )
    table = pd.DataFrame(rows)
    found = bootstrap(
        lambda w: dict(zip(table, w @ table.to_numpy() / w.sum(), strict=True)), list(table.index)
    )
    return [[name, len(table), estimate] for name, estimate in found.items()]


def character_f1(marked: Iterable[Word], spans: Iterable[int]) -> float:
    """As in the shared task: 1 if both are empty."""
    ours, theirs = {at for word in marked for at in range(word.start, word.end)}, set(spans)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def _attribution(study: Study) -> list[list[Cell]]:
    composer, fusion, rng = (
        study.material.composer("test"),
        study.analyzer.engine.fusion,
        random.Random(0),
    )
    rows: list[tuple[bool, bool, bool]] = []
    while len(rows) < COMPOSED_POSTS:
        sample = composer.of_words(rng, rng.choice([s for s in SUBSETS if len(s) > 1]))
        if sample.label == TOXIC and sample.culprit:
            subsets = score_subsets(sample.features, fusion)
            values = shapley_values(subsets, TOXIC, fusion.config.class_prior[0])
            gate = MODALITIES[int(fusion.score([sample.features])[1].argmax())]
            named = max(values, key=values.__getitem__)
            alone = {s.modalities[0]: s.label for s in subsets if len(s.modalities) == 1}
            known = [m for m, label in alone.items() if label == TOXIC] == [sample.culprit]
            rows.append((named == sample.culprit, gate == sample.culprit, known))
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
