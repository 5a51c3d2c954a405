"""What a person decided in review. Every step, an undo too, is one more line of a journal."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic.dataclasses import dataclass as checked

from wvl.explore.journal import FORMAT_VERSION, PostKey, by_row, entries

CAPTIONS = ("image_caption", "video_caption")


@checked(frozen=True)
class Step:
    action: Literal["decide", "undo", "send", "caption"]  # `send` adds a post to the queue
    post: str = ""
    label: Literal["", "toxic", "neutral", "non-toxic"] = ""
    image_caption: str | None = None  # None where this step leaves it alone
    video_caption: str | None = None
    blind: bool = False  # the proposal was hidden
    fingerprint: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> PostKey:
        return self.post, self.fingerprint


@dataclass
class Reviews:
    steps: list[Step] = field(default_factory=list)  # all that were not undone, in order

    @classmethod
    def read(cls, path: Path) -> "Reviews":
        reviews = cls()
        for step in entries(path, Step):
            if step.action == "undo":
                reviews._undo(step)
            else:
                reviews.steps.append(step)
        return reviews

    def _undo(self, undo: Step) -> None:
        """Takes back the last decision on the post that it names, or else the last of all."""
        for place in reversed(range(len(self.steps))):
            step = self.steps[place]
            if step.action == "decide" and (not undo.post or step.key == undo.key):
                del self.steps[place]
                return

    def decided(self, table: pd.DataFrame) -> dict[int, Step]:
        """Each post's last decision, by the table's index."""
        return by_row(table, {step.key: step for step in self._steps("decide")})

    def count(self) -> int:
        """Of the posts that have a decision."""
        return len({step.post for step in self._steps("decide")})

    def last_decided(self, table: pd.DataFrame) -> int | None:
        """The row whose decision an undo would take back."""
        rows = {step: row for row, step in self.decided(table).items()}
        for step in reversed(self.steps):
            if step in rows:
                return rows[step]
        return None

    def sent(self, table: pd.DataFrame) -> list[int]:
        return list(by_row(table, {step.key: step for step in self._steps("send")}))

    def captions(self, table: pd.DataFrame, column: str) -> dict[int, str]:
        """Those that a person wrote. One that is still as it was offered is not theirs."""
        written = [step for step in self.steps if getattr(step, column) is not None]
        typed = by_row(table, {step.key: getattr(step, column) for step in written})
        offered = offered_captions(table.loc[list(typed)], column)
        return {row: text for row, text in typed.items() if text.split() != offered[row].split()}

    def _steps(self, action: str) -> list[Step]:
        return [step for step in self.steps if step.action == action]


def offered_captions(table: pd.DataFrame, column: str) -> "pd.Series[str]":
    """The table's own captions, or else the model's drafts."""
    return table[column].where(table[column] != "", table[f"draft_{column}"])
