"""The public sets of everyday photos, all non-toxic.

`unflattering` marks a photo that makes an insult of "looks just like you": a dog, pig, ape, snake
or vermin. It is empty where that is unclear, and nobody is then likened to the photo.
"""

import json
import re
from pathlib import Path

import pandas as pd

from wvl.labels import NON_TOXIC

# ImageNet's classes by ranges of their WordNet offsets.
_UNFLATTERING_CLASSES = {
    "snakes": (1728572, 1756291),
    "dogs": (2085620, 2113978),
    "cockroaches": (2233338, 2233338),
    "pigs": (2395406, 2397096),
    "apes and monkeys": (2480495, 2494079),
}
_PLEASANT_CLASSES = {
    "birds": (1514668, 1622779),
    "more birds": (1795545, 1860187),
    "koalas": (1882714, 1882714),
    "wading birds": (2002556, 2058221),
    "cats": (2123045, 2130308),
    "butterflies": (2276258, 2281787),
    "rabbits": (2325366, 2328150),
    "pandas": (2509815, 2510455),
    "food, views and flowers": (7583066, 12768682),
}
_LARGE = 0.1  # share of a photo that a dog must fill to be its subject
_DOUBTFUL = {"dog", "cow", "sheep", "bear", "elephant", "toilet"}


def xflickrco(folder: Path) -> pd.DataFrame:
    rows = pd.read_json(folder / "captions.jsonl", lines=True)
    dogs = [bool(re.search(r"\b(dog|pupp)", " ".join(texts))) for texts in rows.captions_en]
    files = [folder / name for name in rows.image]
    return _table(files, list(dogs)).assign(captions=rows.captions_en)


def coco(folder: Path) -> pd.DataFrame:
    """Any folder of photos will do. `objects.jsonl` adds captions, and boxes for the study."""
    files = sorted(folder.rglob("*.jp*g"))
    described = {}
    if (folder / "objects.jsonl").exists():
        lines = (folder / "objects.jsonl").read_text(encoding="utf-8").splitlines()
        described = {folder / record["image"]: record for record in map(json.loads, lines)}
    records = [described.get(file, {}) for file in files]
    objects = [record.get("objects", []) for record in records]
    table = _table(files, [_shows_a_dog(found) for found in objects])
    return table.assign(objects=objects, captions=[r.get("captions", []) for r in records])


def imagenet(folder: Path) -> pd.DataFrame:
    """Each file's name starts with its class, as in `n02480855_gorilla.jpg`."""
    files = sorted(folder.rglob("n*_*.jpg"))
    return _table(files, [_class_is_unflattering(int(file.name[1:9])) for file in files])


def _table(files: list[Path], unflattering: list[bool | None]) -> pd.DataFrame:
    images = [str(file.resolve()) for file in files]
    marks = pd.array(unflattering, dtype="boolean")
    return pd.DataFrame({"image": images, "label": NON_TOXIC, "unflattering": marks})


def _class_is_unflattering(offset: int) -> bool | None:
    if any(first <= offset <= last for first, last in _UNFLATTERING_CLASSES.values()):
        return True
    if any(first <= offset <= last for first, last in _PLEASANT_CLASSES.values()):
        return False
    return None


def _shows_a_dog(objects: list[dict[str, object]]) -> bool | None:
    if not objects:
        return None
    things = pd.DataFrame(objects)
    areas = things.box.map(lambda box: (box[2] - box[0]) * (box[3] - box[1]))
    if (areas[things.name == "dog"] > _LARGE).any():
        return True
    return None if things.name.isin(_DOUBTFUL).any() else False
