"""Opening a picture as a person sees it: upright, in RGB, with transparent parts legible."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError
from pillow_heif import HeifImageFile, is_supported

from wvl.errors import InputError
from wvl.media.limits import MAX_MEGAPIXELS, MAX_MINUTES

Pixels = NDArray[np.uint8]  # [height, width, RGB]
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF"]
WORKING_SIDE = 1600  # of the shorter side; more helps neither OCR nor the encoder
FRAME_STEP_MS = 200  # of an animated picture, one frame in this time is read
BACKDROPS = (255, 0, 128)  # white, black and grey
HIDDEN_SHADES = 60  # what is this near to the backdrop's grey level cannot be read on it


def configure_pillow() -> None:
    """Puts our limit in the place of Pillow's. It is a global setting, so only decoders do this."""
    Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6 // 2  # Pillow refuses at twice this
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def image_frames(path: Path) -> Iterator[Image.Image]:
    """The picture, and then the later frames if it is animated."""
    try:
        with _open(path) as image:
            image.draft(None, (WORKING_SIDE, WORKING_SIDE))
            if image.format == "MPO":  # its other frames are previews and depth maps
                yield _plain(image)
                return
            waited, length = FRAME_STEP_MS, 0
            for frame in ImageSequence.Iterator(image):
                frame.load()
                duration = frame.info.get("duration") or FRAME_STEP_MS
                waited += duration
                length += duration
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
        _open(path).close()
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


def _open(path: Path) -> Image.Image:
    """HEIC is opened without registering its plugin, which would change Pillow for its host."""
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        if not is_supported(path):
            raise
    image: Image.Image = HeifImageFile(path)  # type: ignore[no-untyped-call]
    if image.width * image.height > MAX_MEGAPIXELS * 10**6:
        image.close()
        raise Image.DecompressionBombError
    return image


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def _plain(image: Image.Image) -> Image.Image:
    turn = Image.Exif()
    turn[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    # Turned only once it is small, since every step copies it.
    image = _scaled(image, min(1.0, WORKING_SIDE / min(image.size)))
    image.info = {"exif": turn.tobytes()}
    image = ImageOps.exif_transpose(image)
    return image if image.mode == "RGB" else _on_backdrop(image)


def _on_backdrop(image: Image.Image) -> Image.Image:
    """On the backdrop that hides the least of what is drawn."""
    drawn = image.convert("L").histogram(image.getchannel("A"))

    def hidden(shade: int) -> int:
        return sum(drawn[max(shade - HIDDEN_SHADES, 0) : shade + HIDDEN_SHADES])

    shade = min(BACKDROPS, key=hidden)
    backdrop = Image.new("RGBA", image.size, (shade, shade, shade))
    return Image.alpha_composite(backdrop, image).convert("RGB")
