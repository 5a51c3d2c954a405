"""What a person decided in review. Every step, an undo too, is one more line of a journal."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic.dataclasses import dataclass as checked

from wvl.explore.journal import FORMAT_VERSION, entries


@checked(frozen=True)
class Step:
    action: Literal["decide", "undo", "send"]  # `send` adds a post to the queue
    post: str = ""
    label: Literal["", "toxic", "neutral", "non-toxic"] = ""
    image_caption: str = ""
    video_caption: str = ""
    blind: bool = False  # the proposal was hidden
    format_version: int = FORMAT_VERSION


@dataclass
class Reviews:
    standing: list[Step] = field(default_factory=list)  # the decisions not undone, in order
    sent: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Reviews":
        reviews = cls()
        for step in entries(path, Step):
            if step.action == "decide":
                reviews.standing.append(step)
            elif step.action == "undo":
                del reviews.standing[-1:]
            else:
                reviews.sent.append(step.post)
        return reviews

    @property
    def decided(self) -> dict[str, Step]:
        """Each post's last decision."""
        return {step.post: step for step in self.standing}
