"""Backdrops, emoji and lettering: the parts that draw.py arranges into pictures and frames."""

import math
import random
from functools import cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

Size = tuple[int, int]
Point = tuple[float, float]

HEAVY = "RobotoCondensed-Bold.ttf"
BOLD = "Roboto-Bold.ttf"
PLAIN = "Roboto-Regular.ttf"
SERIF = "LiberationSerif-BoldItalic.ttf"
INK = "#17202a"
EMOJI_PIXELS = 109  # Noto Color Emoji holds bitmaps of this one size
OVERSAMPLING = 2  # Pillow does not smooth the edges of shapes

SKIES = {  # top, bottom
    "meadow": ("#4aa8ec", "#e2f6ff"),
    "beach": ("#2f9be0", "#fff0cf"),
    "sunset": ("#5b3a9b", "#ffc069"),
    "city": ("#141c47", "#b0609a"),
    "berry": ("#6a2fbf", "#f7657a"),
    "ocean": ("#123f8c", "#2cc3c9"),
    "mango": ("#e8503a", "#ffc94d"),
    "forest": ("#0d4a45", "#6dbd6a"),
}
GROUNDS = {  # far to near
    "meadow": ("#9ad48c", "#6cbf62", "#47a34d"),
    "beach": ("#1f9fc9", "#7fdbe0", "#f3dba4"),
    "sunset": ("#b5628a", "#7c447c", "#472c5e"),
}


@cache
def font(name: str, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(name, pixels)


@cache
def emoji(character: str, pixels: int) -> Image.Image:
    """The emoji on a transparent square."""
    tile = Image.new("RGBA", (140, 140))
    face = font("NotoColorEmoji.ttf", EMOJI_PIXELS)
    ImageDraw.Draw(tile).text((70, 70), character, font=face, anchor="mm", embedded_color=True)
    return tile.resize((pixels, pixels), Image.Resampling.LANCZOS)


def place(canvas: Image.Image, character: str, centre: Point, pixels: int, tilt: float = 0) -> None:
    tile = emoji(character, pixels).rotate(tilt, Image.Resampling.BICUBIC)
    canvas.paste(tile, (round(centre[0] - pixels / 2), round(centre[1] - pixels / 2)), tile)


def backdrop(name: str, size: Size, seed: str) -> Image.Image:
    """A landscape, a skyline or a gradient with soft lights, varied by the seed."""
    rng = random.Random(seed)
    width, height = size[0] * OVERSAMPLING, size[1] * OVERSAMPLING
    top, bottom = (ImageColor.getrgb(colour) for colour in SKIES[name])
    column = np.linspace(top, bottom, height).astype(np.uint8)[:, None]
    canvas = Image.fromarray(column).resize((width, height))
    pen = ImageDraw.Draw(canvas, "RGBA")
    if name in GROUNDS:
        landscape(pen, (width, height), GROUNDS[name], rng)
    elif name == "city":
        skyline(pen, (width, height), rng)
    else:
        for _ in range(12):
            centre = rng.uniform(0, width), rng.uniform(0, height)
            pen.circle(centre, rng.uniform(0.04, 0.2) * width, "#ffffff12")
    return canvas.reduce(OVERSAMPLING)


def landscape(
    pen: ImageDraw.ImageDraw, size: Size, grounds: tuple[str, ...], rng: random.Random
) -> None:
    width, height = size
    sun = rng.choice((0.14, 0.86)) * width, 0.53 * height
    pen.circle(sun, 0.11 * width, "#fff3b040")
    pen.circle(sun, 0.07 * width, "#fff3b0")
    drop = 0 if height > width else 0.16 * height  # keeps the clouds clear of the lettering
    for across in (0.14, 0.86):
        x, y = across * width, rng.uniform(0.16, 0.22) * height + drop
        for shift, radius in ((-0.055, 0.032), (0, 0.052), (0.06, 0.036)):
            pen.circle((x + shift * width, y - radius * width), radius * width, "#f6f3fb")
        pen.rectangle((x - 0.055 * width, y - 0.035 * width, x + 0.06 * width, y), "#f6f3fb")
    for depth, colour in enumerate(grounds):
        phase, level = rng.uniform(0, math.tau), 0.56 + 0.09 * depth
        ridge = [
            (x, height * (level + 0.02 * math.sin(phase + 6 * x / width)))
            for x in range(0, width + 8, 8)
        ]
        pen.polygon([*ridge, (width, height), (0, height)], colour)


def skyline(pen: ImageDraw.ImageDraw, size: Size, rng: random.Random) -> None:
    width, height = size
    for _ in range(40):
        pen.circle((rng.uniform(0, width), rng.uniform(0, height / 2)), 2, "#ffffffb0")
    block, street = width // 8, round(0.74 * height)
    for left in range(0, width, block):
        roof = round(rng.uniform(0.4, 0.62) * height)
        pen.rectangle((left, roof, left + block - 6, street), "#232852")
        for y in range(roof + 20, street - 30, 44):
            for x in (left + 0.2 * block, left + 0.58 * block):
                pen.rectangle((x, y, x + 0.15 * block, y + 20), rng.choice(("#e8c372", "#39407a")))
    pen.rectangle((0, street, width, height), "#34364d")


def wrap(words: str, face: ImageFont.FreeTypeFont, width: float) -> str:
    lines: list[str] = []
    for word in words.split():
        if lines and face.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


def write(
    canvas: Image.Image,
    words: str,
    y: float,
    face: ImageFont.FreeTypeFont,
    colour: str = "white",
    outline: int = 0,
    plate: str | None = None,
) -> None:
    """Centre the words at height y, outlined or on a rounded plate."""
    if not words:
        return
    pen = ImageDraw.Draw(canvas)
    centre, text = (canvas.width / 2, y), wrap(words, face, 0.84 * canvas.width)
    if plate:
        left, top, right, bottom = pen.textbbox(centre, text, face, "mm", align="center")
        pen.rounded_rectangle((left - 14, top - 14, right + 14, bottom + 14), 14, plate)
    pen.text(
        centre, text, colour, face, "mm", align="center", stroke_width=outline, stroke_fill="black"
    )


def profile(canvas: Image.Image, handle: str, y: float) -> None:
    """A round avatar with the handle beside it."""
    pen = ImageDraw.Draw(canvas, "RGBA")
    right = 76 + font(BOLD, 18).getlength(handle)
    pen.rounded_rectangle((12, y - 22, right, y + 22), 22, "#00000050")
    pen.circle((34, y), 18, "#ffffffe0")
    place(canvas, "🌿", (34, y), 26)
    pen.text((62, y), handle, "white", font(BOLD, 18), "lm")


def progress(canvas: Image.Image, done: float, parts: int = 3) -> None:
    """A story's row of bars, filled up to the fraction done."""
    pen = ImageDraw.Draw(canvas, "RGBA")
    step = (canvas.width - 20) / parts
    for part in range(parts):
        left, filled = 12 + part * step, min(done * parts - part, 1)
        pen.rounded_rectangle((left, 12, left + step - 4, 15), 2, "#ffffff60")
        if filled > 0:
            pen.rounded_rectangle((left, 12, left + filled * (step - 4), 15), 2, "white")
