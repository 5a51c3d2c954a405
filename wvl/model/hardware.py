"""Choosing the device and the number format, and laying a model's weights out for them."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from wvl.errors import ModelError
from wvl.memory import release_memory
from wvl.model.attention import BY_PRODUCTS

Model = TypeVar("Model", bound=nn.Module)
TYPICAL_TOKENS = 512  # in a batch; oneDNN lays a weight out for this many


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32
    packed: bool = False  # whether linear layers become `PackedLinear`

    @classmethod
    def best(cls, name: str | None = None) -> "Hardware":
        """The device named, or else CUDA, MPS or the CPU, whichever is there.

        bfloat16 is used where the hardware computes in it; emulated, it is slower than float32.
        """
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        if name and name.partition(":")[0] not in ("cpu", device.type):
            raise ModelError(f"The device {name!r} is not available here. Use {device.type!r}.")
        try:
            device = torch.device(name or device)
        except RuntimeError as error:
            raise ModelError(f"{name!r} is not a device's name, such as cuda:1.") from error
        if device.type != "cpu" and (device.index or 0) >= torch.accelerator.device_count():
            raise ModelError(f"There is no device {name!r}. They are counted from 0.")
        if device.type != "cpu":
            native = device.type == "cuda" and torch.cuda.is_bf16_supported(False)
            return cls(device, torch.bfloat16 if native else torch.float32)
        level = torch.backends.cpu.get_cpu_capability()
        native = level == "AVX512" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        packed = level in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available()
        return cls(device, torch.bfloat16 if native else torch.float32, packed)

    @property
    def options(self) -> dict[str, Any]:
        """For loading a pretrained model."""
        plain = self.packed and self.dtype == torch.bfloat16
        return {"dtype": self.dtype, "attn_implementation": BY_PRODUCTS if plain else None}

    def ready(self, model: Model) -> Model:
        """The model on the device, for inference only."""
        model.eval()
        if self.packed:
            linear = [name for name, module in model.named_modules() if type(module) is nn.Linear]
            for name in linear:
                model.set_submodule(name, PackedLinear(model.get_submodule(name)))
            for weight in model.parameters():
                # Without a copy, the whole file that the weight came from stays mapped.
                weight.data = weight.data.clone()
        model.to(self.device)
        release_memory()
        return model


class PackedLinear(nn.Module):
    """A linear layer whose weight is kept in the order in which oneDNN reads it.

    `nn.Linear` reorders its weight on every call, which on a short input is most of the time.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), TYPICAL_TOKENS)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return y
