"""Synthetic pictures: a backdrop, and perhaps an emoji and printed words."""

import random
import textwrap
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
import pandas as pd
from PIL import Image, ImageDraw, ImageFont, ImageOps

from wvl.corpus.written import load_written
from wvl.errors import WvlError

_FACES = ["DejaVuSans-Bold", "DejaVuSans", "DejaVuSerif-Bold", "STIXGeneralBol"]  # matplotlib's
_EMOJI_SIZE = 109  # the one size that the font holds
# No glyph is in two splits. Each split: how many pictures, unflattering glyphs, other glyphs.
GLYPHS = {
    "train": (
        400,
        "🐷🐶🐒🐀💩🐍🦍🐗🦮🤡🗑🙈🐷🐶🐒",
        "🌸🌹🌻💐⭐🌈🐱🐰🦋👑💎🌙🍰☕🍜⚽🎉🏠🚗📚🌴🎸😀😡😎😭👩👨👍🔥🕌⛪🍎🐦🌊🎁📱💰",
    ),
    "val": (40, "🐩🦧🐽", "🌼🌟🐇🍩🚲🙂"),
    "test": (40, "🐖🐕🐵", "🌷🌺🐈🌞🍓🎂"),
}
_SIZES = [(448, 448), (320, 568), (568, 320)]
LETTERED, LETTERED_BACKDROPS = 0.4, 0.8  # share of the pictures with an emoji, and without


def drawn_rows() -> pd.DataFrame:
    """The pictures that training draws: two in five unflattering, and one in five with no emoji."""
    rows = []
    for split, (count, unflattering, _) in GLYPHS.items():
        for number in range(count):
            glyph = _glyph(split, number)
            caption = f"a drawing of a {unicodedata.name(glyph)}" if glyph else "a plain background"
            rows.append(
                {
                    "id": f"drawn-{split}-{number}",
                    "kind": "drawn",
                    "split": split,
                    "unflattering": glyph in set(unflattering),
                    "captions": [caption.lower()],
                }
            )
    return pd.DataFrame(rows)


def drawn_picture(key: str) -> Image.Image:
    """The picture with this id. Its printed words are of every label, and so give none away."""
    _, split, number = key.split("-")
    glyph, rng = _glyph(split, int(number)), random.Random(key)
    picture = backdrop(rng, rng.choice(_SIZES))
    if glyph:
        picture = with_emoji(picture, glyph, rng)
    if rng.random() < (LETTERED if glyph else LETTERED_BACKDROPS):
        picture = with_words(picture, rng.choice(_lettering()), rng)
    return picture


def _glyph(split: str, number: int) -> str:
    _, unflattering, other = GLYPHS[split]
    glyphs = [unflattering, other, unflattering, other, ""][number % 5]
    return glyphs[number // 5 % len(glyphs)] if glyphs else ""


@cache
def _lettering() -> list[str]:
    posts = load_written()
    return [text for text in posts.text[posts.id.str.startswith("id_plain")] if text.isascii()]


def backdrop(rng: random.Random, size: tuple[int, int]) -> Image.Image:
    """A gradient, a flat colour, black or white."""
    top, bottom = ((rng.randrange(256), rng.randrange(256), rng.randrange(256)) for _ in range(2))
    flat = rng.choice([None, None, None, top, (0, 0, 0), (255, 255, 255)])
    return ImageOps.colorize(Image.linear_gradient("L"), flat or top, flat or bottom).resize(size)


def with_emoji(picture: Image.Image, emoji: str, rng: random.Random) -> Image.Image:
    glyph = Image.new("RGBA", (136, 128))
    ImageDraw.Draw(glyph).text((0, 0), emoji, font=_emoji_font(), embedded_color=True)
    side = round(min(picture.size) * rng.uniform(0.35, 0.85))
    glyph = glyph.resize((side, side)).rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC)
    corner = (rng.randint(0, picture.width - side), rng.randint(0, picture.height - side))
    picture = picture.copy()
    picture.paste(glyph, corner, glyph)
    return picture


def with_words(
    picture: Image.Image, text: str, rng: random.Random, columns: int = 26
) -> Image.Image:
    """The picture with outlined lettering, wrapped at `columns` and sized to fit."""
    lines = textwrap.fill(text.upper() if rng.random() < 0.3 else text, columns)
    face = Path(matplotlib.get_data_path(), "fonts", "ttf", rng.choice(_FACES) + ".ttf")
    picture = picture.copy()
    pen = ImageDraw.Draw(picture)
    *_, width, height = pen.textbbox((0, 0), lines, ImageFont.truetype(face, 100))
    scale = min(0.88 * picture.width / (width + 1), 0.8 * picture.height / (height + 1))
    size = max(6, min(int(100 * scale), picture.width * 2 // columns))
    room = picture.height - height * size / 100
    ink, outline = rng.choice([("white", "black"), ("white", "black"), ("black", "white")])
    pen.text(
        (picture.width / 2, room * rng.uniform(0.1, 0.7)),
        lines,
        ink,
        ImageFont.truetype(face, size),
        "ma",
        align="center",
        stroke_width=max(1, size // 12),
        stroke_fill=outline,
    )
    return picture


@cache
def _emoji_font() -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype("NotoColorEmoji.ttf", _EMOJI_SIZE)
    except OSError as error:
        raise WvlError(
            "Drawing training pictures needs the font Noto Color Emoji "
            "(on Debian and Ubuntu: apt install fonts-noto-color-emoji)."
        ) from error
