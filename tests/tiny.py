"""Tiny random models of the paper preset's own classes, saved under the real models' names."""

import string
from dataclasses import replace

import torch
from made import TINY, random_fusion
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    BertConfig,
    BertModel,
    BertTokenizer,
    LlavaOnevisionConfig,
    LlavaOnevisionForConditionalGeneration,
    LlavaOnevisionImageProcessorPil,
    Qwen2Tokenizer,
    Qwen2VLConfig,
    Qwen2VLForConditionalGeneration,
    Qwen2VLImageProcessorPil,
    SiglipConfig,
    SiglipImageProcessorPil,
    SiglipModel,
)

from wvl.model.checkpoint import Checkpoint
from wvl.model.config import PRESETS
from wvl.model.text import TextEncoder

LAYERS = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}"
)


def save_paper_backbones(folder):
    """A process that runs in `folder` finds them there before it asks the Hub."""
    torch.manual_seed(0)
    paper, letters = PRESETS["paper"], string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    bert = BertModel(BertConfig(vocab_size=len(pieces), hidden_size=24, **LAYERS))
    words = BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)})

    tiles = [[28, 28], [56, 56]]
    llava = LlavaOnevisionConfig(
        vision_config={
            "model_type": "siglip_vision_model",
            "hidden_size": 16,
            "image_size": 28,
            "patch_size": 4,
            "vision_use_head": False,
            **LAYERS,
        },
        text_config={
            "model_type": "qwen2",
            "hidden_size": 20,
            "vocab_size": 32,
            "num_key_value_heads": 2,
            **LAYERS,
        },
        image_grid_pinpoints=tiles,
    )
    pictures = LlavaOnevisionImageProcessorPil(
        size={"height": 28, "width": 28}, image_grid_pinpoints=tiles
    )

    marks = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    vocabulary = {byte: at for at, byte in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = Qwen2Tokenizer(
        vocab=vocabulary, merges=[], extra_special_tokens=marks, chat_template=TEMPLATE
    )
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e4}
    qwen = Qwen2VLConfig(
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2},
        text_config={
            "hidden_size": 32,
            "vocab_size": len(tokenizer),
            "num_key_value_heads": 2,
            "rope_parameters": rope,
            "bos_token_id": None,
            "eos_token_id": tokenizer.eos_token_id,
            **LAYERS,
        },
        **dict(zip(names, tokenizer.convert_tokens_to_ids(marks), strict=True)),
    )
    for name, parts in {
        paper.text_backbone: [bert, words],
        paper.vision_backbone: [LlavaOnevisionForConditionalGeneration(llava), pictures],
        paper.video_backbone: [
            Qwen2VLForConditionalGeneration(qwen),
            tokenizer,
            Qwen2VLImageProcessorPil(),
        ],
    }.items():
        for part in parts:
            part.save_pretrained(folder / name)


def tiny_compact(folder):
    """The compact preset on tiny backbones, saved in `folder`, and the smallest Whisper."""
    save_paper_backbones(folder)
    paper, siglip = PRESETS["paper"], folder / "siglip"
    tower = {"hidden_size": 16, **LAYERS}
    towers = SiglipConfig(
        text_config={"vocab_size": 100, "bos_token_id": 2, "eos_token_id": 3, **tower},
        vision_config={"image_size": 28, "patch_size": 4, **tower},
    )
    SiglipModel(towers).save_pretrained(siglip)
    SiglipImageProcessorPil(size={"height": 28, "width": 28}).save_pretrained(siglip)
    BertTokenizer.from_pretrained(folder / paper.text_backbone).save_pretrained(siglip)
    return replace(
        PRESETS["compact"],
        text_backbone=str(folder / paper.text_backbone),
        vision_backbone=str(siglip),
        captioner=str(folder / paper.captioner),
        speech_model="openai/whisper-tiny",
        revisions={},
        text_width=24,
        text_layers=1,
        vision_width=16,
        width=16,
        pointer_width=8,
    )


def save_tiny_checkpoint(folder):
    """A checkpoint on those backbones, with random weights and taught heads."""
    config = replace(tiny_compact(folder), lessons=TINY.lessons)
    Checkpoint(config, TextEncoder(config).adapter(), random_fusion(config)).save(folder / "tiny")
    return folder / "tiny"
