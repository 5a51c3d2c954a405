"""Whether the words that go with errors cause them: each is deleted, and the posts scored again."""

import pandas as pd

from wvl.evaluation.changes import PARTS, WORD_PARTS, word_replacer
from wvl.evaluation.classifiers import Classifier
from wvl.evaluation.probes import probeable, rescore
from wvl.progress import Progress, silent
from wvl.results.folder import Results
from wvl.results.verdicts import Verdicts
from wvl.results.words import all_words, error_words

ERRORS_TESTED = 20  # for each word


def tested_words(
    results: Results, verdicts: Verdicts, classifier: Classifier, progress: Progress = silent
) -> pd.DataFrame:
    """`error_words`, with how many of a word's errors were `tested` and `fixed` by deleting it.

    A word `drives` errors if it is significant and deleting it fixes some. Those come first.
    """
    errors = verdicts.table.loc[probeable(results.only(verdicts.table.index), classifier).index]
    errors = errors[errors.wrong].sample(frac=1, random_state=0)
    texts = all_words(errors).str.lower()
    words = error_words(verdicts)
    trials = []
    for number, (kind, word) in enumerate(zip(words.kind, words.word, strict=True)):
        delete = word_replacer({word: ""})
        likely = texts[(errors.outcome == kind) & texts.str.contains(word, regex=False)]
        chosen = likely[likely.map(delete) != likely].head(ERRORS_TESTED)
        trial = errors.loc[chosen.index].assign(number=number)
        trial[list(WORD_PARTS)] = trial[list(WORD_PARTS)].map(delete)
        trials.append(trial)

    words = words.assign(tested=0, fixed=0)
    if any(map(len, trials)):
        posts = pd.concat(trials, ignore_index=True)
        answers = rescore(classifier, posts[list(PARTS)], "Deleting each word", progress)
        after = verdicts.rule.judge(answers.assign(label=posts.label, number=posts.number)).table
        is_fixed = (~after.wrong).groupby(after.number)
        words["tested"] = is_fixed.size().reindex(words.index, fill_value=0)
        words["fixed"] = is_fixed.sum().reindex(words.index, fill_value=0)
    words["drives"] = words.significant & (words.fixed > 0)
    return words.sort_values("drives", ascending=False, kind="stable", ignore_index=True)
