"""Draw the files in media/ from the recipes in media.csv: all of them, or those named."""

import argparse
import csv
import io
import math
import subprocess
import wave
from dataclasses import dataclass
from pathlib import Path

import artwork as art
import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

HERE = Path(__file__).parent
SQUARE = (560, 560)
PORTRAIT = (432, 768)
CLIP = (360, 640)
FRAMES_PER_SECOND = 12
SAMPLES_PER_SECOND = 22_050  # what espeak-ng writes
WORDS_PER_MINUTE = 130
CUE_SECONDS = 1
LEAD_IN_SAMPLES = SAMPLES_PER_SECOND // 2


@dataclass(frozen=True)
class Recipe:
    """One row of media.csv; README.md explains the columns."""

    file: str
    style: str
    backdrop: str
    emoji: str
    handle: str
    words: list[str]
    seconds: int
    cue: str
    cue_at: float
    speech: str
    voice: str


def read_recipes(table: Path) -> list[Recipe]:
    with table.open(encoding="utf-8", newline="") as rows:
        return [
            Recipe(
                file=row["file"],
                style=row["style"],
                backdrop=row["backdrop"],
                emoji=row["emoji"],
                handle=row["handle"],
                words=row["words"].split("|"),
                seconds=int(row["seconds"] or 0),
                cue=row["cue"],
                cue_at=float(row["cue_at"] or 0),
                speech=row["speech"],
                voice=row["voice"],
            )
            for row in csv.DictReader(rows)
        ]


def scene(recipe: Recipe) -> Image.Image:
    canvas = art.backdrop(recipe.backdrop, SQUARE, recipe.file)
    art.place(canvas, recipe.emoji, (280, 310), 410)
    return canvas


def meme(recipe: Recipe) -> Image.Image:
    canvas = art.backdrop(recipe.backdrop, SQUARE, recipe.file)
    art.place(canvas, recipe.emoji, (280, 282), 320)
    for words, y in zip(recipe.words, (66, 494), strict=True):
        art.write(canvas, words.upper(), y, art.font(art.HEAVY, 46), outline=4)
    return canvas


def story(recipe: Recipe) -> Image.Image:
    canvas = art.backdrop(recipe.backdrop, PORTRAIT, recipe.file)
    art.progress(canvas, 0.55)
    art.profile(canvas, recipe.handle, 48)
    art.place(canvas, recipe.emoji, (216, 500), 300, tilt=5)
    art.write(canvas, recipe.words[0], 230, art.font(art.BOLD, 32), art.INK, plate="white")
    ImageDraw.Draw(canvas).rounded_rectangle((18, 706, 356, 750), 22, outline="white", width=2)
    art.place(canvas, "🤍", (394, 728), 38)
    return canvas


def quote(recipe: Recipe) -> Image.Image:
    canvas = art.backdrop(recipe.backdrop, SQUARE, recipe.file)
    pen = ImageDraw.Draw(canvas, "RGBA")
    pen.rounded_rectangle((24, 24, 536, 536), 24, "#00000048", "#ffffff90", width=2)
    art.place(canvas, recipe.emoji, (280, 140), 170)
    art.write(canvas, f"“{recipe.words[0]}”", 340, art.font(art.SERIF, 42))
    art.write(canvas, f"@{recipe.handle}", 492, art.font(art.PLAIN, 20))
    return canvas


def chat(recipe: Recipe) -> Image.Image:
    """Messages that alternate between two people, then a sticker."""
    canvas = Image.new("RGB", (432, 600), "#ece5dd")
    pen = ImageDraw.Draw(canvas)
    pen.rectangle((0, 0, 432, 68), art.SKIES[recipe.backdrop][0])
    art.profile(canvas, recipe.handle, 34)
    face, y = art.font(art.PLAIN, 25), 106.0
    for turn, words in enumerate(recipe.words):
        text = art.wrap(words, face, 300)
        _, _, width, height = pen.textbbox((0, 0), text, face)
        x, colour = (402 - width, "#d5f7c0") if turn % 2 else (30, "white")
        pen.rounded_rectangle((x - 14, y - 12, x + width + 14, y + height + 14), 14, colour)
        pen.text((x, y), text, art.INK, face)
        y += height + 44
    art.place(canvas, recipe.emoji, (100, y + 64), 150)
    pen.rounded_rectangle((14, 540, 360, 586), 23, "white")
    pen.circle((394, 563), 23, art.SKIES[recipe.backdrop][0])
    pen.polygon([(385, 552), (408, 563), (385, 574), (390, 563)], "white")
    return canvas


PICTURES = {"scene": scene, "meme": meme, "story": story, "quote": quote, "chat": chat}


def frame(recipe: Recipe, backdrop: Image.Image, second: float) -> Image.Image:
    """A cue takes the place of the running words and looks just like them."""
    canvas, done = backdrop.copy(), second / recipe.seconds
    centre = 180 + 60 * math.sin(1.1 * second), 440 - 24 * abs(math.sin(2.6 * second))
    art.place(canvas, recipe.emoji, centre, 210)
    words = recipe.words[int(done * len(recipe.words))]
    if recipe.cue and recipe.cue_at <= second < recipe.cue_at + CUE_SECONDS:
        words = recipe.cue
    if recipe.style == "story":
        art.progress(canvas, done)
        art.profile(canvas, recipe.handle, 48)
        art.write(canvas, words, 200, art.font(art.BOLD, 29), art.INK, plate="white")
    else:
        art.write(canvas, words.upper(), 190, art.font(art.HEAVY, 38), outline=3)
        art.profile(canvas, recipe.handle, 596)
        ImageDraw.Draw(canvas).rectangle((0, 634, done * canvas.width, 640), "white")
    return canvas


def soundtrack(recipe: Recipe) -> NDArray[np.int16]:
    """Mono samples for the whole clip: its speech, if any, in silence."""
    samples = np.zeros(recipe.seconds * SAMPLES_PER_SECOND, np.int16)
    if recipe.speech:
        command = ["espeak-ng", "--stdout", "-v", recipe.voice, "-s", str(WORDS_PER_MINUTE)]
        spoken = subprocess.check_output(command, input=recipe.speech.encode())
        with wave.open(io.BytesIO(spoken)) as sound:
            voice = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        end = LEAD_IN_SAMPLES + len(voice)
        if end > len(samples):
            raise ValueError(f"{recipe.file}: the speech needs {end / SAMPLES_PER_SECOND:.1f} s")
        samples[LEAD_IN_SAMPLES:end] = voice
    return samples


def save_clip(recipe: Recipe, path: Path) -> None:
    backdrop = art.backdrop(recipe.backdrop, CLIP, recipe.file)
    sound = av.AudioFrame.from_ndarray(soundtrack(recipe)[None], format="s16", layout="mono")
    sound.sample_rate, sound.pts = SAMPLES_PER_SECOND, 0
    with av.open(str(path), "w", options={"movflags": "+faststart"}) as clip:
        # One thread, so that the bytes do not depend on the number of cores.
        video = clip.add_stream("libx264", FRAMES_PER_SECOND, {"crf": "29", "threads": "1"})
        video.width, video.height = CLIP
        video.pix_fmt = "yuv420p"
        audio = clip.add_stream("aac", SAMPLES_PER_SECOND, layout="mono", bit_rate=48_000)
        for index in range(recipe.seconds * FRAMES_PER_SECOND):
            pixels = np.asarray(frame(recipe, backdrop, index / FRAMES_PER_SECOND))
            clip.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        clip.mux(video.encode(None))
        clip.mux(audio.encode(sound))
        clip.mux(audio.encode(None))


def main() -> None:
    recipes = {recipe.file: recipe for recipe in read_recipes(HERE / "media.csv")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="as in media.csv, such as media/meme.jpg")
    files = parser.parse_args().files or list(recipes)
    if unknown := [file for file in files if file not in recipes]:
        parser.error(f"not in media.csv: {', '.join(unknown)}")
    (HERE / "media").mkdir(exist_ok=True)
    for file in files:
        recipe = recipes[file]
        if file.endswith(".mp4"):
            save_clip(recipe, HERE / file)
        else:
            PICTURES[recipe.style](recipe).save(HERE / file, quality=82, optimize=True)


if __name__ == "__main__":
    main()
