"""SigLIP2 as the teacher of the pointing heads: where in a picture is what a word names?

A patch token that passes alone through the tower's pooling head lands in the space of SigLIP2's
text embeddings. So it needs no labels and no boxes.

Axes: F pictures, P patches, M meanings, D the tower's width.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel

from wvl.model.config import Backbone
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

TEXT_LENGTH = 64  # SigLIP2 was trained on texts padded to this
BATCH = 32


@torch.no_grad()
def embed_meanings(meanings: Sequence[str], siglip: Backbone, hardware: Hardware) -> Tensor:
    """Unit vectors [M, D], centred on their mean, which says only "this is a caption"."""
    tokenizer = pretrained(AutoTokenizer, siglip)
    tower = hardware.ready(pretrained(SiglipTextModel, siglip, dtype=hardware.dtype))
    prompts = [f"a photo of a {meaning}." for meaning in meanings]
    ids = tokenizer(prompts, padding="max_length", max_length=TEXT_LENGTH, return_tensors="pt")
    batches = ids.input_ids.to(hardware.device).split(BATCH)
    vectors = F.normalize(torch.cat([tower(batch).pooler_output for batch in batches]).float())
    return F.normalize(vectors - vectors.mean(0)).cpu()


@torch.no_grad()
def embed_patches(patches: Tensor, siglip: Backbone, hardware: Hardware) -> Tensor:
    """Unit vectors [F, P, D] in the meanings' space, from the tower's `patches` [F, P, D]."""
    head = pretrained(SiglipVisionModel, siglip, dtype=hardware.dtype).head.to(hardware.device)
    *_, value_weight = head.attention.in_proj_weight.chunk(3)
    *_, value_bias = head.attention.in_proj_bias.chunk(3)
    embedded = []
    for batch in patches.split(BATCH):
        values = F.linear(batch.to(hardware.device, hardware.dtype), value_weight, value_bias)
        attended = head.attention.out_proj(values)
        output = attended + head.mlp(head.layernorm(attended))
        embedded.append(F.normalize(output.float().cpu(), dim=-1))
    return torch.cat(embedded)
