"""The two PP-OCR networks that come with RapidOCR: one finds lines of print, one reads a line.

We run them ourselves, because RapidOCR's own pipeline keeps back the probability of a space.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.resources import files
from itertools import pairwise
from math import ceil
from timeit import repeat
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from wvl.media.image import Pixels
from wvl.media.processors import CUDA, Processors

Corners = NDArray[np.float32]  # [4, x and y] in pixels, clockwise from the top left
DETECTOR_STRIDE = 32  # each side of its input is a multiple of this
LINE_HEIGHT = 48  # of the recogniser's input, in pixels
# It was trained on lines padded to this width. A little padding serves as well, in less time.
TRAINED_WIDTH, MAX_PADDING = 320, 48
BLANK, SPACE = 0, -1  # among the recogniser's classes
# In tightly set print a space is seldom the likeliest class, but inside a word it is far less
# likely still, unless the print is so small that it blurs. These were chosen on training memes.
SPACE_PROBABILITY = 0.02
SPACE_PROBABILITY_AT_PUNCTUATION = 0.4
SMALL_PRINT, SPACE_PROBABILITY_IN_SMALL_PRINT = 14, 0.2  # a line's height in pixels
LONG_RUN, LONG_RUN_FACTOR = 10, 0.2  # so many characters are seldom one word, and part sooner
# The inputs on which the CPU and the GPU are timed: a frame, and a line of a few words.
TRIAL_FRAME, TRIAL_LINE = (1, 3, 352, 640), (1, 3, LINE_HEIGHT, 480)
TRIALS = 3  # the first run also sets the network up


@dataclass(frozen=True)
class Recognised:
    text: str
    confidence: float  # from 0 to 1


@dataclass(frozen=True)
class Networks:
    detector: Any
    outline: Any  # from the detector's map to the corners of each line
    recogniser: Any
    characters: list[str]  # by class


_processors = Processors()


def run_on(processors: Processors) -> None:
    """For all OCR in this process from now on, so only decoders call it."""
    global _processors
    _processors = processors
    cv2.setNumThreads(processors.threads)


def networks() -> Networks:
    return _load(_processors)


@lru_cache(maxsize=3)  # a session's number of threads is fixed
def _load(processors: Processors) -> Networks:
    from rapidocr.ch_ppocr_det.utils import DBPostProcess

    detector = _fastest_session("PP-OCRv6_det_small.onnx", TRIAL_FRAME, processors)
    recogniser = _fastest_session("PP-OCRv6_rec_small.onnx", TRIAL_LINE, processors)
    characters = recogniser.get_modelmeta().custom_metadata_map["character"].splitlines()
    # RapidOCR's own settings for this detector.
    outline = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
    return Networks(detector, outline, recogniser, ["", *characters, " "])


def _fastest_session(name: str, trial: tuple[int, ...], processors: Processors) -> Any:
    """On the GPU if a trial is faster there. For networks this small, it need not be."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = processors.threads
    # By default idle threads spin, and slow down the other session and the other decoders.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = partial(
        onnxruntime.InferenceSession, str(files("rapidocr") / "models" / name), options
    )
    on_cpu = session(["CPUExecutionProvider"])
    if processors.gpu is None:
        return on_cpu
    onnxruntime.preload_dlls()  # the CUDA libraries that came with torch
    cuda = {
        "device_id": processors.gpu,
        "cudnn_conv_algo_search": "HEURISTIC",  # the default searches anew for each input's shape
        "use_tf32": 0,  # so that the words are the CPU's
    }
    return min(on_cpu, session([(CUDA, cuda)]), key=partial(_trial_seconds, trial))


def _trial_seconds(shape: tuple[int, ...], session: Any) -> float:
    """Each run has another width, as pictures and lines have."""
    *others, width = shape
    inputs = (np.zeros((*others, width + n * DETECTOR_STRIDE), np.float32) for n in range(TRIALS))
    return min(repeat(lambda: session.run(None, {"x": next(inputs)}), repeat=TRIALS, number=1))


def detect(pixels: Pixels, scale: float) -> list[Corners]:
    """The lines of print, sought on a copy of that scale."""
    height, width, _ = pixels.shape
    size = [
        max(1, round(side * scale / DETECTOR_STRIDE)) * DETECTOR_STRIDE for side in (width, height)
    ]
    scaled = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    (print_map,) = networks().detector.run(None, {"x": _as_input(scaled)})
    found, _ = networks().outline(print_map, scaled.shape[:2])
    return [(corners * (width, height) / size).astype(np.float32) for corners in found]


def cut_out(pixels: Pixels, corners: Corners) -> Pixels:
    """What lies between the corners, as a level rectangle."""
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = max(1, int(max(top, bottom))), max(1, int(max(left, right)))
    level = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    crop = cv2.warpPerspective(
        pixels,
        cv2.getPerspectiveTransform(corners, level),
        (width, height),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(crop, np.uint8)


def recognise(strip: Pixels) -> Recognised:
    """The words of one upright line."""
    width = ceil(LINE_HEIGHT * strip.shape[1] / strip.shape[0])
    line = _as_input(cv2.resize(strip, (width, LINE_HEIGHT)))
    padding = min(max(TRAINED_WIDTH - width, 0), MAX_PADDING)
    padded = np.pad(line, [(0, 0), (0, 0), (0, 0), (0, padding)])
    (probabilities,) = networks().recogniser.run(None, {"x": padded})
    small = strip.shape[0] < SMALL_PRINT
    space = SPACE_PROBABILITY_IN_SMALL_PRINT if small else SPACE_PROBABILITY
    return decode(probabilities[0], networks().characters, space)


def decode(probabilities: NDArray[np.float32], characters: list[str], space: float) -> Recognised:
    """Greedy CTC decoding of [column, class], with a space wherever one is `space` likely."""
    best = probabilities.argmax(1)
    starts = np.diff(best, prepend=BLANK) != 0
    columns = [at for at in np.flatnonzero(starts) if characters[best[at]].strip()]
    if not columns:
        return Recognised("", 0.0)
    run = [characters[best[column]] for column in columns]
    spaces = [float(probabilities[start:end, SPACE].max()) for start, end in pairwise(columns)]
    for at, pair in enumerate(pairwise(run)):
        # Punctuation has room around it, and an address or a mention must stay whole.
        if not "".join(pair).isalnum() and spaces[at] < SPACE_PROBABILITY_AT_PUNCTUATION:
            spaces[at] = 0.0
    text = " ".join(_words(run, spaces, space))
    # A wrong reading has doubtful characters, or passes over columns that hold a character.
    printed = probabilities[:, BLANK + 1 : SPACE]
    of_characters = probabilities[columns].max(1).mean()
    of_columns = printed.max(1).sum() / printed.sum()
    return Recognised(text, float(min(of_characters, of_columns)))


def _words(run: list[str], spaces: list[float], threshold: float) -> list[str]:
    """A run of characters, split at its likeliest space for as long as that is likely enough."""
    words = []
    waiting = [(0, len(run))]  # the leftmost last
    while waiting:
        start, end = waiting.pop()
        inside = spaces[start : end - 1]
        needed = threshold * LONG_RUN_FACTOR if end - start >= LONG_RUN else threshold
        if inside and max(inside) >= needed:
            middle = start + int(np.argmax(inside)) + 1
            waiting += [(middle, end), (start, middle)]
        else:
            words.append("".join(run[start:end]))
    return words


def _as_input(pixels: NDArray[Any]) -> NDArray[np.float32]:
    """[1, BGR, height, width], from -1 to 1."""
    planes = np.ascontiguousarray(pixels[..., ::-1].transpose(2, 0, 1), np.float32)
    return planes[None] / np.float32(127.5) - np.float32(1)
