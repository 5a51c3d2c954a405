"""One run's posts on one data set, and what can be derived about them without a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer

from wvl.errors import InputError
from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import CHANNELS, MODALITIES
from wvl.predictions import COLUMNS, GATE_COLUMNS, INPUT_COLUMNS, MAX_SLICE_VALUES
from wvl.results.metrics import Scored, Task, natural_task, score
from wvl.results.runs import SIGNAL_COLUMNS

FREQUENT_WORDS = 300
LENGTHS = {"1-5 words": 5, "6-15 words": 15, "16-40 words": 40, "over 40 words": np.inf}
_NOT_SLICES = {*COLUMNS, *INPUT_COLUMNS, *SIGNAL_COLUMNS, "label", "parts", "group"}


@dataclass(frozen=True)
class Verdicts:
    """Posts judged on one task. `table` gains `true`, `said`, `confidence` and `wrong`."""

    task: Task
    scored: Scored
    table: pd.DataFrame


class Posts:
    def __init__(self, table: pd.DataFrame) -> None:
        """`table` has the columns of predictions.csv, posts.csv and signals.csv."""
        self.everything = table
        self.failed = table[table.error != ""]
        self.table = table[table.error == ""].reset_index(drop=True)
        self.labelled = bool((self.table.label != "").any())
        self.words = self.table.text.str.cat(self.table[list(CHANNELS)[1:]], sep=" ").str.lower()
        gates = self.table[GATE_COLUMNS].fillna(0).to_numpy()
        # A sharp gate rounds to 0, so the inputs count as evidence of presence too.
        present = (gates > 0) | np.stack([self._has(modality) for modality in MODALITIES], 1)
        names = [
            " + ".join(m for bit, m in enumerate(MODALITIES) if code >> bit & 1)
            for code in range(8)
        ]
        self.modalities = pd.Series(np.array(names)[present @ [1, 2, 4]], dtype=str)
        self.gate = pd.Series(
            np.where(gates.any(1), np.array(MODALITIES)[gates.argmax(1)], ""), dtype=str
        )

    def _has(self, modality: str) -> Any:
        columns = [modality, *(c for c in CHANNELS if CHANNELS[c] == modality)]
        return (self.table[columns] != "").any(axis=1).to_numpy()

    @cached_property
    def columns(self) -> dict[str, "pd.Series[str]"]:
        """The table's own slices, and the derived ones."""
        own = {str(c): self.table[c] for c in self.table if c not in _NOT_SLICES}
        counts = self.words.str.count(r"\S+")
        length = pd.cut(counts, [0, *LENGTHS.values()], labels=list(LENGTHS)).astype(str).fillna("")
        columns = {"modalities": self.modalities, "length": length} | own
        return {name: v for name, v in columns.items() if 1 < v.nunique() <= MAX_SLICE_VALUES}

    @cached_property
    def index(self) -> tuple[Any, dict[str, int]]:
        """TF-IDF of the posts' words, and each word's column in it."""
        vectorizer = TfidfVectorizer(binary=True, lowercase=False, dtype=np.float32)
        if not self.words.str.contains(r"\w\w").any():
            return csr_matrix((len(self.words), 0)), {}
        return vectorizer.fit_transform(self.words), vectorizer.vocabulary_

    @cached_property
    def column_slices(self) -> dict[str, Any]:
        """Every `column=value`, with its row numbers."""
        return {
            f"{name}={value}": rows
            for name, column in self.columns.items()
            for value, rows in column.groupby(column).indices.items()
            if value
        }

    @cached_property
    def slices(self) -> dict[str, Any]:
        """Those of the columns, and `word=...` for each frequent word."""
        slices = dict(self.column_slices)
        matrix, vocabulary = self.index
        by_word, words = matrix.tocsc(), sorted(vocabulary, key=vocabulary.__getitem__)
        for at in np.argsort(-by_word.getnnz(0), kind="stable")[:FREQUENT_WORDS]:
            slices.setdefault(f"word={words[at]}", by_word[:, at].indices)
        return slices

    def judge(
        self,
        name: str = "",
        task: Task | None = None,
        threshold: float = 0.5,
        unlabelled: bool = False,
    ) -> Verdicts:
        """The labelled posts of a slice, or else the others. Their index stays that of `table`."""
        slices = self.slices if name and name not in self.column_slices else self.column_slices
        if name and name not in slices:
            raise InputError(f"These posts have no slice {name}.")
        table = self.table.iloc[np.sort(slices[name])] if name else self.table
        table = table[(table.label == "") == unlabelled]
        task = "three classes" if unlabelled else task or natural_task(self.table.label)
        # With no label, any class is allowed and none is wrong.
        scored = score(
            table.label.replace("", "|".join(LABELS)), table[PROBABILITY_COLUMNS], task, threshold
        )
        table, names = table[scored.kept], np.array(scored.classes)
        return Verdicts(
            task,
            scored,
            table.assign(
                true=table.label if scored.classes == LABELS else names[scored.truth],
                said=names[scored.predicted],
                confidence=scored.probabilities[np.arange(len(table)), scored.predicted],
                wrong=scored.truth != scored.predicted,
            ),
        )

    def similar(self, row: int, count: int = 5) -> list[int]:
        """The rows that share most words with this one, by TF-IDF cosine."""
        matrix, _ = self.index
        likeness = (matrix @ matrix[row].T).toarray().ravel()
        likeness[row] = 0
        return [int(at) for at in np.argsort(-likeness)[:count] if likeness[at] > 0]
