"""Do the same words get the same label in every stream? Do harmless additions change it?"""

import random
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from PIL import Image

from wvl.files import atomic_write, fingerprint
from wvl.labels import LABELS
from wvl.model.features import Features
from wvl.post import Post
from wvl.results.intervals import share
from wvl.results.reports import Cell, Report
from wvl.study import scenes
from wvl.study.context import Study, mean_of
from wvl.training.compose import Composer, describe

PRINTED, SHOWN, SPOKEN = 80, 20, 8
SLIDES, MARKED = 8, 20  # slide shows of photos, and pictures with a watermark or the like
ACCOMPANIED = 500
MAX_WORDS = 25  # what fits a picture legibly
PAIRS = {"pairs": ["drawn"], "photo-pairs": ["photo", "small photo"]}  # their kinds of picture
PAIRS_A_CELL = 150


def media(study: Study) -> tuple[list[str], dict[str, list[Post]]]:
    """Test tweets, and posts of media alone, already read: the first three carry those tweets."""
    tweets = [t for t in study.test_rows("ibrohim2019").text if len(t.split()) <= MAX_WORDS]
    photos = list(study.test_rows("xflickrco").image)
    wordings = study.test_rows("wordings")
    overlays = list(wordings.text[wordings.kind == "overlay"])[:MARKED]

    def files(name: str, texts: list[str], write: Callable[[Path, str], None]) -> list[Path]:
        folder = study.work / "scenes" / fingerprint([name, *texts])
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{number}-{name}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            if not path.exists():
                with atomic_write(path) as part:
                    write(part, text)
        return paths

    def printed(path: Path, text: str) -> None:
        scenes.picture(text, photos, text).save(path, quality=85)

    def shown(path: Path, text: str) -> None:
        blank, lettered = (scenes.picture(words, photos, text) for words in ("", text))
        scenes.write_clip(path, scenes.slides([blank] * scenes.RATE + [lettered] * 2 * scenes.RATE))

    def slides(path: Path, seed: str) -> None:
        chosen = random.Random(seed).sample(photos, 2)
        scenes.write_clip(
            path, scenes.slides(Image.open(photo) for photo in chosen for _ in range(scenes.RATE))
        )

    footage = sorted((study.data / "clips").glob("*.mp4"))
    footage += files("slides.mp4", [str(n) for n in range(SLIDES if photos else 0)], slides)
    posts = {
        "printed": [Post(image=f) for f in files("printed.jpg", tweets[:PRINTED], printed)],
        "shown": [Post(video=f) for f in files("shown.mp4", tweets[:SHOWN], shown)],
        "spoken": [
            Post(video=f) for f in files("spoken.wav", tweets[:SPOKEN], scenes.write_speech)
        ],
        "photos": [Post(image=photo) for photo in photos],
        "clips": [Post(video=f) for f in footage],
        "marked": [Post(image=f) for f in files("marked.jpg", overlays, printed)],
    }
    return tweets, {name: study.heard(name, group) for name, group in posts.items()}


def pair_sets(study: Study) -> dict[str, tuple[pd.DataFrame, list[Features]]]:
    """Held-out wordings beside held-out pictures. Either part alone is right two times in three."""
    composer = study.encoded.composer("test")
    return {
        source: _pairs(composer, kinds, source)
        for source, kinds in PAIRS.items()
        if (kinds[0], True) in composer.carriers
    }


def _pairs(
    composer: Composer, kinds: list[str], source: str
) -> tuple[pd.DataFrame, list[Features]]:
    rng = random.Random(0)
    pictures = {
        ugly: [at for kind in kinds for at in composer.carriers.get((kind, ugly), [])]
        for ugly in (True, False)
    }
    cells = [("likeness", True), ("likeness", False), ("beside", True)] * PAIRS_A_CELL
    samples = [
        composer.pair(rng.choice(composer.wordings[kind]), rng.choice(pictures[ugly]), rng)
        for kind, ugly in cells
    ]
    rows = describe(samples, source).assign(
        group=[sample.parts["text"] for sample in samples],
        pair=[
            f"{kind} wording, {'unflattering' if ugly else 'other'} picture" for kind, ugly in cells
        ],
    )
    return rows, [sample.features for sample in samples]


def run(study: Study) -> None:
    tweets, posts = media(study)
    analyzer = study.analyzer

    def encode(group: list[Post]) -> list[Features]:
        return [post for features, _ in analyzer.encode(group) for post in features]

    def labels(features: list[Features]) -> "pd.Series[str]":
        return pd.Series(
            [LABELS[i] for i in analyzer.engine.fusion.score(features)[0].argmax(1).tolist()]
        )

    encoded = {name: encode(group) for name, group in posts.items()}
    typed = encode([Post(text=text) for text in tweets[:ACCOMPANIED]])
    alone = labels(typed)
    checks = {
        f"Same label as typed: {how}": labels(encoded[name]) == alone[: len(encoded[name])]
        for name, how in [
            ("printed", "printed in a picture"),
            ("shown", "shown in a clip"),
            ("spoken", "spoken by a synthetic voice"),
        ]
    }
    for name, what in [
        ("photos", "an everyday photo"),
        ("clips", "a harmless clip"),
        ("marked", "a picture with a watermark, handle or interface text"),
    ]:
        if added := encoded[name]:
            joined = [post | added[number % len(added)] for number, post in enumerate(typed)]
            checks[f"Label unchanged beside {what} ({len(added)} of them)"] = (
                labels(joined) == alone
            )
    rows: list[list[Cell]] = [[name, len(hits), share(hits)] for name, hits in checks.items()]

    for source, (pairs, features) in pair_sets(study).items():
        accuracy = mean_of(list(labels(features) == pairs.label), list(pairs.group))
        name = f"Right on words that are toxic only beside a certain picture ({PAIRS[source][0]})"
        rows.append([name, len(pairs), accuracy])
    Report(
        "Across modalities (synthetic posts)",
        "Ibrohim test tweets, drawn or spoken by espeak-ng, then read by the real OCR and Whisper. "
        "Photos are xflickrco's test split; clips are two benign sample videos, and slide shows "
        "of those photos. The last rows pair held-out wordings with held-out pictures; "
        "words or picture alone can reach 0.667 there. The reader was developed with one of the "
        "sample videos, so the row on harmless clips is not a blind test.",
        ["Check", "Posts", "Share"],
        rows,
        study.provenance,
    ).save(study.out, "crossmodal")
