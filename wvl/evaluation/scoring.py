"""Scoring a table of any size: batch by batch, shared among processes, and resumable.

Each batch's answer is kept in a file named after all that went into it. A run that was killed finds
those again, and one on a changed table or classifier does not.
"""

import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

import pandas as pd
from accelerate import PartialState
from accelerate.utils import gather_object

from wvl.errors import InputError
from wvl.evaluation.classifiers import Classifier, reader_of
from wvl.files import fingerprint
from wvl.media.reader import CODE
from wvl.post import BATCH, READ_CHANNELS, Post, batched
from wvl.progress import Progress, silent
from wvl.results.embeddings import packed
from wvl.results.runs import SIGNAL_COLUMNS
from wvl.tables.importers import Record
from wvl.tables.table import to_post


@dataclass(frozen=True)
class Scorer:
    classifier: Classifier
    advance: Callable[[int], object] = silent  # is told of rows done; it may raise `Cancelled`
    captions: bool = False  # also draft a caption for each image and clip
    batch: int | None = None  # in short texts; by default, what suits the classifier's device
    warn: Callable[[str], None] = silent  # is told of each clip that was read only in part

    def batches(
        self, records: Iterable[Record], work: Path
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The posts and their answers, in order. Only the main process is given any."""
        processes = self.processes
        chunks, again = tee(self._chunks(records))
        own = islice(again, processes.process_index, None, processes.num_processes)
        with closing(self._prefetched(own)) as posts:
            while turn := list(islice(chunks, processes.num_processes)):
                mine = turn[processes.process_index : processes.process_index + 1]
                answers = gather_object([self._answer(chunk, next(posts), work) for chunk in mine])
                for chunk, answer in zip(turn, answers, strict=True):
                    self.advance(len(chunk))
                    if processes.is_main_process:
                        self._warn_of_damage(chunk, answer)
                        yield pd.DataFrame(chunk, dtype=str), answer

    def forget(self, work: Path) -> None:
        """Once the results are written."""
        self.processes.wait_for_everyone()
        shutil.rmtree(work, ignore_errors=True)

    @property
    def processes(self) -> PartialState:
        reader = reader_of(self.classifier)
        return PartialState(cpu=reader is None or reader.engine.hardware.device.type != "cuda")

    def _chunks(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        """The records, cut where their posts make a batch."""
        reader = reader_of(self.classifier)
        size = self.batch or (reader.batch if reader else BATCH)
        records, again = tee(records)
        for posts in batched(map(to_post, records), size):
            yield list(islice(again, len(posts)))

    def _prefetched(self, chunks: Iterable[list[Record]]) -> Generator[list[Post], None, None]:
        """Each chunk's posts, with their files on the way."""
        batches = (list(map(to_post, chunk)) for chunk in chunks)
        reader = reader_of(self.classifier)
        return reader.prefetch(batches) if reader else batches

    def _answer(self, records: list[Record], posts: list[Post], work: Path) -> pd.DataFrame:
        files = [_stamp(file) for post in posts for file in (post.image, post.video) if file]
        inputs = [self.classifier.identity, CODE, self.captions, records, *files]
        stored = work / f"{fingerprint(inputs)}.parquet"
        with suppress(OSError, ValueError):  # it is absent, or was cut short
            return pd.read_parquet(stored)
        answer = answers_of(self.classifier, posts, self._alive)
        answer["error"] = [r.get("error") or e for r, e in zip(records, answer.error, strict=True)]
        answer["given"] = [" ".join(c for c in READ_CHANNELS if getattr(p, c)) for p in posts]
        if self.captions:
            drafts = [self._drafts(post) for post in posts]
            for modality in ("image", "video"):
                answer[f"draft_{modality}_caption"] = [found.get(modality, "") for found in drafts]
        work.mkdir(parents=True, exist_ok=True)
        answer.to_parquet(stored)
        return answer

    def _warn_of_damage(self, records: list[Record], answer: pd.DataFrame) -> None:
        for record, note in zip(records, answer.cut_short, strict=True):
            if note:
                self.warn(f"{record['id']}: {note}")

    def _alive(self, *_: object) -> None:
        """Gives `advance` the chance to cancel in the middle of a batch."""
        self.advance(0)

    def _drafts(self, post: Post) -> dict[str, str]:
        reader = reader_of(self.classifier)
        try:
            return reader.caption(post, self._alive) if reader else {}
        except InputError:  # the row's `error` says why
            return {}


def answers_of(classifier: Classifier, posts: list[Post], progress: Progress) -> pd.DataFrame:
    """One batch's predictions with every signal, and with embeddings as they are stored."""
    answer = classifier.score(posts, progress)
    answer = answer.assign(**{column: "" for column in SIGNAL_COLUMNS if column not in answer})
    for channel in READ_CHANNELS:  # a user's own classifier need not hand back the given words
        given = pd.Series([getattr(post, channel) or "" for post in posts], answer.index)
        answer[channel] = answer[channel].mask(answer[channel] == "", given)
    if "embedding" in answer:
        answer["embedding"] = packed(answer.embedding)
    return answer


def _stamp(file: str | Path) -> object:
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_size, status.st_mtime_ns
    return None
