"""Samples of failures to code. One is stored with its first tag, so its counts stay its own."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wvl.explore.journal import FORMAT_VERSION, PostKey, append, by_row, editing, entries
from wvl.explore.query import Query
from wvl.explore.selection import Selection

SIZE, SEED = 20, 0


@dataclass(frozen=True)
class Sample:
    settings: str  # the part of an address that draws it
    posts: tuple[PostKey, ...]
    format_version: int = FORMAT_VERSION

    @property
    def query(self) -> Query:
        return Query.parse(self.settings)

    def rows(self, table: pd.DataFrame) -> list[int]:
        """In the order in which they were drawn."""
        places = by_row(table, {key: place for place, key in enumerate(self.posts)})
        first_rows = {place: row for row, place in reversed(places.items())}
        return [first_rows[place] for place in sorted(first_rows)]


def read_samples(path: Path) -> list[Sample]:
    """The one that was worked on last comes last."""
    latest: dict[str, Sample] = {}
    for sample in entries(path, Sample):
        latest.pop(sample.settings, None)
        latest[sample.settings] = sample
    return list(latest.values())


def of_selection(selection: Selection) -> Sample:
    """The stored sample with the address's settings, or else a new one.

    An address with no size or no seed has those that were last used on the same posts.
    """
    query, posts = selection.query, _posts_of(selection.query)
    stored = [s for s in read_samples(selection.run.samples) if _posts_of(s.query) == posts]
    last = stored[-1].query if stored else Query()
    size = query.size or last.size or SIZE
    seed = query.seed
    if seed is None:
        seed = last.seed or SEED
    settings = posts.link(size=size, seed=seed)
    for sample in stored:
        if sample.settings == settings:
            return sample
    judged = selection.verdicts.table
    drawn = draw(judged[judged.wrong], size, seed)
    return Sample(settings, tuple(zip(drawn.id, drawn.fingerprint, strict=True)))


def keep(path: Path, sample: Sample) -> None:
    with editing:
        if sample not in entries(path, Sample)[-1:]:
            append(path, sample)


def draw(failures: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """In proportion to the confusion matrix's cells. A larger sample holds the smaller."""
    shuffled = failures[["true", "said"]].sample(frac=1, random_state=seed)
    cells = shuffled.groupby(["true", "said"])
    turn = (cells.cumcount() + 0.5) / cells.true.transform("size")
    return failures.loc[turn.sort_values(kind="stable").index[:size]]


def _posts_of(query: Query) -> Query:
    return Query(
        "coding", source=query.source, slice=query.slice, task=query.task, threshold=query.threshold
    )
