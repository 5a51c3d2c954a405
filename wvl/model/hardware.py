"""Choosing the device and the number format."""

import torch

from wvl.errors import ModelError


def pick_device(name: str | None = None) -> torch.device:
    """The device named, or else CUDA, MPS or the CPU, whichever is there."""
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name is None:
        return best
    if name.partition(":")[0] not in ("cpu", best.type):
        raise ModelError(f"The device {name!r} is not available here. Use {best.type!r}.")
    return torch.device(name)


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = (
            device.type == "cpu"
            and torch.backends.cpu.get_cpu_capability() == "AVX512"
            and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        )
    return torch.bfloat16 if native else torch.float32
