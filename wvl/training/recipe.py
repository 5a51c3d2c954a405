"""How the shipped checkpoint is made from the public data: adapter, taught heads, then fusion.

Each stage resumes from a folder in `work` whose name changes with the posts, their labels, the
weights before it, and the code that cleans, models and trains.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from accelerate.utils import set_seed

from wvl.corpus.merge import load_corpus
from wvl.errors import InputError
from wvl.files import fingerprint, folder_digest
from wvl.inference.encoding import Encoders
from wvl.labels import LABELS
from wvl.model.checkpoint import Checkpoint, Weights, load_strictly
from wvl.model.config import COMPACT, Config
from wvl.model.decoder import build_vocabulary
from wvl.model.fusion import Fusion
from wvl.model.hardware import Hardware
from wvl.model.lessons import Lessons
from wvl.model.text import TextEncoder
from wvl.paths import PACKAGE
from wvl.training.encoded_corpus import EncodedCorpus
from wvl.training.fusion import Variant, calibrate, new_fusion, train_fusion
from wvl.training.loop import Schedule
from wvl.training.ngrams import with_ngrams
from wvl.training.public_texts import train_adapter
from wvl.training.samples import EPOCH_POSTS
from wvl.training.store import weights_digest
from wvl.training.teaching import teach

ADAPTER = Schedule(epochs=4, rate=6e-4, seed=1)
FROM_BACKBONE_EPOCHS = 4  # more, in place of those that a starting adapter has had
# With seven epochs it learns memes by their pictures: swapping those flips a sixth of the labels.
FUSION = Schedule(epochs=4, rate=2.2e-3, ema_decay=0.98, weight_decay=0.5)


def train(
    data: Path, out: Path, work: Path, device: str | None = None, start: str | None = None
) -> None:
    """Train on the sources under `data`, and save the checkpoint in `out`.

    The adapter goes on from that of the checkpoint `start`, or else begins at the backbone.
    """
    hardware, corpus = Hardware.best(device), load_corpus(data)
    config, adapter = COMPACT, Weights()
    if start:
        checkpoint = Checkpoint.load(start)
        if checkpoint.config.text_backbone != config.text_backbone:
            raise InputError(
                f"The recipe goes on only from a checkpoint on {config.text_backbone}."
            )
        adapter = {k: w for k, w in checkpoint.adapter.items() if not k.startswith("ngrams.")}
    run = work / run_name(corpus, config, adapter)
    encoder = tune_adapter(corpus, config, adapter, hardware, run / "adapter")
    # Rounded as a checkpoint stores them, so that the later stages see what inference will.
    adapter = {name: weight.half().cpu() for name, weight in encoder.adapter().items()}
    config, adapter = with_ngrams(Encoders(config, adapter, hardware).text, adapter, corpus)
    encoded = EncodedCorpus(corpus, Encoders(config, adapter, hardware), work / "cache")
    lessons = teach(corpus, encoded.pictures, encoded.encoders, encoded.cache)
    fusion = fit_fusion(encoded, lessons, FUSION, run / "fusion")
    Checkpoint(fusion.config, adapter, fusion).save(out)


def run_name(corpus: pd.DataFrame, config: Config, adapter: Weights) -> str:
    posts = corpus[["id", "words", "picture", "label", "split", "for_fusion"]].to_csv()
    code = [
        folder_digest(PACKAGE / "training", "*.py"),
        folder_digest(PACKAGE / "model", "*.py"),
        folder_digest(PACKAGE / "corpus", "*.[pt][ys]*"),
        *(folder_digest(PACKAGE / "media", name) for name in ("text.py", "repair.py")),
    ]
    return f"recipe-{fingerprint([posts, config, weights_digest(adapter), *code])}"


def tune_adapter(
    corpus: pd.DataFrame, config: Config, start: Weights, hardware: Hardware, folder: Path
) -> TextEncoder:
    set_seed(ADAPTER.seed)
    encoder, schedule = TextEncoder(config, hardware.dtype), ADAPTER
    if start:
        load_strictly(encoder, encoder.adapter(), start)
    else:
        schedule = replace(ADAPTER, epochs=ADAPTER.epochs + FROM_BACKBONE_EPOCHS)
    train_adapter(encoder, corpus, schedule, folder, hardware.device)
    return encoder


def fit_fusion(
    encoded: EncodedCorpus, lessons: Lessons, schedule: Schedule, folder: Path
) -> Fusion:
    pictures = encoded.pictures.rows
    config = replace(
        encoded.encoders.config,
        caption_words=build_vocabulary(
            pictures.captions[pictures.split == "train"].explode().dropna()
        ),
        class_prior=class_prior(encoded.corpus),
    )
    draw = partial(encoded.composer("train").draw, EPOCH_POSTS)
    fusion = new_fusion(config, Variant(), lessons, draw, schedule.seed)
    device = encoded.encoders.hardware.device
    train_fusion(fusion, Variant(), draw, encoded.validation, schedule, folder, device)
    # Without pixels it has learnt to keep the verdict. This makes that exact, and saves the work.
    fusion.config = replace(fusion.config, needs_pixels=True)
    calibrate(fusion, encoded.calibration)
    return fusion


def class_prior(corpus: pd.DataFrame) -> tuple[float, float, float]:
    """The classes' shares among the training posts of the sources that use all three."""
    rows = corpus[(corpus.split == "train") & corpus.source.isin(["ibrohim2019", "indomeme"])]
    toxic, neutral, harmless = (float((rows.label == label).mean()) for label in LABELS)
    return toxic, neutral, harmless
