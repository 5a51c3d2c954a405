"""Keeping visitors apart. Each browser holds a random token, which names its own folder."""

from __future__ import annotations

import hashlib
import secrets
import shutil
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

from wvl.explore.query import Query
from wvl.paths import home

if TYPE_CHECKING:
    from wvl.explore.library import Library


@dataclass
class Visit:
    """One open page."""

    token: str = ""
    query: Query = field(default_factory=Query)
    cancelled: bool = False  # its upload

    def identify(self, remembered: object = None) -> str:
        self.token = str(remembered or self.token or secrets.token_hex(16))
        return self.token


@dataclass(frozen=True)
class Visitors:
    library: Future[Library]  # the owner's, which loads after the page is up
    # Set where the app is shared. All that visitors write then goes under it, and only there.
    temporary: Path | None

    def folder(self, visit: Visit) -> Path:
        name = hashlib.sha256(visit.identify().encode()).hexdigest()[:24]
        return (self.temporary or home() / "uploads") / name

    def library_of(self, visit: Visit) -> Library:
        folder = self.folder(visit)
        if self.temporary and folder.is_dir():
            (folder / "last-seen").touch()
        newest = sorted(folder.glob("*/run.json"), key=lambda path: -path.stat().st_mtime)
        uploads = [path.parent for path in newest]
        return self.library.result().of_visitor(uploads, folder if self.temporary else None)


def remove_unfinished_uploads() -> None:
    """Those that an app was stopped in, a day ago or more: another app may be running."""
    for folder in (home() / "uploads").glob("*/*/"):
        if not (folder / "run.json").exists() and time() - folder.stat().st_mtime > 24 * 3600:
            shutil.rmtree(folder, ignore_errors=True)
