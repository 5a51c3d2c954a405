"""Slow work that a visitor asked for, such as scoring an upload.

A job is a folder, and all that is known about it is in that folder, so a reload, a restart or a
second app sees the same. The thread that works on it holds a file lock.

job.json     what to do
status.json  how far it is, or how it ended
cancel       present once the visitor has asked it to stop
"""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Lock, Thread
from time import monotonic
from typing import Literal

from filelock import FileLock, Timeout

from wvl.errors import Cancelled, WvlError
from wvl.explore.library import UPLOAD
from wvl.explore.query import Query
from wvl.progress import Progress
from wvl.results.provenance import FORMAT_VERSION, read_json, write_json

Kind = Literal["score", "probe", "reliance", "words", "heads"]
State = Literal["running", "stopped", "failed", "cancelled", "done"]
REPORT = "report"  # the name of the table that a job stores, where it makes no run
PROGRESS_SECONDS = 0.4
UNEXPECTED = "Something went wrong in the app. Its log has the details."
_turns: defaultdict[Path, Lock] = defaultdict(Lock)  # one visitor's jobs run one at a time
_asking = Lock()  # so that asking whether a job is held never looks like holding it


@dataclass(frozen=True)
class Plan:
    kind: Kind
    title: str
    options: dict[str, str] = field(default_factory=dict)  # as typed in the form
    address: str = ""  # of the posts that it is about, if they are a run's
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Status:
    state: State
    text: str = ""
    share: float = 0.0  # of the work that is done
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Job:
    folder: Path
    plan: Plan

    @classmethod
    def create(cls, folder: Path, plan: Plan) -> "Job":
        write_json(folder / "job.json", plan)
        return cls(folder, plan)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def date(self) -> datetime:
        return datetime.fromtimestamp((self.folder / "job.json").stat().st_mtime).astimezone()

    def status(self) -> Status:
        is_held = self._is_held()  # asked first: a job writes how it ended, and then lets go
        path = self.folder / "status.json"
        status = read_json(path, Status) if path.exists() else Status("running")
        if status.state == "running" and not is_held:
            return Status("stopped", "The app stopped before it was done.", status.share)
        return status

    def start(self, work: Callable[["Job", Progress], str]) -> None:
        """`work` returns a summary. Nothing happens if the job is being worked on already."""
        lock = self._lock()
        try:
            lock.acquire(timeout=1)  # someone may be asking for its status
        except Timeout:
            return
        (self.folder / "cancel").unlink(missing_ok=True)
        self._write(Status("running", "Waiting for its turn"))
        Thread(target=copy_context().run, args=[self._run, work, lock], daemon=True).start()

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def _run(self, work: Callable[["Job", Progress], str], lock: FileLock) -> None:
        turn, progress = _turns[self.folder.parent], self._progress()
        try:
            while not turn.acquire(timeout=PROGRESS_SECONDS):
                progress("", 0)
            try:
                self._write(Status("done", work(self, progress), 1))
            finally:
                turn.release()
        except Cancelled:
            self._write(Status("cancelled", "Cancelled."))
        except WvlError as error:
            self._write(Status("failed", str(error)))
        except Exception:
            logging.getLogger(__name__).exception("A job failed")
            self._write(Status("failed", UNEXPECTED))
        finally:
            lock.release()

    def _progress(self) -> Progress:
        reported = 0.0

        def progress(step: str, share: float) -> None:
            nonlocal reported
            if (self.folder / "cancel").exists():
                raise Cancelled("Cancelled.")
            if step and monotonic() - reported > PROGRESS_SECONDS:
                reported = monotonic()
                self._write(Status("running", step, share))

        return progress

    def _write(self, status: Status) -> None:
        write_json(self.folder / "status.json", status)

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "job.lock", thread_local=False)

    def _is_held(self) -> bool:
        try:
            with _asking, self._lock().acquire(blocking=False):
                return False
        except Timeout:
            return True


def new_folder(parent: Path) -> Path:
    folder = parent / secrets.token_hex(6)
    folder.mkdir(parents=True)
    return folder


def made_from(folder: Path, jobs: Sequence[Job]) -> list[Path]:
    """The folders of the jobs on this folder's runs, and of the jobs on theirs."""
    found = []
    for job in jobs:
        origin, _, _ = Query.parse(job.plan.address).run.partition("/")
        if origin == UPLOAD + folder.name:
            found += [job.folder, *made_from(job.folder, jobs)]
    return found


def read_jobs(folders: Iterable[Path]) -> list[Job]:
    """The newest first."""
    plans = [folder / "job.json" for folder in folders]
    jobs = [Job(path.parent, read_json(path, Plan)) for path in plans if path.exists()]
    return sorted(jobs, key=lambda job: job.date, reverse=True)
