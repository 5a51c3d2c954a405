"""The pictures that posts are composed from, encoded once.

`kind` says where a picture is from: `meme`, `photo`, `small photo` (64 pixels) or `drawn`.
`unflattering` marks those that make an insult of "looks just like you", and is empty where that is
unclear.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from wvl.corpus.drawing import drawn_picture, drawn_rows
from wvl.corpus.sources import MEME_SOURCES
from wvl.inference.encoding import Encoders
from wvl.media.image import Pixels, shrink, thumbnail
from wvl.media.reading import PICTURE_SIDE, pixels_key
from wvl.training.store import cached

KINDS = dict.fromkeys(MEME_SOURCES, "meme") | {"tiny-imagenet": "small photo"}


@dataclass(frozen=True)
class Pictures:
    rows: pd.DataFrame  # id, kind, split, unflattering, captions
    tokens: Tensor  # [pictures, 1 + patches, width]


def load_pictures(corpus: pd.DataFrame, encoders: Encoders, folder: Path) -> Pictures:
    """Encode the corpus's pictures and our drawn ones, or take them from the cache in `folder`."""
    config = encoders.config
    real = corpus[corpus.image != ""].reindex(
        columns=[*corpus.columns.union(["captions", "unflattering"])]
    )
    real = real.assign(
        kind=real.source.map(KINDS).fillna("photo"),
        captions=real.captions.map(lambda found: found if isinstance(found, list) else []),
    )
    drawn = drawn_rows()
    drawings = [shrink(drawn_picture(key), PICTURE_SIDE) for key in drawn.id]

    def encoded(
        name: str, keys: Iterable[object], pixels: Callable[[], Iterable[Pixels]]
    ) -> Tensor:
        def encode() -> Tensor:
            pictures = tqdm(pixels(), f"{name} pictures")
            tokens = (encoders.vision.encode([p], config.image_grid).cpu() for p in pictures)
            return torch.cat(list(tokens))

        tower = config.pinned(config.vision_backbone)
        return cached(folder / name, [tower, config.image_grid, *keys], encode)

    tokens = [encoded("drawn", map(pixels_key, drawings), lambda: drawings)]
    if len(real):
        opened = (thumbnail(Path(path), PICTURE_SIDE) for path in real.image)
        tokens.append(encoded("real", real.picture, lambda: opened))
    rows = pd.concat([drawn, real], ignore_index=True)
    rows["unflattering"] = rows.unflattering.astype("boolean")
    return Pictures(rows[["id", "kind", "split", "unflattering", "captions"]], torch.cat(tokens))
