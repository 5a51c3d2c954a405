"""Caption quality, by the COCO caption evaluation code."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from wvl.errors import WvlError
from wvl.files import file_digest
from wvl.model.captioner import PROMPTS
from wvl.model.decoder import caption_words
from wvl.paths import PACKAGE, shipped
from wvl.post import Post
from wvl.results.intervals import Estimate
from wvl.results.reports import Cell, Report
from wvl.study.context import Study
from wvl.tables.table import read_table, to_posts
from wvl.training.store import cached

METRICS = ["BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "CIDEr"]
CLIPS = 4


def caption_scores(candidates: list[str], references: list[list[str]]) -> list[Estimate]:
    """In the order of METRICS. METEOR 1.5 is a Java program, and undefined without Java."""
    try:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
    except ImportError as error:
        raise WvlError("Caption metrics need the study extra: pip install '.[study]'.") from error

    said = {n: [" ".join(caption_words(text))] for n, text in enumerate(candidates)}
    wanted = {n: [" ".join(caption_words(t)) for t in texts] for n, texts in enumerate(references)}
    bleu = Bleu(4).compute_score(wanted, said, verbose=0)[0]
    meteor = _meteor().compute_score(wanted, said)[0] if _meteor() else None
    return [Estimate(value) for value in (*bleu, meteor, Cider().compute_score(wanted, said)[0])]


@cache
def _meteor() -> Any:
    """Started once, since it takes long to load its paraphrases."""
    from pycocoevalcap.meteor.meteor import Meteor

    return Meteor() if shutil.which("java") else None


def subjects(study: Study) -> dict[str, tuple[list[Post], list[list[str]], list[str]]]:
    """For each set: its posts, their references, and the pretrained captioner's captions."""
    photos = study.test_rows("xflickrco")
    clips = (
        read_table(shipped("examples") / "posts.csv").query("video != ''").drop_duplicates("video")
    ).head(CLIPS)
    sets = {
        "xflickrco test photos": (to_posts(photos[["image"]]), list(photos.get("captions", []))),
        "our example clips (synthetic)": (
            to_posts(clips[["video"]]),
            [[c] for c in clips.video_caption],
        ),
    }

    def captioned(posts: list[Post]) -> list[str]:
        def compute() -> list[str]:
            return ["".join(study.analyzer.caption(p).values()) for p in tqdm(posts, "captions")]

        inputs = [
            study.analyzer.engine.config.captioner,
            PROMPTS,
            file_digest(PACKAGE / "model" / "captioner.py"),
            *(file_digest(Path(p.image or p.video or "")) for p in posts),
        ]
        return cached(study.work / "cache" / "captions", inputs, compute)

    return {
        name: (study.heard("captioned", posts), references, captioned(posts))
        for name, (posts, references) in sets.items()
        if posts
    }


@torch.no_grad()
def run(study: Study) -> None:
    fusion, rows = study.analyzer.engine.fusion, list[list[Cell]]()
    for name, (posts, references, pretrained) in subjects(study).items():
        features = [post for chunk, _ in study.analyzer.encode(posts) for post in chunk]
        auxiliary = fusion.decoder.generate(*fusion(features).visual())
        for writer, captions in [("captioner", pretrained), ("auxiliary decoder", auxiliary)]:
            rows.append([name, writer, len(posts), *caption_scores(captions, references)])
    Report(
        "Captions",
        f"The captioner is {study.analyzer.engine.config.captioner}, untuned. The auxiliary "
        "decoder learns only from the training photos' captions and the names of emoji, and its "
        "captions are never shown. A photo has five English references written by people; a clip "
        "has one, made from a template. Scores are pycocoevalcap's, METEOR 1.5 included, on "
        "lower-cased words.",
        ["Media", "Captions by", "Items", *METRICS],
        rows,
        study.provenance,
    ).save(study.out, "captions")
