"""Scoring a table of any size: batch by batch, shared among processes, and resumable.

Each batch's answer is kept in a file named after all that went into it. A run that was killed finds
those again, and one on a changed table or checkpoint does not.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

import pandas as pd
from accelerate import PartialState
from accelerate.utils import gather_object

from wvl.analyzer import Analyzer
from wvl.errors import InputError
from wvl.files import fingerprint
from wvl.media.reader import CODE
from wvl.post import BATCH, READ_CHANNELS, Post, batched
from wvl.progress import silent
from wvl.tables.importers import Record
from wvl.tables.table import to_post


@dataclass(frozen=True)
class Scorer:
    analyzer: Analyzer
    advance: Callable[[int], object] = silent  # is told of rows done; it may raise `Cancelled`
    captions: bool = False  # also draft a caption for each image and clip
    batch: int = BATCH
    warn: Callable[[str], None] = silent  # is told of each clip that was read only in part

    def batches(
        self, records: Iterable[Record], work: Path
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The posts and their answers, in order. Only the main process is given any."""
        processes = self.processes
        records, again = tee(records)
        chunks = (list(islice(again, len(p))) for p in batched(map(to_post, records), self.batch))
        while turn := list(islice(chunks, processes.num_processes)):
            mine = turn[processes.process_index : processes.process_index + 1]
            answers = gather_object([self._answer(chunk, work) for chunk in mine])
            for chunk, answer in zip(turn, answers, strict=True):
                self.advance(len(chunk))
                if processes.is_main_process:
                    for record, note in zip(chunk, answer.cut_short, strict=True):
                        if note:
                            self.warn(f"{record['id']}: {note}")
                    yield pd.DataFrame(chunk, dtype=str), answer

    def forget(self, work: Path) -> None:
        """Once the results are written."""
        self.processes.wait_for_everyone()
        shutil.rmtree(work, ignore_errors=True)

    @property
    def processes(self) -> PartialState:
        return PartialState(cpu=self.analyzer.engine.hardware.device.type != "cuda")

    def _answer(self, records: list[Record], work: Path) -> pd.DataFrame:
        posts = list(map(to_post, records))
        files = (_stamp(file) for post in posts for file in (post.image, post.video) if file)
        inputs = [self.analyzer.engine.checkpoint.sha256, CODE, self.captions, records, *files]
        stored = work / f"{fingerprint(inputs)}.parquet"
        with suppress(OSError, ValueError):  # it is absent, or was cut short
            return pd.read_parquet(stored)
        answer = self.analyzer.score(posts, lambda step, done: self._alive())
        answer["error"] = [r.get("error") or e for r, e in zip(records, answer.error, strict=True)]
        answer["given"] = [" ".join(c for c in READ_CHANNELS if getattr(p, c)) for p in posts]
        if self.captions:
            drafts = [self._drafts(post) for post in posts]
            for modality in ("image", "video"):
                answer[f"draft_{modality}_caption"] = [found.get(modality, "") for found in drafts]
        work.mkdir(parents=True, exist_ok=True)
        answer.to_parquet(stored)
        return answer

    def _alive(self) -> None:
        self.advance(0)

    def _drafts(self, post: Post) -> dict[str, str]:
        try:
            return self.analyzer.caption(post, lambda _: self._alive())
        except InputError:  # the row's `error` says why
            return {}


def _stamp(file: str | Path) -> object:
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        return status.st_size, status.st_mtime_ns
    return None
