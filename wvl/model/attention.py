"""Attention as plain matrix products, for the backbones in bfloat16 on a CPU.

There torch's fused kernel takes two to three times as long, both on Whisper's 1,500 frames and for
the single query of each word that it writes.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

BY_PRODUCTS = "by_products"
CACHED_SCORES = 2**21  # with more, the heads are taken one by one so that their scores stay cached


def by_products(
    module: nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Each of `q`, `k` and `v` is [batch, heads, tokens, width]."""
    causal = options.get("is_causal", getattr(module, "is_causal", True)) and q.shape[2] > 1
    if causal or attention_mask is not None or q.shape[1] != k.shape[1]:
        return sdpa_attention_forward(module, q, k, v, attention_mask, **options)
    scaled = q * (options.get("scaling") or q.shape[-1] ** -0.5)
    heads = max(1, CACHED_SCORES // (q.shape[2] * k.shape[2]))
    groups = zip(*(x.flatten(0, 1).split(heads) for x in (scaled, k, v)), strict=True)
    mixed = torch.cat(
        [(queries @ keys.mT).softmax(-1) @ values for queries, keys, values in groups]
    )
    return mixed.unflatten(0, q.shape[:2]).transpose(1, 2).contiguous(), None


AttentionInterface.register(BY_PRODUCTS, by_products)
AttentionMaskInterface.register(BY_PRODUCTS, sdpa_mask)
