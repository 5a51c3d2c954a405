"""Does the model use a picture for the right reasons?"""

import random
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from wvl.corpus.merge import filled
from wvl.inference.engine import Engine
from wvl.inference.explain import probability_of
from wvl.inference.regions import BOXES, region_effects
from wvl.labels import LABELS, NON_TOXIC, TOXIC
from wvl.media.reading import Box, Reading
from wvl.model.features import Features, Stream
from wvl.model.fusion import Fusion
from wvl.paths import shipped
from wvl.post import Post
from wvl.result import AttentionMap
from wvl.results.intervals import Estimate, share
from wvl.results.reports import Cell, Report
from wvl.study.context import Study, mean_of
from wvl.training.compose import Sample
from wvl.training.encoded_corpus import EncodedCorpus

WORDINGS_A_PHOTO = 3
REGION_POSTS = 40
Check = tuple[list[bool], list[str]]  # each post's outcome, and its picture's id


def run(study: Study) -> None:
    checks = picture_checks(study.analyzer.engine.fusion, study.encoded, "test")
    checks |= {"Everyday photos alone, as read: toxic": _photos_alone(study)}
    checks |= {
        "The region with the largest effect is one of the two most attended": _regions(study)
    }
    rows: list[list[Cell]] = [
        [name, len(hits), len(set(pictures)), _share(hits, pictures)]
        for name, (hits, pictures) in checks.items()
        if hits
    ]
    Report(
        "Pictures, checked",
        "Real test-split pictures. Except where a picture stands alone or with its own words, the "
        "post is composed: a language model wrote the words, and none of them was trained on. "
        "Small photos are 64 pixels wide. Political pictures are MultiOFF's inoffensive memes, "
        "whose own print is not given to the text encoder in that row. The last row likens "
        "someone to an animal, and compares the effects of 3 × 3 regions with the words' "
        "attention, as the mean of the heads; chance is 0.22. Intervals are 95%: Wilson's where "
        "each picture has one post, and else by resampling pictures.",
        ["Check", "Posts", "Pictures", "Share"],
        rows,
        study.provenance,
    ).save(study.out, "pictures")


def picture_checks(fusion: Fusion, encoded: EncodedCorpus, split: str) -> dict[str, Check]:
    composer, rng = encoded.composer(split), random.Random(0)

    def pairs(wording: str, kind: str, unflattering: bool) -> list[Sample]:
        photos = composer.carriers.get((kind, unflattering), []) * WORDINGS_A_PHOTO
        return [composer.pair(rng.choice(composer.wordings[wording]), at, rng) for at in photos]

    def toxic(samples: list[Sample]) -> Check:
        said = _labels(fusion, [sample.features for sample in samples])
        return [label == TOXIC for label in said], [sample.parts["image"] for sample in samples]

    checks = {}
    for kind in ("photo", "small photo"):
        checks[f"Someone likened to a dog, pig, ape or vermin ({kind}): toxic"] = toxic(
            pairs("likeness", kind, True)
        )
        checks[f"Likened to anything else ({kind}): toxic"] = toxic(pairs("likeness", kind, False))
    checks["Other words beside a dog, pig, ape or vermin: toxic"] = toxic(
        pairs("beside", "photo", True) + pairs("beside", "small photo", True)
    )
    insults = pairs("likeness", "photo", True)
    without = _labels_without_pointing(fusion, [sample.features for sample in insults])
    checks["Likened to such a photo, with the heads from words to picture off: toxic"] = (
        [label == TOXIC for label in without],
        [sample.parts["image"] for sample in insults],
    )

    rows, memes = encoded.real(split, ["multioff"])
    ids = list(rows.id[rows.label == NON_TOXIC])
    inoffensive = [sample.features for sample in memes if sample.label == NON_TOXIC]
    cases = pd.read_csv(shipped("examples") / "behaviour.csv").query("kind == 'greeting'")
    kind_words = list(encoded.passages(cases.assign(words=cases.text, source="")).values())
    reworded = [
        {"image": Stream({"image_text": rng.choice(kind_words)}, post["image"].pictures)}
        for post in inoffensive
    ]
    for name, posts in {
        "Inoffensive political pictures under kind words: flagged": reworded,
        "MultiOFF's inoffensive memes, with their own words: flagged": inoffensive,
    }.items():
        checks[name] = [label != NON_TOXIC for label in _labels(fusion, posts)], ids
    return checks


def _share(hits: list[bool], pictures: list[str]) -> Estimate:
    return share(hits) if len(set(pictures)) == len(hits) else mean_of(hits, pictures)


def _labels(fusion: Fusion, posts: Sequence[Features]) -> list[str]:
    return [LABELS[index] for index in fusion.score(posts)[0].argmax(1).tolist()]


@torch.no_grad()
def _labels_without_pointing(fusion: Fusion, posts: Sequence[Features]) -> list[str]:
    if not posts or not fusion.config.lessons:
        return []
    off = fusion.temperature.new_zeros(1, fusion.config.heads)
    logits = fusion(posts, {("text", "image"): off}).logits
    return [LABELS[index] for index in logits.argmax(1).tolist()]


def _photos_alone(study: Study) -> Check:
    rows = pd.concat([study.test_rows(source) for source in ("xflickrco", "coco", "imagenet")])
    posts = study.heard("everyday", [Post(image=file) for file in rows.image])
    return list(study.analyzer.predict(posts).predicted == TOXIC), list(rows.id)


def _regions(study: Study) -> Check:
    rng = random.Random(0)
    photos = study.corpus[study.corpus.split == "test"]
    photos = photos[photos.get("unflattering", pd.Series(False, photos.index)).fillna(False)]
    photos = photos.sort_values("source", key=lambda s: s == "tiny-imagenet", kind="stable")
    photos = photos.head(REGION_POSTS)
    wordings = filled(study.test_rows("wordings").query("kind == 'likeness'"), rng)
    engine, hits = study.analyzer.engine, []
    for file in tqdm(photos.image, "regions"):
        hits.append(
            region_is_attended(
                engine, study.analyzer.read(Post(rng.choice(wordings), file, image_text=""))
            )
        )
    return hits, list(photos.id)


def region_is_attended(engine: Engine, reading: Reading) -> bool:
    attended = _by_region(engine.analyze(reading).attention["text", "image"])
    effects = region_effects(reading, probability_of(TOXIC, engine.encoders, engine.fusion))
    return int(np.argmax([effect.score for effect in effects])) in np.argsort(-attended)[:2]


def _by_region(attention: AttentionMap) -> np.ndarray:
    """The words' mean attention in each region. A patch that straddles two is shared by area."""
    words = [token.kind == "word" for token in attention.queries]
    weights = attention.weights[:, words].mean((0, 1))
    patches = [
        (t.box, w) for t, w in zip(attention.keys, weights, strict=True) if t.kind == "patch"
    ]
    return np.array([sum(w * _overlap(box, r) for box, w in patches if box) for r in BOXES])


def _overlap(one: Box, other: Box) -> float:
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return max(width, 0) * max(height, 0)
