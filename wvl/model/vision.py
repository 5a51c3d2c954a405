"""The frozen vision tower, for pictures and video frames alike.

Axes: F pictures, P patches, D the tower's width.
"""

from collections.abc import Sequence
from math import isqrt

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoImageProcessor, SiglipVisionModel

from wvl.model.config import Config
from wvl.model.pretrained import pretrained

IMAGE_GRID = 7  # patches to a side
FRAME_GRID = 4
BATCH = 8


def pool_patches(tokens: Tensor, grid: int) -> Tensor:
    """[F, 1 + P, D] to [F, 1 + grid², D]. The first token stands for the whole picture."""
    side = isqrt(tokens.shape[1] - 1)
    patches = tokens[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    pooled = F.adaptive_avg_pool2d(patches.float(), grid).flatten(2).mT
    return torch.cat([tokens[:, :1], pooled.to(tokens.dtype)], 1)


class VisionEncoder(nn.Module):
    def __init__(self, config: Config, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.processor = pretrained(AutoImageProcessor, config.vision_backbone, backend="pil")
        self.tower = pretrained(SiglipVisionModel, config.vision_backbone, dtype=dtype)
        self.requires_grad_(False).eval()

    @torch.no_grad()
    def encode(self, pictures: Sequence[NDArray[np.uint8]]) -> Tensor:
        """[F, 1 + IMAGE_GRID², D]. A picture is squeezed, not cropped, so patches tile it."""
        encoded = []
        for start in range(0, len(pictures), BATCH):
            pixels = self.processor(
                list(pictures[start : start + BATCH]),
                input_data_format="channels_last",
                return_tensors="pt",
            ).pixel_values
            output = self.tower(pixels.to(self.tower.device, self.tower.dtype))
            tokens = torch.cat([output.pooler_output[:, None], output.last_hidden_state], 1)
            encoded.append(pool_patches(tokens.float().cpu(), IMAGE_GRID).half())
        return torch.cat(encoded)
