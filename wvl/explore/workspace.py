"""All that one visitor can see: the runs, and their own jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wvl.explore.jobs import Job
from wvl.explore.library import Library


@dataclass(frozen=True)
class Workspace:
    library: Library
    folder: Path = Path()  # where their uploads go
    jobs: Sequence[Job] = ()
    shared: bool = False  # what they write is kept for some hours only
    models: Sequence[str] = ()  # those that the app was started with, the default first
