"""The study's ablation and cross-validation, on the corpus's cached features."""

import random
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from wvl.corpus.sources import MEME_SOURCES
from wvl.files import fingerprint
from wvl.model.features import Features
from wvl.post import MODALITIES
from wvl.results.runs import Manifest
from wvl.study.context import Study
from wvl.study.crossmodal import pair_sets
from wvl.tables.splits import folds_of, groups_of
from wvl.training.ablate import ablate
from wvl.training.compose import Composer, describe
from wvl.training.crossval import crossval
from wvl.training.experiment import FOLDS, Experiment
from wvl.training.recipe import FUSION
from wvl.training.samples import EPOCH_POSTS

COMPOSED = 600
SEEDS = 1
SCHEDULE = replace(FUSION, epochs=3)  # shorter than the recipe's, as it runs a dozen times
ONE_EPOCH = replace(FUSION, epochs=1)
RETRAINED_INPUTS = ["text only"]  # the others are only masked


def experiment(
    study: Study, composer: Composer, rows: pd.DataFrame, test: list[Features], name: str
) -> Experiment:
    engine = study.analyzer.engine
    return Experiment(
        engine.config,
        engine.fusion.lessons,
        engine.hardware.device,
        lambda rng: composer.draw(EPOCH_POSTS, rng),
        study.encoded.validation,
        study.encoded.calibration,
        rows,
        test,
        study.work
        / f"study-{fingerprint([engine.checkpoint.sha256, SCHEDULE, EPOCH_POSTS])}"
        / name,
        SCHEDULE,
    )


def ablation_experiment(study: Study) -> Experiment:
    composer, rng = study.encoded.composer("test"), random.Random(0)
    composed = [composer.of_words(rng, MODALITIES) for _ in range(COMPOSED)]
    composed = [sample for sample in composed if "|" not in sample.label]
    real, samples = study.encoded.real("test", MEME_SOURCES)
    sets = [
        (describe(composed, "composed"), [sample.features for sample in composed]),
        *pair_sets(study).values(),
        (real[["id", "source", "label"]], [sample.features for sample in samples]),
    ]
    rows = pd.concat([table for table, _ in sets])
    test = [post for _, posts in sets for post in posts]
    return experiment(study, study.encoded.composer("train"), rows.fillna(""), test, "ablation")


def run_ablation(study: Study) -> None:
    note = (
        "Test-split posts. The sets composed (all three modalities), pairs (words beside a drawn "
        "picture) and photo-pairs are synthetic; HarMeme and MultiOFF are real memes. "
        f"Every fusion here, the full model's too, trains for {SCHEDULE.epochs} epochs."
    )
    manifest = Manifest("Ablation", study.provenance, note, public=True)
    ablate(ablation_experiment(study), study.out / "ablation", manifest, SEEDS, RETRAINED_INPUTS)


def fold_experiments(study: Study) -> Iterator[Experiment]:
    rows, samples = study.encoded.real("train", [*MEME_SOURCES, "ibrohim2019", "indomeme"])
    for number, fold in enumerate(folds_of(rows, FOLDS, groups_of(rows)), 1):
        held = rows.iloc[fold][["id", "source", "label"]]
        composer = study.encoded.composer("train", without=set(held.id))
        test = [samples[at].features for at in fold]
        yield replace(experiment(study, composer, held, test, f"fold{number}"), schedule=ONE_EPOCH)


def run_crossval(study: Study) -> None:
    note = (
        "The text adapter is not refitted: the folds hold only training-split posts that it never "
        "saw. The fusion is trained anew without each fold, for one epoch."
    )
    manifest = Manifest("Public data: cross-validation", study.provenance, note, public=True)
    crossval(fold_experiments(study), study.out / "crossval", manifest)
