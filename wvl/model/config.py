"""What a checkpoint's config.json holds. A variant of the model is another value of this."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import snapshot_download
from pydantic import TypeAdapter, ValidationError

from wvl.errors import ModelError
from wvl.media.text import CLEANING_VERSION
from wvl.paths import shipped

FORMAT_VERSION = 1
CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class Config:
    text_backbone: str = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
    vision_backbone: str = "google/siglip2-base-patch16-224"
    video_backbone: str = ""  # by default, the vision backbone
    captioner: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    caption_language: Literal["English", "Indonesian"] = "English"
    speech_model: str = "openai/whisper-small"
    text_width: int = 768
    vision_width: int = 768
    video_width: int = 0  # of the video backbone, if there is one
    text_layers: int = 12
    lora_rank: int = 32
    width: int = 128
    heads: int = 4
    dropout: float = 0.1
    bmhca: bool = True  # False is late fusion
    gate: bool = True  # False is the paper's printed Algorithm 2
    caption_words: tuple[str, ...] = ()  # the auxiliary decoder's vocabulary
    class_prior: tuple[float, ...] = (1 / 3, 1 / 3, 1 / 3)
    cleaning_version: int = CLEANING_VERSION
    format_version: int = FORMAT_VERSION


PRESETS = {
    "compact": Config(),
    "paper": Config(
        text_backbone="indobenchmark/indobert-base-p1",
        vision_backbone="llava-hf/llava-onevision-qwen2-0.5b-ov-hf",
        video_backbone="Qwen/Qwen2-VL-2B-Instruct",
        captioner="Qwen/Qwen2-VL-2B-Instruct",
        caption_language="Indonesian",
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
    try:
        return hashlib.sha256(b"".join((folder / file).read_bytes() for file in FILES)).hexdigest()
    except OSError as error:
        raise ModelError(f"{folder} is not a readable checkpoint: {error}") from error


def read_config(folder: Path) -> Config:
    file = folder / CONFIG
    try:
        config = TypeAdapter(Config).validate_json(file.read_bytes())
    except OSError as error:
        raise ModelError(f"{folder} is not a checkpoint: it has no readable {CONFIG}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    if (config.format_version, config.cleaning_version) != (FORMAT_VERSION, CLEANING_VERSION):
        raise ModelError(
            f"{file} has format version {config.format_version} and cleaning version "
            f"{config.cleaning_version}; this release reads {FORMAT_VERSION} and "
            f"{CLEANING_VERSION}. Upgrade wvl."
        )
    return config
