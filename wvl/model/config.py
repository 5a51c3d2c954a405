"""What a checkpoint's config.json holds: every name and number that its weights depend on.

No field has a default, so a file that lacks one is refused. A variant of the model is another value
of `Config`.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from huggingface_hub import snapshot_download
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from wvl.errors import ModelError
from wvl.model.migration import migrate_config
from wvl.paths import shipped
from wvl.result import Lesson

FORMAT_VERSION = 2
CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")


class Backbone(NamedTuple):
    """Someone else's model: a Hub id or a folder, and the commit to load, if one is known."""

    name: str
    revision: str | None = None


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Config:
    format_version: Literal[2]

    text_backbone: str
    vision_backbone: str
    video_backbone: str  # empty where the vision backbone also sees the frames
    captioner: str
    caption_language: Literal["English", "Indonesian"]
    speech_model: str
    revisions: dict[str, str]  # the commit of each of these models, by its name

    text_width: int
    text_layers: int
    lora_rank: int
    ngram_buckets: int  # of the character n-gram model; 0 is none
    ngram_lengths: tuple[int, int]  # the shortest and the longest, in characters
    window_pieces: int  # not counting the two special tokens
    window_overlap: int
    max_windows: int  # a passage with more is long, and is read by sentence
    max_discount: float  # log-odds taken off the worst sentence of a long passage
    max_words: int  # of one passage that go on to cross-attention; the verdict covers all
    pool_range: float  # a piece's weight in the summary lies within exp(±this)
    head_scale: float  # at the adapter's rate, an unscaled head overshoots on every step
    neutral_discount: float  # in severity, neutral counts exp(-this) on each side
    no_words_logits: tuple[float, float, float]  # the verdict on a stream with nothing to read

    vision_width: int
    video_width: int  # of the video backbone; 0 if there is none
    image_grid: int  # patches to a side
    frame_grid: int

    width: int
    heads: int
    # Words and patches enter smaller than summaries and whole pictures, whose size is 1. At full
    # size they are enough to learn every training post by heart.
    word_size: float
    patch_size: float
    dropout: float
    bmhca: bool  # False is late fusion
    within_modality: bool  # whether words also attend to their own modality's pixels, and back
    lessons: tuple[Lesson, ...]  # what each head was taught; empty if none was
    pointer_width: int  # of the vectors by which taught heads match words with patches
    meanings: tuple[str, ...]  # the things that they were taught to find
    meaning_sharpness: float  # times the cosine, in mixing a word's meaning from those
    patch_sharpness: float  # times the cosine, in mixing a patch from its picture's patches
    untaught_score: float  # what a taught head adds to the scores that its lesson leaves out
    learned_range: float  # beside a lesson, learned scores stay within ±this, or they drown it
    needs_pixels: bool  # whether a post with none keeps the text encoder's verdicts as they are
    gate: bool  # False is the paper's printed Algorithm 2
    joint_layer: bool  # a hidden layer over all streams, which late fusion needs
    caption_words: tuple[str, ...]  # the auxiliary decoder's vocabulary
    class_prior: tuple[float, float, float]

    def pinned(self, name: str) -> Backbone:
        return Backbone(name, self.revisions.get(name))


_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_SIGLIP = "google/siglip2-base-patch16-224"
_SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
_WHISPER = "openai/whisper-small"
COMPACT = Config(
    format_version=2,
    text_backbone=_MPNET,
    vision_backbone=_SIGLIP,
    video_backbone="",
    captioner=_SMOLVLM,
    caption_language="English",
    speech_model=_WHISPER,
    revisions={
        _MPNET: "4328cf26390c98c5e3c738b4460a05b95f4911f5",
        _SIGLIP: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        _SMOLVLM: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
        _WHISPER: "973afd24965f72e36ca33b3055d56a652f456b4d",
    },
    text_width=768,
    text_layers=12,
    lora_rank=32,
    ngram_buckets=0,
    ngram_lengths=(2, 5),
    window_pieces=62,
    window_overlap=14,
    max_windows=3,
    max_discount=1.5,
    max_words=256,
    pool_range=2.0,
    head_scale=0.25,
    neutral_discount=0.7,
    no_words_logits=(-6.0, -6.0, 0.0),
    vision_width=768,
    video_width=0,
    image_grid=7,
    frame_grid=7,
    width=128,
    heads=4,
    word_size=0.3,
    patch_size=0.3,
    dropout=0.1,
    bmhca=True,
    within_modality=True,
    lessons=(),
    pointer_width=256,
    meanings=(),
    meaning_sharpness=40.0,
    patch_sharpness=4.0,
    untaught_score=-4.0,
    learned_range=0.5,
    needs_pixels=False,
    gate=True,
    joint_layer=False,
    caption_words=(),
    class_prior=(1 / 3, 1 / 3, 1 / 3),
)
PRESETS = {
    "compact": COMPACT,
    "paper": replace(
        COMPACT,
        text_backbone="indobenchmark/indobert-base-p1",
        vision_backbone="llava-hf/llava-onevision-qwen2-0.5b-ov-hf",
        video_backbone="Qwen/Qwen2-VL-2B-Instruct",
        captioner="Qwen/Qwen2-VL-2B-Instruct",
        caption_language="Indonesian",
        revisions={_WHISPER: COMPACT.revisions[_WHISPER]},  # training adds the others
    ),
}


def find_checkpoint(name: str | Path | None) -> Path:
    """The folder of this name or Hub id; by default the shipped one."""
    name = name or shipped("checkpoint")
    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(str(name), allow_patterns=list(FILES)))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The checkpoint {name} is neither a folder nor a Hub repository that can be reached."
        ) from error


def checkpoint_digest(folder: Path) -> str:
    """The same whichever line ends Git gave the config."""
    try:
        config = (folder / CONFIG).read_bytes().replace(b"\r\n", b"\n")
        return hashlib.sha256(config + (folder / WEIGHTS).read_bytes()).hexdigest()
    except OSError as error:
        raise ModelError(f"{folder} is not a readable checkpoint: {error}") from error


def read_config(folder: Path) -> Config:
    """In today's format, whichever it was stored in."""
    file = folder / CONFIG
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder} is not a checkpoint: it has no readable {CONFIG}.") from error
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(
            f"{file} has format version {version}; this release reads up to {FORMAT_VERSION}. "
            "Upgrade wvl."
        )
    try:
        return TypeAdapter(Config).validate_python(
            migrate_config(stored) if version == 1 else stored
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
