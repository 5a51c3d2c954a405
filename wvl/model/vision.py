"""The frozen vision towers: SigLIP2, or the paper's LLaVA-OneVision and Qwen2-VL.

A picture is squeezed to a square, not cropped, so its patches tile it.

Axes: F pictures, P patches, D the tower's width.
"""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel, SiglipVisionModel

from wvl.model.config import Backbone
from wvl.model.hardware import Hardware
from wvl.model.pretrained import pretrained

CPU_BATCH, GPU_BATCH = 8, 64  # pictures
QWEN_SIDE = 392  # 14 × 14 of its tokens


def pool_patches(tokens: Tensor, grid: int) -> Tensor:
    """[F, 1 + P, D] to [F, 1 + grid², D]. The first token stands for the whole picture."""
    side = isqrt(tokens.shape[1] - 1)
    patches = tokens[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    pooled = F.adaptive_avg_pool2d(patches.float(), grid).flatten(2).mT
    return torch.cat([tokens[:, :1], pooled.to(tokens.dtype)], 1)


def token_width(backbone: Backbone) -> int:
    """Of a backbone's tokens. A vision-language model's are as wide as its language model."""
    config = pretrained(AutoConfig, backbone)
    part = config.vision_config if config.model_type == "siglip" else config.get_text_config()
    return int(part.hidden_size)


class VisionEncoder:
    def __init__(self, backbone: Backbone, hardware: Hardware) -> None:
        self.kind, self.hardware = pretrained(AutoConfig, backbone).model_type, hardware
        self.processor = pretrained(AutoImageProcessor, backbone, backend="pil")
        kind = SiglipVisionModel if self.kind == "siglip" else AutoModel
        tower = pretrained(kind, backbone, **hardware.options)
        tower.language_model = None  # we take the tokens that it would be given
        self.tower = hardware.ready(tower)

    @torch.no_grad()
    def encode(self, pictures: Sequence[NDArray[np.uint8]], grid: int) -> Tensor:
        """[F, 1 + grid², D], on the device."""
        size = CPU_BATCH if self.hardware.device.type == "cpu" else GPU_BATCH
        images = [Image.fromarray(picture) for picture in pictures]
        batches = (self._tokens(images[at : at + size]) for at in range(0, len(images), size))
        return torch.cat([pool_patches(t.float(), grid).half() for t in batches])

    def _tokens(self, images: list[Image.Image]) -> Tensor:
        if self.kind == "siglip":
            output = self.tower(self._inputs(images).pixel_values)
            return torch.cat([output.pooler_output[:, None], output.last_hidden_state], 1)
        if self.kind == "llava_onevision":
            whole = self._inputs([[image] for image in images]).pixel_values[:, 0]  # then its tiles
            patches = self.tower.multi_modal_projector(
                self.tower.vision_tower(whole, output_hidden_states=True).hidden_states[-1]
            )
        else:
            inputs = self._inputs([image.resize((QWEN_SIDE, QWEN_SIDE)) for image in images])
            patches = torch.stack(self.tower.get_image_features(**inputs).pooler_output)
        return torch.cat([patches.mean(1, keepdim=True), patches], 1)

    def _inputs(self, images: Any) -> Any:
        inputs = self.processor(images, return_tensors="pt")
        return inputs.to(self.hardware.device, self.hardware.dtype)
