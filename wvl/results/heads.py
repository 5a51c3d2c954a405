"""What each attention head does over many posts, as it was measured and as it is stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.result import PARTS
from wvl.results.intervals import Estimate
from wvl.results.reports import SUFFIX, Cell, Report
from wvl.tables.spreadsheet import read_csv, write_csv

EFFECTS, AGREEMENT = "heads.csv", "agreement"


@dataclass(frozen=True, eq=False)
class HeadEffects:
    """`effects` has a row for each post, direction and head.

    Its columns are `row` (the post's index in its run), `id`, `direction`, `head` (from 1),
    `lesson`, and `change`: P(toxic) with the head switched off, minus P(toxic) with it on.
    """

    effects: pd.DataFrame
    agreement: Report  # of the gate and of attention with the measured effects

    @classmethod
    def load(cls, folder: Path) -> "HeadEffects":
        agreement = Report.load(folder / f"{AGREEMENT}{SUFFIX}")
        effects = read_csv(folder / EFFECTS).astype({"row": int, "head": int, "change": float})
        return cls(effects, agreement)

    def save(self, folder: Path) -> None:
        write_csv(folder / EFFECTS, self.effects, digits=8)
        self.agreement.save(folder, AGREEMENT)

    @cached_property
    def grid(self) -> pd.DataFrame:
        """The mean size of the change, with a row for each direction and a column for each head."""
        return self._by_head(self.effects.change.abs(), "mean")

    @cached_property
    def lessons(self) -> pd.DataFrame:
        """As `grid`: what the head was taught, or "" if nothing that bears on that direction."""
        return self._by_head(self.effects.lesson, "max")

    @cached_property
    def heads_report(self) -> Report:
        posts = self.effects.groupby("direction").row.nunique()
        rows: list[list[Cell]] = []
        for direction, sizes in self.grid.iterrows():
            rows.append([str(direction), int(posts[str(direction)]), *map(Estimate, sizes)])
        columns = ["Direction", "Posts", *(f"Head {head}" for head in self.grid.columns)]
        note = "Each cell is the mean size of the change in P(toxic) when the head is switched off."
        title = "Each head's effect"
        return replace(self.agreement, title=title, note=note, columns=columns, rows=rows)

    def posts_for(self, direction: str, head: int) -> pd.DataFrame:
        """Each post's `id` and `change`, under its index in the run, the largest change first."""
        effects = self.effects
        found = effects[(effects.direction == direction) & (effects["head"] == head)]
        if found.empty:
            known = ", ".join(self.grid.index)
            raise InputError(f"There is no head {head} in {direction!r}. The directions: {known}.")
        largest_first = found.sort_values("change", key=abs, ascending=False, kind="stable")
        return largest_first.set_index("row")[["id", "change"]]

    def __str__(self) -> str:
        reports = (self.heads_report, self.agreement)
        return "\n\n".join(f"{report.to_text()}{report.note}" for report in reports)

    def __repr__(self) -> str:
        return f"<HeadEffects on {self.effects.row.nunique():,} posts>"

    def _repr_html_(self) -> str:
        return self.heads_report._repr_html_() + self.agreement._repr_html_()

    def _by_head(self, values: pd.Series, how: str) -> pd.DataFrame:
        keys = [self.effects.direction, self.effects["head"]]
        return values.groupby(keys).agg(how).unstack()


def with_two_parts(table: pd.DataFrame) -> "pd.Series[bool]":
    """Attention runs between a post's parts, so only these posts have any."""
    return (table[list(PARTS)] != "").sum(axis=1) > 1
