"""The shipped checkpoint's architectures with random weights, for a machine with no network.

The answers mean nothing, but each layer does its real work. The tokenizers are stand-ins, and since
a random model never ends its sentence, transcripts and captions run to their limits.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel

from wvl.model.checkpoint import Checkpoint
from wvl.model.config import find_checkpoint, read_config
from wvl.model.fusion import Fusion
from wvl.model.text import TextEncoder

# The sizes are those in each model's config.json. Three encoders and Whisper share these.
BASE = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
}
SMOLLM = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
}
TINY = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
XLMR_PIECES, WHISPER_TOKENS, SMOLLM_TOKENS, TINY_TOKENS = 250_002, 51_865, 49_280, 2000
NOISE = 0.02  # added to our own weights, many of which start at zero
CHAT_TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}"
    "{% endfor %}"
)


def random_checkpoint(folder: Path, texts: Sequence[str], tiny: bool = False) -> Path:
    """Made once in `folder`, beside its backbones. The vocabulary is taken from `texts`."""
    if (folder / "checkpoint").is_dir():
        return folder / "checkpoint"
    torch.manual_seed(0)
    backbones = builders(texts, tiny)
    for name, build in backbones.items():
        model, processor = build()
        model.half().save_pretrained(folder / name)
        processor.save_pretrained(folder / name)

    layers = TINY if tiny else BASE
    names: dict[str, Any] = {name: str(folder / name) for name in backbones}
    config = replace(
        read_config(find_checkpoint(None)),
        **names,
        revisions={},
        text_width=layers["hidden_size"],
        text_layers=layers["num_hidden_layers"],
        vision_width=layers["hidden_size"],
        dropout=0.0,  # each device draws other masks, so training on two could not agree
    )
    adapter, fusion = TextEncoder(config).adapter(), Fusion(config)
    for weight in [*adapter.values(), *fusion.parameters()]:
        weight.data += NOISE * torch.randn_like(weight)
    Checkpoint(config, adapter, fusion).save(folder / "checkpoint")
    return folder / "checkpoint"


def builders(texts: Sequence[str], tiny: bool) -> dict[str, Callable[[], tuple[Any, Any]]]:
    """What makes each of a config's backbones: its model, and its tokenizer or processor."""
    return {
        "text_backbone": partial(_xlmr, texts, tiny),
        "vision_backbone": partial(_siglip, tiny),
        "speech_model": partial(_whisper, tiny),
        "captioner": partial(_smolvlm, tiny),
    }


def _xlmr(texts: Sequence[str], tiny: bool) -> tuple[Any, Any]:
    """A word that occurs twice is one piece, and any other is cut into threes and letters."""
    size = TINY_TOKENS if tiny else XLMR_PIECES
    words = Counter(f"▁{word}" for text in texts for word in text.lower().split())
    letters = sorted(set("".join(words)))
    triples = (word[at : at + 3] for word in words for at in range(len(word) - 2))
    repeated = (word for word, count in words.most_common() if count > 1)
    pieces = dict.fromkeys(
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *letters, *repeated, *triples]
    )
    tokenizer = hf.XLMRobertaTokenizer([(piece, -1.0) for piece in islice(pieces, size)])
    config = hf.XLMRobertaConfig.from_dict(
        (TINY if tiny else BASE)
        | {"vocab_size": size, "max_position_embeddings": 514, "type_vocab_size": 1}
        | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    )
    return hf.XLMRobertaModel(config), tokenizer


def _siglip(tiny: bool) -> tuple[Any, Any]:
    """Its text tower is used only to train the shipped checkpoint, so that stays tiny."""
    text = TINY | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 2}
    config = hf.SiglipConfig(text_config=text, vision_config=dict(TINY if tiny else BASE))
    return hf.SiglipModel(config), hf.SiglipImageProcessorPil()


def _whisper(tiny: bool) -> tuple[Any, Any]:
    size, layers = (TINY_TOKENS, TINY) if tiny else (WHISPER_TOKENS, BASE)
    marks = ["endoftext", "startoftranscript", "en", "id", "transcribe", "notimestamps"]
    special = [f"<|{mark}|>" for mark in marks]
    vocabulary = _byte_vocabulary(size, special)
    end, start, english, indonesian, transcribe, no_timestamps = map(vocabulary.get, special)
    ids = {
        "pad_token_id": end,
        "bos_token_id": end,
        "eos_token_id": end,
        "decoder_start_token_id": start,
    }
    sizes = {"vocab_size": size, "d_model": layers["hidden_size"]}
    for half in ("encoder", "decoder"):
        sizes[f"{half}_layers"] = layers["num_hidden_layers"]
        sizes[f"{half}_attention_heads"] = layers["num_attention_heads"]
        sizes[f"{half}_ffn_dim"] = layers["intermediate_size"]
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig.from_dict(sizes | ids))
    model.generation_config = hf.GenerationConfig(
        **ids,
        is_multilingual=True,
        lang_to_id={"<|en|>": english, "<|id|>": indonesian},
        task_to_id={"transcribe": transcribe},
        no_timestamps_token_id=no_timestamps,
        begin_suppress_tokens=[end],
        suppress_tokens=[vocabulary[token] for token in special],
    )
    tokenizer = hf.WhisperTokenizer(vocabulary, [], extra_special_tokens=special[1:])
    return model, hf.WhisperProcessor(hf.WhisperFeatureExtractor(), tokenizer)


def _smolvlm(tiny: bool) -> tuple[Any, Any]:
    size = TINY_TOKENS if tiny else SMOLLM_TOKENS
    special = ["<|endoftext|>", "<image>", "<fake_token_around_image>", "<end_of_utterance>"]
    vocabulary = _byte_vocabulary(size, special)
    end = vocabulary["<end_of_utterance>"]
    ids = {"vocab_size": size, "bos_token_id": end, "eos_token_id": end, "pad_token_id": end}
    config = hf.Idefics3Config(
        vision_config=(TINY if tiny else BASE) | {"image_size": 512, "patch_size": 16},
        text_config={"model_type": "llama", **(TINY if tiny else SMOLLM), **ids},
        image_token_id=vocabulary["<image>"],
        scale_factor=4,
    )
    pictures = hf.Idefics3ImageProcessorPil(
        size={"longest_edge": 2048}, max_image_size={"longest_edge": 512}
    )
    processor = hf.Idefics3Processor(
        pictures, hf.GPT2Tokenizer(vocabulary, []), image_seq_len=64, chat_template=CHAT_TEMPLATE
    )
    return hf.Idefics3ForConditionalGeneration(config), processor


def _byte_vocabulary(size: int, special: list[str]) -> dict[str, int]:
    """The bytes, then made-up words, so that whatever a model writes can be read."""
    words = ("Ġ" + "".join(letters) for letters in product(ascii_lowercase, repeat=4))
    single = sorted(ByteLevel.alphabet())
    tokens = [*single, *islice(words, size - len(single) - len(special)), *special]
    return {token: number for number, token in enumerate(tokens)}
