"""One run's posts on one data set, and what can be derived about them without a model."""

from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer

from wvl.errors import InputError
from wvl.post import CHANNELS, MODALITIES
from wvl.predictions import GATE_COLUMNS, MAX_SLICE_VALUES
from wvl.results.folder import Results
from wvl.results.function_words import FUNCTION_WORDS
from wvl.results.metrics import Task
from wvl.results.verdicts import Rule, Verdicts

Places = NDArray[np.intp]  # positions in `Posts.table`
FREQUENT_WORDS = 300
REMEMBERED_RULES = 4
LENGTHS = {"1-5 words": 5, "6-15 words": 15, "16-40 words": 40, "over 40 words": np.inf}
ADDED_COLUMNS = ["link_id", "picture_id"]  # by the explorer, to a run's table
BETWEEN_CHANNELS = " / "


class Posts:
    """`table` has the posts that were scored, indexed by their row in the run."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.failed = results.table[results.table.error != ""]
        self.table = results.table[results.table.error == ""]
        self.labelled = bool((self.table.label != "").any())
        self.own_columns = [c for c in results.slice_columns if c not in ADDED_COLUMNS]
        self.verdicts = cached(LRUCache(REMEMBERED_RULES), lock=Lock())(self._verdicts)
        self.answers = cached(LRUCache(REMEMBERED_RULES), lock=Lock())(self._answers)

    def prepare(self) -> None:
        """Index the words now, so that no click waits for that."""
        self.slices, self.searched  # noqa: B018

    def as_stored(self) -> Results:
        """Without the explorer's own columns, which other code would take for the user's."""
        table = self.results.table.drop(columns=ADDED_COLUMNS, errors="ignore")
        return replace(self.results, table=table)

    def judge(self, task: Task | None = None, threshold: float | None = None) -> Verdicts:
        return self.verdicts(self.results.rule(task, threshold), "")

    def _verdicts(self, rule: Rule, name: str) -> Verdicts:
        return rule.judge(self.table.iloc[self.slice(name)] if name else self.table)

    def _answers(self, rule: Rule) -> pd.DataFrame:
        """All of `table`. Where the rule cannot score a label, `true` and `outcome` are empty."""
        judged, index = self.verdicts(rule, "").table, self.table.index
        return rule.answers(self.table).assign(
            true=judged.true.reindex(index, fill_value=""),
            outcome=judged.outcome.reindex(index, fill_value=""),
            wrong=judged.wrong.reindex(index, fill_value=False),
        )

    @cached_property
    def words(self) -> "pd.Series[str]":
        """Each post's words as a list shows them."""
        channels = zip(*(self.table[channel].tolist() for channel in CHANNELS), strict=True)
        return pd.Series([one_line(*passages) for passages in channels], self.table.index, str)

    @cached_property
    def searched(self) -> "pd.Series[str]":
        return pd.Series([words.casefold() for words in self.words.tolist()], self.table.index, str)

    @cached_property
    def modalities(self) -> "pd.Series[str]":
        """Such as `text + image`."""
        # A sharp gate rounds to 0, so the inputs count as evidence of presence too.
        present = (self._gates > 0) | np.stack([self._has(m) for m in MODALITIES], 1)
        names = [
            " + ".join(m for bit, m in enumerate(MODALITIES) if code >> bit & 1)
            for code in range(2 ** len(MODALITIES))
        ]
        return pd.Series(np.array(names)[present @ [1, 2, 4]], self.table.index, str)

    @cached_property
    def gate(self) -> "pd.Series[str]":
        """The modality with the largest gate weight, or "" for a model with no gate."""
        largest = np.array(MODALITIES)[self._gates.argmax(1)]
        return pd.Series(np.where(self._gates.any(1), largest, ""), self.table.index, str)

    @property
    def _gates(self) -> NDArray[np.float64]:
        return np.asarray(self.table[GATE_COLUMNS].fillna(0), float)

    def _has(self, modality: str) -> NDArray[np.bool_]:
        columns = [modality, *(c for c in CHANNELS if CHANNELS[c] == modality)]
        return np.asarray((self.table[columns] != "").any(axis=1))

    @cached_property
    def columns(self) -> dict[str, "pd.Series[str]"]:
        """What posts can be grouped by: the table's own columns, and two derived ones."""
        counts = [len(words.split()) for words in self.words.tolist()]
        places = np.searchsorted([0, *LENGTHS.values()], counts)
        length = pd.Series(np.array(["", *LENGTHS])[places], self.table.index, str)
        own = {name: self.table[name] for name in self.own_columns if name != "parts"}
        derived = {"modalities": self.modalities, "length": length}
        columns = own | {name: values for name, values in derived.items() if name not in own}
        return {name: values for name, values in columns.items() if values.nunique() > 1}

    @cached_property
    def column_slices(self) -> dict[str, Places]:
        """Every `column=value`, for the columns that have few values."""
        return {
            f"{name}={value}": np.asarray(places)
            for name, column in self.columns.items()
            if name != "group" and column.nunique() <= MAX_SLICE_VALUES
            for value, places in column.groupby(column).indices.items()
            if value
        }

    @cached_property
    def slices(self) -> dict[str, Places]:
        """Those of the columns, and `word=...` for each frequent word that is no function word."""
        matrix, vocabulary = self._tfidf
        by_word = matrix.tocsc()
        counts = by_word.getnnz(0)
        words = sorted(set(vocabulary) - FUNCTION_WORDS, key=lambda w: (-counts[vocabulary[w]], w))
        frequent = {f"word={w}": by_word[:, vocabulary[w]].indices for w in words[:FREQUENT_WORDS]}
        return frequent | self.column_slices

    def slice(self, name: str) -> Places:
        """The posts of `column=value` for any column, or of `word=...` for any word."""
        for column, values in self.columns.items():
            if name.startswith(f"{column}="):
                return np.flatnonzero(values == name.removeprefix(f"{column}="))
        matrix, vocabulary = self._tfidf
        word = name.removeprefix("word=")
        if word == name or word not in vocabulary:
            raise InputError(f"These posts have no slice {name}.")
        return np.asarray(matrix[:, vocabulary[word]].nonzero()[0])

    def similar(self, row: int, count: int = 4) -> list[int]:
        """The rows that share most words with this one, by TF-IDF cosine."""
        matrix, place = self._tfidf[0], self.table.index.get_loc(row)
        likeness = (matrix @ matrix[place].T).toarray().ravel()
        likeness[place] = 0
        nearest = np.argsort(-likeness)[:count]
        return [int(self.table.index[at]) for at in nearest if likeness[at] > 0]

    @cached_property
    def _tfidf(self) -> tuple[Any, dict[str, int]]:
        """TF-IDF of the posts' words, and each word's column in it."""
        vectorizer = TfidfVectorizer(binary=True, lowercase=False, dtype=np.float32)
        if not self.searched.str.contains(r"\w\w").any():
            return csr_matrix((len(self.table), 0)), {}
        return vectorizer.fit_transform(self.searched.tolist()), vectorizer.vocabulary_


def one_line(*passages: str) -> str:
    return " ".join(BETWEEN_CHANNELS.join(filter(None, passages)).split())
