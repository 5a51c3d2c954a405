"""What the benchmarks are run on: real posts, and memes and clips drawn anew for each seed.

Without the public data, the posts are our model-written ones, and the voice is synthetic.
"""

import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wvl import Analyzer
from wvl.corpus.drawing import backdrop, with_words
from wvl.corpus.merge import load_corpus
from wvl.corpus.slots import fill_slots
from wvl.corpus.written import load_written
from wvl.files import atomic_write
from wvl.media.reading import SAMPLE_RATE
from wvl.media.video import read_audio
from wvl.model.checkpoint import Checkpoint
from wvl.paths import shipped
from wvl.study import scenes

RATE = 30


@dataclass(frozen=True)
class Inputs:
    data: Path
    folder: Path  # drawn files are kept here for the next run
    seed: int
    few: bool = False
    checkpoint: str | None = None
    device: str | None = None

    @property
    def flags(self) -> list[str]:
        """That give a command this checkpoint and device."""
        options = {"checkpoint": self.checkpoint, "device": self.device}
        return [f"--{name}={value}" for name, value in options.items() if value]

    @property
    def has_data(self) -> bool:
        return (self.data / "ibrohim2019").is_dir()

    def weights(self) -> Checkpoint:
        return Checkpoint.load(self.checkpoint)

    def analyzer(self, cache: Path | None = None) -> Analyzer:
        return Analyzer.load(self.checkpoint, self.device, cache)

    def many(self, count: int) -> int:
        return count // 5 if self.few else count

    @cached_property
    def corpus(self) -> pd.DataFrame:
        """The test split, shuffled: tweets, reviews, comments and memes' words."""
        if not self.has_data:
            rows, rng = load_written().query("source == 'written'"), random.Random(self.seed)
            posts = zip(rows.text, rows.language, strict=True)
            rows = rows.assign(words=[fill_slots(text, language, rng) for text, language in posts])
            return rows.sample(frac=1, random_state=self.seed)
        kept = self.folder / "corpus.parquet"
        if not kept.exists():
            rows = load_corpus(self.data).query("split == 'test' and source != 'wordings'")
            with atomic_write(kept) as part:
                rows[["words", "label", "source", "image"]].to_parquet(part)
        return pd.read_parquet(kept).sample(frac=1, random_state=self.seed)

    def texts(self, count: int) -> list[str]:
        return list(self.corpus.words[self.corpus.words != ""].head(count))

    def meme(self, number: int, size: tuple[int, int] = (1920, 1080), suffix: str = "jpg") -> Path:
        path, rng = self._place(f"meme-{size[0]}", number, suffix)
        if not path.exists():
            scene = ImageOps.fit(self._scene(rng), size)
            with_words(scene, self._line(rng, 12), rng, 34).save(path, quality=90, compress_level=1)
        return path

    def clip(self, number: int, seconds: int = 30) -> Path:
        """720p at 30 frames a second, moving, with a new overlay every 5 s and speech."""
        path, rng = self._place(f"clip-{seconds}", number, "mp4")
        if not path.exists():
            clear = Image.new("RGBA", (1280, 720))
            cues = [
                scenes.Cue(start, start + 4, with_words(clear, self._line(rng, 7), rng, 50))
                for start in range(0, seconds, 5)
            ]
            frames = scenes.footage(self._scene(rng), cues, seconds, RATE, moving=True)
            with atomic_write(path) as part:
                scenes.write_clip(part, frames, RATE, self._speech(rng, seconds))
        return path

    def _place(self, kind: str, number: int, suffix: str) -> tuple[Path, random.Random]:
        self.folder.mkdir(parents=True, exist_ok=True)
        name = f"{kind}-{self.seed}-{number}" + ("" if self.has_data else "-written")
        return self.folder / f"{name}.{suffix}", random.Random(name)

    def _line(self, rng: random.Random, words: int) -> str:
        tweets = self.corpus.words[
            self.corpus.source == ("ibrohim2019" if self.has_data else "written")
        ]
        return " ".join(tweets.iloc[rng.randrange(len(tweets))].split()[:words])

    def _scene(self, rng: random.Random) -> Image.Image:
        photos = list(self.corpus.image[self.corpus.source == "xflickrco"])
        return Image.open(rng.choice(photos)).convert("RGB") if photos else backdrop(rng, (64, 64))

    def _speech(self, rng: random.Random, seconds: int) -> NDArray[np.float32]:
        """Recordings from the data's `speech` folder, or else an example clip's voice."""
        recordings = sorted(self.data.glob("speech/**/*.mp3"))
        recordings = recordings or [shipped("examples") / "media" / "all-three.mp4"]
        parts: list[NDArray[np.float32]] = []
        while sum(map(len, parts)) < seconds * SAMPLE_RATE:
            parts.append(read_audio(rng.choice(recordings)))
        return np.concatenate(parts)[: seconds * SAMPLE_RATE]
