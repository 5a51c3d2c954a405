"""Is all of a post read: a cue of one second, and speech over music?"""

import random
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from tqdm import tqdm

from wvl.corpus.drawing import with_words
from wvl.media.ocr import FRAME_SEARCH_SIDE, Ocr
from wvl.media.reading import SAMPLE_RATE, letters_of
from wvl.media.video import read_audio
from wvl.post import Post
from wvl.results.metrics import share
from wvl.results.reports import Cell, Report
from wvl.study import scenes
from wvl.study.context import Study

CLIPS, CUES, SECONDS, RATE = 2, 10, 60, 10  # clips of each kind, and cues in each
SIZES = [(1280, 720), (720, 1280)]
MUSIC_DECIBELS = 5  # under the speech
SAME = 0.8  # share of the letters that must be read


def run(study: Study) -> None:
    def check() -> dict[str, list[bool]]:
        with TemporaryDirectory() as folder:
            clip = Path(folder, "clip.mp4")
            return _cues(study, clip) | _speech(study, clip)

    checks = study.read_once("reading", [CLIPS, *study.test_rows("ibrohim2019").text], check)
    rows: list[list[Cell]] = [[name, len(hits), share(hits)] for name, hits in checks.items()]
    Report(
        "Reading all of a post (synthetic posts)",
        f"Cues are the first four words of Ibrohim test tweets, shown for one second at a random "
        f"time, place and size in {SECONDS}-second 720p clips, {CUES} to a clip. A cue counts as "
        f"found, and speech as heard, with {SAME:.0%} of its letters. Speech is Common Voice's, "
        f"from second 35, with synthetic music {MUSIC_DECIBELS} dB under it, against its own "
        "transcript without music.",
        ["Check", "Trials", "Share"],
        rows,
        study.provenance,
    ).save(study.out, "reading")


def _cues(study: Study, path: Path) -> dict[str, list[bool]]:
    rng, photos = random.Random(0), list(study.test_rows("xflickrco").image)
    tweets = (tweet.split() for tweet in study.test_rows("ibrohim2019").text)
    phrases = (" ".join(words[:4]) for words in tweets if len(words) > 3)
    checks: dict[str, list[bool]] = {}
    for number in tqdm(range(2 * CLIPS), "cues"):
        moving, clear = number >= CLIPS, Image.new("RGBA", SIZES[number % 2])
        texts, slot = [next(phrases) for _ in range(CUES)], SECONDS / CUES
        starts = [n * slot + rng.uniform(0, slot - 1) for n in range(CUES)]
        cues = [
            scenes.Cue(start, start + 1, with_words(clear, text, rng, rng.randint(30, 70)))
            for start, text in zip(starts, texts, strict=True)
        ]
        scene = scenes.picture("", photos, str(number))
        scenes.write_clip(path, scenes.footage(scene, cues, SECONDS, RATE, moving), RATE)
        reading = study.analyzer.read(Post(video=path))
        # Each of the eight frames, read from a sharp copy: what even sampling finds at its best.
        seen = [c.lettering for c in cues if any(c.start <= t < c.end for t in reading.times)]
        eight = " ".join(
            line.text
            for lettering in seen
            for line in Ocr(FRAME_SEARCH_SIDE).lines(np.asarray(lettering.convert("RGB")))
        )
        over = "moving" if moving else "still"
        for how, read in [("our search", reading.video_text), ("8 even frames", eight)]:
            name = f"One-second cue over {over} footage, found by {how}"
            checks.setdefault(name, []).extend(_holds(read, text) for text in texts)
    return checks


def _speech(study: Study, path: Path) -> dict[str, list[bool]]:
    rng, heard = random.Random(0), []
    black = [Image.new("RGB", (8, 8))]
    for file in tqdm(sorted(study.data.glob("speech/*.mp3")), "speech"):
        voice, start = read_audio(file), 35 * SAMPLE_RATE
        sound = scenes.music(50, rng) * voice.std() * np.float32(10 ** (-MUSIC_DECIBELS / 20))
        sound[start : start + len(voice)] += voice
        scenes.write_clip(path, scenes.slides(black * 50), 1, sound)
        with_music, alone = (study.analyzer.read(Post(video=f)).speech for f in (path, file))
        heard.append(_holds(with_music, alone))
    return {"Late speech over music is heard": heard} if heard else {}


def _holds(read: str, wanted: str) -> bool:
    """Whether one stretch of what was read has most of the wanted letters, in order."""
    text, letters = letters_of(read), letters_of(wanted)
    stretches = (text[at : at + len(letters)] for at in range(max(1, len(text) - len(letters) + 1)))
    return bool(letters) and any(
        SequenceMatcher(None, s, letters).ratio() >= SAME for s in stretches
    )
