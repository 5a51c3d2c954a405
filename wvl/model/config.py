"""What a checkpoint's config.json holds. A variant of the model is another value of this."""

from dataclasses import dataclass

from wvl.media.text import CLEANING_VERSION

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Config:
    text_backbone: str = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
    vision_backbone: str = "google/siglip2-base-patch16-224"
    captioner: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    speech_model: str = "openai/whisper-small"
    text_width: int = 768
    vision_width: int = 768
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
