"""Opening a picture as a person sees it: upright, in RGB, with transparent parts legible."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence
from pillow_heif import register_heif_opener

from wvl.errors import InputError
from wvl.media.limits import MAX_MEGAPIXELS, MAX_MINUTES

Pixels = NDArray[np.uint8]  # [height, width, RGB]
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "BMP", "TIFF"]
WORKING_SIDE = 1600  # of the shorter side; more helps neither OCR nor the encoder
FRAME_STEP_MS = 200

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6 // 2  # Pillow refuses at twice this
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def image_frames(path: Path) -> Iterator[Image.Image]:
    """The picture, and then the later frames if it is animated."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            image.draft(None, (WORKING_SIDE, WORKING_SIDE))
            if image.format == "MPO":  # its other frames are previews and depth maps
                yield _plain(image)
                return
            waited, length = FRAME_STEP_MS, 0
            for frame in ImageSequence.Iterator(image):
                frame.load()
                waited += frame.info.get("duration") or FRAME_STEP_MS
                length += frame.info.get("duration") or FRAME_STEP_MS
                if length > MAX_MINUTES * 60_000:
                    raise InputError(f"{path.name} is longer than {MAX_MINUTES} minutes.")
                if waited >= FRAME_STEP_MS:
                    waited = 0
                    yield _plain(frame)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path.name} has more than {MAX_MEGAPIXELS} megapixels.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(
            f"{path.name} could not be read as an image. It is damaged, or is not a JPEG, PNG, "
            "WebP, GIF, AVIF, HEIC, BMP or TIFF file. If it is a clip, give it as the video."
        ) from error


def is_picture(path: Path) -> bool:
    """By its first bytes, whatever its name."""
    try:
        Image.open(path, formats=FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, SyntaxError, ValueError):
        return False
    return True


def thumbnail(path: Path, side: int, report: object = None) -> Pixels:
    return shrink(next(image_frames(path)), side)


def shrink(image: Image.Image, side: int) -> Pixels:
    """The picture with its longer side at most `side`."""
    scale = min(1.0, side / max(image.size))
    return np.asarray(_scaled(image, scale))


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def _plain(image: Image.Image) -> Image.Image:
    turn = Image.Exif()
    turn[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    # Turned only once it is small, since every step copies it.
    image = _scaled(image, min(1.0, WORKING_SIDE / min(image.size)))
    image.info = {"exif": turn.tobytes()}
    image = ImageOps.exif_transpose(image)
    if image.mode == "RGB":
        return image
    # Of white, black and grey, the backdrop that hides the least of what is drawn.
    shades = image.convert("L").histogram(image.getchannel("A"))
    shade = min((255, 0, 128), key=lambda s: sum(shades[max(s - 60, 0) : s + 60]))
    backdrop = Image.new("RGBA", image.size, (shade, shade, shade))
    return Image.alpha_composite(backdrop, image).convert("RGB")
