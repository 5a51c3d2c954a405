"""The Python API, and the one way from a post to its label: read it, then ask the models."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd
import torch

from wvl.errors import InputError, ModelError
from wvl.inference.engine import Engine
from wvl.media.processors import Processors
from wvl.media.reader import Reader
from wvl.media.reading import Reading
from wvl.memory import collector_paused
from wvl.model.checkpoint import Checkpoint
from wvl.model.features import Features
from wvl.model.hardware import Hardware
from wvl.post import BATCH, READ_CHANNELS, Post, as_post, batched
from wvl.predictions import COLUMNS, with_inputs
from wvl.progress import Progress, silent
from wvl.result import Explanation, Result
from wvl.tables.options import TableOptions
from wvl.tables.table import Table, to_posts

GPU_BATCH = 8 * BATCH
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Analyzer:
    """Labels and explains posts. Call it from one thread at a time."""

    engine: Engine
    reader: Reader
    # If set, it makes each call to the engine. The app uses it to queue calls on one thread.
    runner: Callable[..., Any] | None = None

    @classmethod
    def load(
        cls,
        checkpoint: str | Path | None = None,
        device: str | None = None,
        cache: str | Path | None = None,
    ) -> "Analyzer":
        """From a checkpoint folder or Hub id; by default the shipped one, on the best device.

        What is read from files is kept in the folder `cache`, if one is named.
        """
        return cls.on(Hardware.best(device), Checkpoint.load(checkpoint), cache)

    @classmethod
    def on(
        cls, hardware: Hardware, checkpoint: Checkpoint, cache: str | Path | None = None
    ) -> "Analyzer":
        engine = Engine(checkpoint, hardware)
        gpu = (hardware.device.index or 0) if hardware.device.type == "cuda" else None
        folder = Path(cache) if cache else None
        return cls(engine, Reader(engine.config.speech_model, folder, Processors.beside(gpu)))

    @property
    def identity(self) -> str:
        """The checkpoint's hash."""
        return self.engine.checkpoint.sha256

    @property
    def batch(self) -> int:
        """How many short texts' worth of posts are scored together."""
        return BATCH if self.engine.hardware.device.type == "cpu" else GPU_BATCH

    def read(self, post: Post | str, progress: Progress = silent) -> Reading:
        return self.reader.read(as_post(post), self._transcribe, progress)

    def analyze(self, post: Post | str, progress: Progress = silent) -> Result:
        reading = self.read(post, progress)
        progress("Labelling", 0)
        return self._run(Engine.analyze, reading)

    def explain(self, post: Post | str, label: str | None = None) -> Explanation:
        """Measured effects on `label`, by default the predicted one."""
        return self._run(Engine.explain, self.read(post), label)

    def caption(
        self, post: Post, show: Callable[[dict[str, str]], None] = silent
    ) -> dict[str, str]:
        """A caption for each of the image and the video. `show` gets them as they are written."""
        post = as_post(post)
        if not (post.image or post.video):
            return {}
        pixels_only = Post(
            image=post.image, video=post.video, image_text="", video_text="", speech=""
        )
        return self._run(Engine.caption, self.read(pixels_only), show=show)

    def predict(self, posts: Iterable[Post | str] | pd.DataFrame, **options: Any) -> pd.DataFrame:
        """One row for each post, in order. One that cannot be read has its reason in `error`.

        A DataFrame is a post table, which is read with the table `options`. Its ids, labels and
        slices come back, and it or a Series lends the result its index.
        """
        if isinstance(posts, pd.DataFrame):
            return self._predict_table(posts, TableOptions.parse(options))
        if options:
            raise InputError(f"The option {next(iter(options))} is for a DataFrame.")
        if isinstance(posts, str | Post):
            posts = [posts]
        if isinstance(posts, bytes | Mapping) or not isinstance(posts, Iterable):
            raise InputError(
                f"predict takes Posts, strings or a DataFrame, not {type(posts).__name__}."
            )
        refusals: dict[int, str] = {}

        def checked(row: int, value: object) -> Post:
            try:
                return as_post(value)
            except InputError as refusal:
                refusals[row] = str(refusal)
                return Post()

        table = self._score_all(checked(row, value) for row, value in enumerate(posts))
        table["id"] = [str(row + 1) for row in table.index]
        table["error"] = [refusals.get(row, error) for row, error in enumerate(table.error)]
        if isinstance(posts, pd.Series):
            table.index = posts.index
        return table[COLUMNS]

    def _predict_table(self, frame: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
        if len(frame) == 0:
            return self.predict([])
        table = Table(frame, options, any_label=True)
        for note in table.unread:
            warnings.warn(note, stacklevel=3)
        rows = table.read()
        answers = self._score_all(to_posts(rows))
        answers["error"] = rows.error.where(rows.error != "", answers.error)
        return with_inputs(answers, rows).set_axis(frame.index)

    def _score_all(self, posts: Iterable[Post]) -> pd.DataFrame:
        with closing(self.prefetch(batched(posts, self.batch))) as batches:
            tables = [self.score(batch) for batch in batches]
        return pd.concat(tables or [self.score([])], ignore_index=True)

    def prefetch(self, batches: Iterable[list[Post]]) -> Generator[list[Post], None, None]:
        """The same batches. While a GPU works on one, the cores read the next one's files.

        Not where the models run on those cores: all their threads would wait for the one that a
        decoder holds up.
        """
        on_cpu = self.engine.hardware.device.type == "cpu"
        return self.reader.prefetch(batches, ahead=0 if on_cpu else 1)

    def score(self, posts: list[Post], progress: Progress = silent) -> pd.DataFrame:
        """One batch's predictions, with the signals that tell kinds of failure apart."""
        # A batch with files may take minutes, which is too long to go without the collector.
        has_files = any(post.image or post.video for post in posts)
        with nullcontext() if has_files else collector_paused():
            return self._run(Engine.score, *self.read_batch(posts, progress))

    def encode(self, posts: Iterable[Post]) -> Iterator[tuple[list[Features], pd.DataFrame]]:
        """Batch by batch: the encoders' output on the CPU, and the words read or why none were."""
        for batch in self.prefetch(batched(posts, self.batch)):
            readings, read = self.read_batch(batch)
            encoded = self.engine.encoders.encode(readings)
            yield [{m: stream.cpu() for m, stream in post.items()} for post in encoded], read

    def read_batch(
        self, posts: list[Post], progress: Progress = silent
    ) -> tuple[list[Reading], pd.DataFrame]:
        """A post that cannot be read gets an empty reading, and its reason in the table."""
        found = self.reader.read_all(posts, self._transcribe, progress)
        readings = [Reading({}) if isinstance(one, InputError) else one for one in found]
        errors = [str(one) if isinstance(one, InputError) else "" for one in found]
        words = {channel: [r.written(channel) for r in readings] for channel in READ_CHANNELS}
        return readings, pd.DataFrame(words | {"error": errors}, dtype=str)

    def _transcribe(self, voices: list[Any]) -> list[str]:
        return self._run(Engine.transcribe, voices)

    def _run(
        self,
        method: Callable[Concatenate[Engine, Arguments], Answer],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Answer:
        try:
            if self.runner is None:
                return method(self.engine, *arguments, **options)
            answer: Answer = self.runner(method, *arguments, **options)
            return answer
        except torch.OutOfMemoryError:
            pass  # leaving the block lets go of the tensors that its traceback holds
        torch.cuda.empty_cache()
        raise ModelError(
            "The GPU ran out of memory. Try a shorter post, close other programs that use the "
            "GPU, or run with --device cpu."
        )
