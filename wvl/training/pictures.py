"""The pictures that posts are composed from, encoded once.

`kind` says where a picture is from: `meme` (HarMeme), `photo` (xflickrco), `drawn`, or `stand-in`.
`unflattering` marks those that make an insult of "looks just like you". We have no photographs of
pigs or monkeys, so a stand-in is another picture's embedding moved towards SigLIP's text embedding
of one.
"""

import random
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from tqdm import tqdm
from transformers import AutoTokenizer, SiglipTextModel

from wvl.corpus.drawing import backdrop, with_emoji, with_words
from wvl.inference.encoding import Encoders
from wvl.media.image import Pixels, shrink, thumbnail
from wvl.media.reading import PICTURE_SIDE
from wvl.model.config import Config
from wvl.model.pretrained import pretrained
from wvl.training.store import cached

# No glyph is in two splits. Each split: how many pictures, unflattering glyphs, other glyphs.
GLYPHS = {
    "train": (
        640,
        "🐷🐶🐒🐀💩🐍🦍🐗🦮🤡🗑🙈🐷🐶🐒",
        "🌸🌹🌻💐⭐🌈🐱🐰🦋👑💎🌙🍰☕🍜⚽🎉🏠🚗📚🌴🎸😀😡😎😭👩👨👍🔥🕌⛪🍎🐦🌊🎁📱💰",
    ),
    "val": (60, "🐩🦧🐽", "🌼🌟🐇🍩🚲🙂"),
    "test": (100, "🐖🐕🐵", "🌷🌺🐈🌞🍓🎂"),
}
_UNFLATTERING = (
    "pig,piglet,hog,wild boar,dog,bulldog,stray dog,monkey,macaque,chimpanzee,gorilla,orangutan,"
    "baboon,rat,donkey,snake,cockroach,toad,clown,pile of garbage,pile of poop"
)
_OTHER = (
    "rose,sunflower,orchid,tulip,flower,bouquet,sunset,rainbow,beach,mountain,waterfall,forest,"
    "cat,kitten,rabbit,butterfly,dolphin,panda,swan,lion,eagle,horse,smiling woman,man in a suit,"
    "selfie,woman in a hijab,old man,bride,princess,superhero,singer,football player,crowd,family,"
    "wedding,plate of fried rice,cake,cup of coffee,market,street,mosque,church,temple,house,"
    "kitchen,office,car,motorbike,train,boat,laptop,book,guitar,rice field,city at night,chart,"
    "map,logo,document"
)
_PROMPTS = ["a photo of a {}.", "a close-up of a {}.", "a cartoon {}.", "this is a {}."]
STAND_INS = 1600


@dataclass(frozen=True)
class Pictures:
    rows: pd.DataFrame  # id, kind, split, unflattering, captions
    tokens: Tensor  # [pictures, 1 + patches, width]


def load_pictures(corpus: pd.DataFrame, encoders: Encoders, folder: Path) -> Pictures:
    """Encode the corpus's pictures and our drawn ones, or take them from the cache in `folder`."""
    real = corpus[corpus.image != ""]
    captions = real.get("captions", real.image).map(lambda c: c if isinstance(c, list) else [])
    files = pd.DataFrame(
        {
            "id": real.id,
            "kind": real.source.map({"harmeme": "meme", "xflickrco": "photo"}),
            "split": real.split,
            "unflattering": captions.map(lambda c: bool(re.search(r"\b(dog|pupp)", " ".join(c)))),
            "captions": captions,
        }
    )
    drawn = _drawn_rows()
    tweets = corpus.words[(corpus.source == "ibrohim2019") & (corpus.split == "train")]
    texts = [" ".join(tweet.split()[:9]) for tweet in tweets]

    def encode(pictures: Iterator[Pixels], count: int) -> Tensor:
        return torch.cat([encoders.vision.encode([p]) for p in tqdm(pictures, "pictures", count)])

    def opened() -> Iterator[Pixels]:
        return (thumbnail(Path(path), PICTURE_SIDE) for path in real.image)

    def painted() -> Iterator[Pixels]:
        return (shrink(_draw(row.id, row.glyph, texts), PICTURE_SIDE) for row in drawn.itertuples())

    model = encoders.config.vision_backbone
    tokens = torch.cat(
        [
            cached(folder / "files", [model, *real.id], lambda: encode(opened(), len(real))),
            cached(
                folder / "drawn",
                [model, *drawn.glyph, *texts],
                lambda: encode(painted(), len(drawn)),
            ),
        ]
    )
    rows = pd.concat([files, drawn.drop(columns="glyph")], ignore_index=True)
    return _with_stand_ins(Pictures(rows, tokens), encoders.config, folder)


def _drawn_rows() -> pd.DataFrame:
    rows = []
    for split, (count, unflattering, other) in GLYPHS.items():
        for number in range(count):
            glyphs = [unflattering, other, unflattering, other, ""][number % 5]
            glyph = glyphs[number // 5 % len(glyphs)] if glyphs else ""
            caption = f"a drawing of a {unicodedata.name(glyph)}" if glyph else "a plain background"
            rows.append(
                {
                    "id": f"drawn-{split}-{number}",
                    "kind": "drawn",
                    "split": split,
                    "unflattering": glyphs == unflattering,
                    "captions": [caption.lower()],
                    "glyph": glyph,
                }
            )
    return pd.DataFrame(rows)


def _draw(seed: str, glyph: str, texts: list[str]) -> Image.Image:
    """The printed words are drawn from every label, so their look says nothing."""
    rng = random.Random(seed)
    picture = backdrop(rng, rng.choice([(448, 448), (320, 568), (568, 320)]))
    if glyph:
        picture = with_emoji(picture, glyph, rng)
    if rng.random() < (0.4 if glyph else 0.8):
        picture = with_words(picture, rng.choice(texts), rng)
    return picture


def _with_stand_ins(pictures: Pictures, config: Config, folder: Path) -> Pictures:
    concepts = [_UNFLATTERING.split(","), _OTHER.split(",")]
    prompts = [p.format(name) for names in concepts for name in names for p in _PROMPTS]
    meanings = cached(
        folder / "prompts", [config.vision_backbone, *prompts], lambda: _embed(prompts, config)
    )
    directions = F.normalize(meanings - meanings.mean(0)).split(
        [len(names) * len(_PROMPTS) for names in concepts]
    )
    rows = pictures.rows
    hosts = rows[(rows.split == "train") & ~rows.unflattering & (rows.kind != "meme")]
    weights = 1 / hosts.kind.map(hosts.kind.value_counts())
    hosts = hosts.sample(STAND_INS, replace=True, weights=weights, random_state=0)
    tokens = pictures.tokens[hosts.index.tolist()]
    whole = tokens[:, 0].float()
    centre = whole.mean(0)
    rng = random.Random(0)
    for number, host in enumerate(whole):
        towards = directions[number % 2][rng.randrange(len(directions[number % 2]))]
        moved = centre + rng.uniform(0.5, 1) * (host - centre)
        tokens[number, 0] = moved + rng.uniform(0.12, 0.35) * host.norm() * towards
    added = pd.DataFrame({"id": [f"stand-in-{number}" for number in range(STAND_INS)]})
    added = added.assign(kind="stand-in", split="train", unflattering=added.index % 2 == 0)
    added["captions"] = [[]] * STAND_INS
    return Pictures(
        pd.concat([rows, added], ignore_index=True), torch.cat([pictures.tokens, tokens])
    )


@torch.no_grad()
def _embed(prompts: list[str], config: Config) -> Tensor:
    tokenizer = pretrained(AutoTokenizer, config.vision_backbone)
    tower = pretrained(SiglipTextModel, config.vision_backbone)
    ids = tokenizer(prompts, padding="max_length", max_length=64, return_tensors="pt").input_ids
    return F.normalize(torch.cat([tower(part).pooler_output for part in ids.split(32)]))
