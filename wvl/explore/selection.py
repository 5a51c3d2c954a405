"""The posts that an address picks out: its run, its slice, and those that pass its filters."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.explore import failures
from wvl.explore.atlas import clusters_of, rows_in_area
from wvl.explore.library import Library
from wvl.explore.notes import Note, read_notes
from wvl.explore.posts import Posts, one_line
from wvl.explore.query import Query
from wvl.explore.slices import NamedSlice, read_slices
from wvl.results.comparison import Comparison, compare
from wvl.results.folder import Results
from wvl.results.metrics import TWO_WAY, Task
from wvl.results.verdicts import FALSE_ALARM, MISS, RIGHT, Verdicts

Mask = NDArray[np.bool_]  # one value for each row of `Posts.table`
REMEMBERED_COMPARISONS = 4
ANY_TAG = "(any tag or note)"
CHANGES = ("fixes", "breaks", "flipped")  # the values of `show` that need a second run


class Selection:
    """Its `query` always names the run, so that a later upload does not change what it shows."""

    def __init__(self, library: Library, query: Query, download: bool = False) -> None:
        """With `download`, the words of public posts are fetched if they are not here yet."""
        if query.run:
            self.run, source = library.run(query.run), query.source
        else:
            self.run, source = library.opening()
        self.library = library
        self.posts, self.problem = library.posts(self.run, source, download)
        show = query.show
        if show in CHANGES and not query.against:
            show = "wrong"
        if show == "wrong" and not self.posts.labelled:
            show = "all"
        self.query = replace(query, run=self.run.key, source=source, show=show)
        self.rule = self.posts.results.rule(query.task or None, query.threshold)

    @property
    def answers(self) -> pd.DataFrame:
        """Every post of the run or its data set, with the model's answer and its outcome."""
        return self.posts.answers(self.rule)

    @cached_property
    def notes(self) -> dict[int, Note]:
        return read_notes(self.run.notes, self.posts.table)

    @cached_property
    def named_slices(self) -> dict[str, NamedSlice]:
        return read_slices(self.run.slices)

    @cached_property
    def in_slice(self) -> Mask:
        return self.slice_mask(self.query.slice)

    @cached_property
    def results(self) -> Results:
        """The slice as a run of its own, titled so that captions and file names say which."""
        whole = self.posts.results
        if not self.query.slice:
            return whole
        return _sliced(whole, self.posts.table.index[self.in_slice], self.query.slice)

    @cached_property
    def verdicts(self) -> Verdicts:
        """On the slice's labelled posts."""
        if self.query.slice in self.named_slices:
            return self.rule.judge(self.results.table)
        return self.posts.verdicts(self.rule, self.query.slice)

    @cached_property
    def other(self) -> "Selection":
        """All of the run to compare with, or its data set of the same name."""
        run = self.library.run(self.query.against)
        source = self.query.source if self.query.source in run.sources else ""
        return Selection(self.library, Query(run=run.key, source=source))

    @cached_property
    def comparison(self) -> Comparison:
        """On the slice. The other run comes first, as "before"."""
        query = self.query
        whole = _compared(self.other.posts, self.posts, query.task or None, query.threshold)
        if not query.slice:
            return whole
        kept = whole.second_rows.isin(self.results.table.index)
        if not kept.any():
            raise InputError("No post of this slice is in both runs.")
        return _compared_in_slice(whole, query.slice, kept.tobytes())

    @cached_property
    def found(self) -> pd.Index:
        """The rows that pass every filter, most confident errors first."""
        kept = self.in_slice & self._shown() & self._passing(self.query)
        ranks = self.answers[["wrong", "confidence"]][kept]
        return ranks.sort_values(["wrong", "confidence"], ascending=False, kind="stable").index

    @cached_property
    def is_composed(self) -> Mask:
        """The study put these posts together from parts, so they cannot be scored again here."""
        table = self.posts.table
        if self.run.manifest.public and "parts" in table:
            return np.asarray(table.parts != "")
        return np.zeros(len(table), bool)

    def post(self, link_id: str, fingerprint: str | None = None) -> pd.DataFrame:
        """Its one row. Given the fingerprint that a page showed, it must still be that post."""
        rows = self.answers[self.answers.link_id == link_id]
        if rows.empty:
            raise InputError(f"That run has no post {link_id}.")
        if fingerprint is not None and rows.fingerprint.iloc[0] != fingerprint:
            raise InputError(f"The post {link_id} has changed since the page showed it.")
        return rows

    def kinds(self, answers: pd.DataFrame) -> pd.DataFrame:
        return failures.kinds(answers, self.posts.verdicts(self.rule, ""))

    def slice_mask(self, name: str) -> Mask:
        mask = np.ones(len(self.posts.table), bool)
        if name in self.named_slices:
            for link in self.named_slices[name].filters:
                stored = replace(Query.parse(link), run=self.run.key, source=self.query.source)
                part = Selection(self.library, stored)
                mask &= part.in_slice & part._passing(stored)
        elif name:
            mask[:] = False
            mask[self.posts.slice(name)] = True
        return mask

    def _shown(self) -> Mask:
        show, answers = self.query.show, self.answers
        if show in CHANGES:
            is_changed = self.comparison.posts.index.isin(self.changed(show).index)
            return self._rows(self.comparison.second_rows[is_changed])
        outcomes = {"right": RIGHT, "false alarms": FALSE_ALARM, "misses": MISS}
        if show in outcomes:
            return np.asarray(answers.outcome == outcomes[show])
        if show == "unlabelled":
            return np.asarray(answers.label == "")
        if show == "wrong":
            return np.asarray(answers.wrong)
        return np.ones(len(answers), bool)

    def changed(self, show: str) -> pd.DataFrame:
        """The pairs of posts that this run fixes, breaks, or else answers differently."""
        if show == "fixes":
            return self.comparison.fixed
        return self.comparison.broken if show == "breaks" else self.comparison.flipped

    def _passing(self, query: Query) -> Mask:
        posts, answers = self.posts, self.answers
        passing = answers.confidence.between(query.least, query.most)
        if query.true:
            passing &= self._of_class(query.true, "true", "label")
        if query.predicted:
            passing &= self._of_class(query.predicted, "said", "predicted")
        if query.modalities:
            passing &= posts.modalities == query.modalities
        if query.gate:
            passing &= posts.gate == query.gate
        if query.kind in failures.KINDS:
            passing &= self.kinds(answers)[query.kind]
        if query.search.strip():
            passing &= self._searched(query.search)
        if query.word:
            passing &= self.slice_mask(f"word={query.word}")
        if query.area:
            passing &= self._rows(rows_in_area(posts, query.area))
        if query.cluster:
            clusters = clusters_of(posts, self.rule).result().of_post
            passing &= self._rows(clusters.index[clusters.astype(str) == query.cluster])
        if query.pattern:
            passing &= _matching(posts.words, query.pattern)
        if query.column and query.differs:
            passing &= self._column(query.column) != self._column(query.differs)
        if query.tag:
            tagged = [row for row, note in self.notes.items() if query.tag in (*note.tags, ANY_TAG)]
            passing &= self._rows(tagged)
        return np.asarray(passing)

    def _of_class(self, name: str, judged: str, stored: str) -> "pd.Series[bool]":
        """By the class's name in the page, by its standard name, or else by the stored label."""
        names = self.rule.names
        if name not in names and self.rule.task in TWO_WAY:
            standard, _ = TWO_WAY[self.rule.task]
            name = dict(zip(standard, names, strict=True)).get(name, name)
        return self.answers[judged if name in names else stored] == name

    def _searched(self, typed: str) -> "pd.Series[bool]":
        """In the posts' words, their ids, and the user's tags and notes."""
        phrase = one_line(typed).casefold()
        noted = [
            row
            for row, note in self.notes.items()
            if phrase in one_line(", ".join(note.tags), note.text).casefold()
        ]
        in_words = self.posts.searched.str.contains(phrase, regex=False)
        return in_words | (self.posts.table.link_id == typed.strip()) | self._rows(noted)

    def _column(self, name: str) -> "pd.Series[str]":
        if name not in self.posts.own_columns:
            raise InputError(f"These posts have no column {name}.")
        return self.posts.table[name].str.strip().str.lower()

    def _rows(self, rows: "list[int] | pd.Series[int] | pd.Index") -> Mask:
        return np.asarray(self.posts.table.index.isin(rows))


@lru_cache(REMEMBERED_COMPARISONS)
def _compared(
    first: Posts, second: Posts, task: Task | None, threshold: float | None
) -> Comparison:
    return compare(first.as_stored(), second.results, task, threshold)


@lru_cache(REMEMBERED_COMPARISONS)
def _compared_in_slice(whole: Comparison, name: str, mask: bytes) -> Comparison:
    """The mask is part of the cache's key, since the posts of a named slice can change."""
    kept = np.frombuffer(mask, bool)
    rows = whole.first.table.index[kept]
    first, second = (_sliced(run, rows, name) for run in (whole.first, whole.second))
    return replace(whole, first=first, second=second, second_rows=whole.second_rows[kept])


def _sliced(results: Results, kept: pd.Index, name: str) -> Results:
    manifest = replace(results.manifest, title=f"{results.manifest.title}, {name}")
    return replace(results.only(kept), manifest=manifest)


def _matching(words: "pd.Series[str]", pattern: str) -> Mask:
    """With RE2, which takes linear time on any pattern."""
    try:
        found = pc.match_substring_regex(pa.array(words), pattern, ignore_case=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"The pattern could not be read. {error}") from error
    return np.asarray(found)
