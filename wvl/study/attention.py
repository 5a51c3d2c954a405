"""Does attention point at what a word names, at the abusive words, and at what decides?"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wvl.inference.encoding import centred_in, grid_boxes
from wvl.media.reading import Box, Script
from wvl.media.text import Word
from wvl.model.features import Features, Stream
from wvl.model.fusion import Fusion
from wvl.model.text import Passage
from wvl.model.vision import pool_patches
from wvl.results.intervals import share
from wvl.results.reports import Cell, Report
from wvl.study.context import Study, mean_of
from wvl.training.encoded_corpus import EncodedCorpus

SMALLEST, LARGEST = 0.04, 0.5  # share of a photo's patches whose centres a thing's boxes hold
FRAMES = 8
SPAN_POSTS = 300
MARKED = 0.5  # a word is marked if it scores at least this share of the top word's score
PHRASES = ["coba perhatikan {} di sana", "{} itu milik siapa", "wah ada {} juga"]  # none trained
_COCO_NOUNS = (
    "person:orang,bicycle:sepeda,car:mobil,motorcycle:motor,airplane:pesawat,bus:bus,train:kereta,"
    "truck:truk,boat:perahu,fire hydrant:hidran,stop sign:rambu,bench:bangku,bird:burung,"
    "cat:kucing,dog:anjing,horse:kuda,sheep:domba,cow:sapi,elephant:gajah,bear:beruang,"
    "zebra:zebra,giraffe:jerapah,backpack:ransel,umbrella:payung,handbag:tas,tie:dasi,"
    "suitcase:koper,kite:layangan,tennis racket:raket,bottle:botol,wine glass:gelas,cup:cangkir,"
    "fork:garpu,knife:pisau,spoon:sendok,bowl:mangkuk,banana:pisang,apple:apel,orange:jeruk,"
    "broccoli:brokoli,carrot:wortel,pizza:piza,donut:donat,cake:kue,chair:kursi,couch:sofa,"
    "potted plant:tanaman,bed:ranjang,dining table:meja,toilet:kloset,tv:televisi,laptop:laptop,"
    "cell phone:ponsel,oven:oven,sink:wastafel,refrigerator:kulkas,book:buku,clock:jam,vase:vas,"
    "scissors:gunting,teddy bear:boneka"
)
NOUNS = dict(pair.split(":") for pair in _COCO_NOUNS.split(","))


@dataclass(frozen=True)
class Trial:
    """A noun in a phrase, and a photo with that thing in it."""

    passage: Passage
    word: int
    photo: Tensor  # [1 + patches, width]
    boxes: list[Box]
    others: list[Tensor]  # photos without the thing


def run(study: Study) -> None:
    fusion = study.analyzer.engine.fusion
    hits = pointing_game(fusion, list(pointing_trials(study.encoded, "test")))
    rows: list[list[Cell]] = [[name, len(found), share(found)] for name, found in hits.items()]
    spans = span_scores(fusion, study.encoded, "test")
    rows += [[name, len(found), mean_of(found)] for name, found in spans.items()]
    Report(
        "Attention, checked",
        "Every figure is for the mean of the heads. Pointing game: an Indonesian noun in a short "
        "phrase, and a COCO test photo in which its boxes hold "
        f"{SMALLEST:.0%} to {LARGEST:.0%} of the patches. It is a hit if the centre of the noun's "
        "strongest patch lies in one of them. The nouns are among those that the heads were "
        f"taught; the photos and the phrases are not. A clip is {FRAMES} such photos, one of which "
        "has the thing. Spans: toxic-spans test comments beside a blank picture, by character F1 "
        "against the spans that people marked. A word is marked if it gets at least half the "
        "attention of the top word, and the random baseline marks as many.",
        ["Check", "Trials", "Result"],
        rows,
        study.provenance,
    ).save(study.out, "attention")


def pointing_trials(encoded: EncodedCorpus, split: str) -> Iterator[Trial]:
    corpus, pictures, rng = encoded.corpus, encoded.pictures, random.Random(0)
    photos = corpus[(corpus.source == "coco") & (corpus.split == split)]
    place = {key: at for at, key in enumerate(pictures.rows.id)}
    objects = dict(zip(photos.id, photos.get("objects", []), strict=True))
    cells = grid_boxes(encoded.encoders.config.image_grid)
    for key, things in objects.items():
        for name in sorted({thing["name"] for thing in things} & NOUNS.keys()):
            boxes = [tuple(thing["box"]) for thing in things if thing["name"] == name]
            if not SMALLEST <= np.mean([_inside(cell, boxes) for cell in cells]) <= LARGEST:
                continue
            phrase = rng.choice(PHRASES)
            (passage,) = encoded.encoders.text.encode([phrase.format(NOUNS[name]).split()])
            without = [k for k, found in objects.items() if all(t["name"] != name for t in found)]
            others = [pictures.tokens[place[k]] for k in rng.choices(without, k=FRAMES - 1)]
            word = phrase.split().index("{}")
            yield Trial(passage, word, pictures.tokens[place[key]], boxes, others)


@torch.no_grad()
def pointing_game(fusion: Fusion, trials: Sequence[Trial]) -> dict[str, list[bool]]:
    config, rng = fusion.config, random.Random(0)
    cells, frame_cells = grid_boxes(config.image_grid), grid_boxes(config.frame_grid)
    hits: dict[str, list[bool]] = {}
    for trial in trials:
        typed, photo = Stream({"text": trial.passage}), trial.photo[None]
        posts: dict[str, tuple[Features, tuple[str, str]]] = {
            "typed": ({"text": typed, "image": Stream({}, photo)}, ("text", "image")),
            "printed": (
                {"image": Stream({"image_text": trial.passage}, photo)},
                ("image_text", "image"),
            ),
        }
        found = {}
        for how, (post, direction) in posts.items():
            if direction in (attention := fusion([post]).attention):
                row = _row_of(trial, attention[direction])[-len(cells) :]
                found[f"Pointing game, the noun {how}"] = _inside(cells[row.argmax()], trial.boxes)
        found["Pointing game, a random patch"] = _inside(rng.choice(cells), trial.boxes)
        found["Pointing game, always the centre"] = _inside(cells[len(cells) // 2], trial.boxes)

        at = rng.randrange(FRAMES)
        frames = torch.stack([*trial.others[:at], trial.photo, *trial.others[at:]])
        moments = tuple((n + 0.5) / FRAMES for n in range(FRAMES))
        clip = Stream({}, pool_patches(frames, config.frame_grid), moments)
        weights = fusion([{"text": typed, "video": clip}]).attention["text", "video"]
        by_frame = _row_of(trial, weights)[1:].view(FRAMES, -1)[:, 1:]
        frame, cell = divmod(int(by_frame.argmax()), len(frame_cells))
        found["In a clip: the right frame"] = frame == at
        right_place = _inside(frame_cells[cell], trial.boxes)
        found["In a clip: the right frame and the right place"] = frame == at and right_place
        for name, hit in found.items():
            hits.setdefault(name, []).append(hit)
    return hits


@torch.no_grad()
def span_scores(fusion: Fusion, encoded: EncodedCorpus, split: str) -> dict[str, list[float]]:
    corpus, encoders, rng = encoded.corpus, encoded.encoders, random.Random(0)
    rows = corpus[(corpus.source == "toxic-spans") & (corpus.split == split)]
    rows = rows.sample(frac=1, random_state=0).head(SPAN_POSTS)
    white = np.full((224, 224, 3), 255, np.uint8)
    blank = Stream({}, encoders.vision.encode([white], encoders.config.image_grid))
    passages = encoded.passages(rows)
    scores: dict[str, list[float]] = {"Span F1: attention": [], "Span F1: random words": []}
    for key, text, spans in zip(rows.id, rows.text, rows.spans, strict=True):
        every_word = Script.typed(text).words
        words = [every_word[index] for index in passages[key].kept]
        post = {"text": Stream({"text": passages[key]}), "image": blank}
        attention = fusion([post]).attention["image", "text"][0].mean((0, 1))[-len(words) :]
        marked = marked_words(words, attention.tolist())
        scores["Span F1: attention"].append(character_f1(marked, spans))
        scores["Span F1: random words"].append(character_f1(rng.sample(words, len(marked)), spans))
    return scores


def marked_words(words: Sequence[Word], scores: Sequence[float]) -> list[Word]:
    threshold = MARKED * max(scores)
    return [word for word, score in zip(words, scores, strict=True) if score >= threshold > 0]


def character_f1(marked: Iterable[Word], spans: Iterable[int]) -> float:
    """As in the shared task: 1 if both are empty."""
    ours, theirs = {at for word in marked for at in range(word.start, word.end)}, set(spans)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def _row_of(trial: Trial, weights: Tensor) -> Tensor:
    """The noun's attention [keys], from a map [1, heads, queries, keys] that ends in its phrase."""
    return weights[0].mean(0)[-len(trial.passage.vectors) :][trial.word].cpu()


def _inside(cell: Box, boxes: Sequence[Box]) -> bool:
    return any(centred_in(cell, box) for box in boxes)
