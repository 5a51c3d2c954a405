"""The app's temporary folder, which is swept while it runs and removed when it stops."""

import atexit
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock, Thread
from time import sleep, time

HOUR = 3600
SERVED_SECONDS, VISITOR_SECONDS = HOUR, 6 * HOUR
ANSWERED_SECONDS = 20  # another caller may just have sent the same file, which gets the same path
MAX_BYTES = 10**10  # of each of the two folders; beyond it, the oldest goes early
SWEEP_SECONDS = 5
PREFIX = "wvl-app-"


class Scratch:
    """`served` is Gradio's: uploads and downloads. `visitors` is never served."""

    def __init__(self) -> None:
        if parent := os.environ.get("GRADIO_TEMP_DIR"):
            Path(parent).mkdir(parents=True, exist_ok=True)
        self.root = Path(mkdtemp(prefix=PREFIX, dir=parent or None)).resolve()
        self.served, self.visitors = self.root / "served", self.root / "visitors"
        self._busy, self._lock = Counter[Path](), Lock()

    def start(self) -> None:
        os.environ["GRADIO_TEMP_DIR"] = str(self.served)
        atexit.register(self.remove)
        Thread(target=self._keep_sweeping, daemon=True).start()

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    @contextmanager
    def in_use(
        self, *files: str | Path | None, then_kept: float = SERVED_SECONDS
    ) -> Iterator[None]:
        """Uploads that are safe from the sweep meanwhile, and for `then_kept` seconds after."""
        paths = [Path(file) for file in files if file and Path(file).is_relative_to(self.served)]
        with self._lock:
            self._busy.update(path.parent for path in paths)
        try:
            yield
        finally:
            written = time() - SERVED_SECONDS + then_kept  # the sweep goes by this
            for path in paths:
                with suppress(OSError):
                    os.utime(path, (written, written))
            with self._lock:
                self._busy -= Counter(path.parent for path in paths)

    def needed_once(self, *files: str | None) -> AbstractContextManager[None]:
        """Uploads that go soon after their answer."""
        return self.in_use(*files, then_kept=ANSWERED_SECONDS)

    def sweep(self) -> None:
        os.utime(self.root)
        for folder, seconds in [(self.served, SERVED_SECONDS), (self.visitors, VISITOR_SECONDS)]:
            total = 0
            for used, size, entry in sorted(map(_usage, folder.glob("*")), reverse=True):
                total += size
                with self._lock:
                    if (time() - used > seconds or total > MAX_BYTES) and entry not in self._busy:
                        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for left in self.root.parent.glob(f"{PREFIX}*"):  # by an app that was killed
            if time() - left.stat().st_mtime > VISITOR_SECONDS:
                shutil.rmtree(left, ignore_errors=True)

    def _keep_sweeping(self) -> None:
        while True:
            with suppress(OSError):  # a file went while we looked; the next sweep makes up for it
                self.sweep()
            sleep(SWEEP_SECONDS)


def _usage(entry: Path) -> tuple[float, int, Path]:
    """When its newest file was written, and its size."""
    files = [path.stat() for path in entry.rglob("*") if path.is_file()] or [entry.stat()]
    return max(file.st_mtime for file in files), sum(file.st_size for file in files), entry
