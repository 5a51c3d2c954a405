"""Linear layers that store their weights in float16 and compute in float32, on an x86 CPU.

Writing a token reads every weight once, so it takes as long as the memory does. Whisper was trained
in float16: stored so, its weights are half as much to read, and the answers stay the same.
"""

from typing import Any

import torch
from torch import Tensor, nn

from wvl.model.hardware import Hardware, Model


class HalfLinear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        # Without a copy, the whole file that the bias came from stays mapped.
        bias = None if layer.bias is None else layer.bias.detach().clone()
        self.packed = torch.ops.quantized.linear_prepack_fp16(layer.weight.detach(), bias)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.quantized.linear_dynamic_fp16(x, self.packed)
        return y


def with_half_weights(model: Model, hardware: Hardware) -> Model:
    """A layer whose weights float16 would round is left as it is."""
    if not hardware.packed or hardware.dtype != torch.float32:
        return model
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and _fits_half(layer.weight.detach()):
            model.set_submodule(name, HalfLinear(layer))
    return model


def _fits_half(weight: Tensor) -> bool:
    return torch.equal(weight.half().float(), weight)
