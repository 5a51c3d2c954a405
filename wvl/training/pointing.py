"""Teaching heads to point, by distilling the teacher's embeddings of patches and of meanings.

Both sides are ridge regressions, so nothing is trained by steps. A meaning has a direction, which
says where to look, and an offset, which sets looking against resting on the whole picture and lets
it choose among a clip's frames.

Axes: F pictures, P patches, M meanings, W words, D an encoder's width, E the teacher's width.
"""

import torch
from torch import Tensor

from wvl.model.config import Config
from wvl.model.features import PATCH, WORD
from wvl.model.lessons import MEANING, OFFSET, SUBJECT, Lessons
from wvl.training.regression import fit_ridge

SHARPNESS = 80  # the teacher's logit for a patch and a meaning is this times their cosine
GAIN = 2.25  # restores the contrast that mixing the patches takes away
RIDGE = 100.0
SHOWN_SHARE = 0.2  # of all pairs of a meaning and a picture, taken as showing it
OTHER_WORDS_LESS = 6.5  # log-odds by which a word that names nothing looks less than a noun
SUBJECT_STRENGTH = 1.8  # log-odds of looking at the subject rather than resting
# What makes a patch the subject, and how much: being any thing, part of a face, and central.
THING_WEIGHT, FACE_WEIGHT, CENTRE_WEIGHT = 0.35, 0.7, 0.5
FACE = ("face", "head", "eye", "snout", "animal")
MEASURED_PICTURES = 300


def teach_patches(lessons: Lessons, patches: Tensor, embedded: Tensor, meanings: Tensor) -> None:
    """`patches` is [F, P, D]. The teacher gave `embedded` [F, P, E] and `meanings` [M, E]."""
    layer = lessons.patches
    inputs = layer.standardise(patches.float(), torch.tensor(PATCH))
    rows = inputs.flatten(0, 1)
    directions = embedded @ _principal_axes(meanings, lessons)
    fit_ridge(layer.linear, MEANING, rows, directions.flatten(0, 1), RIDGE)
    subject = GAIN * _subject(embedded, meanings, lessons.config)
    fit_ridge(layer.linear, SUBJECT, rows, subject.flatten(), RIDGE)
    strength = _pointers(lessons, patches)[..., SUBJECT].logsumexp(-1)
    layer.linear.bias[SUBJECT] += SUBJECT_STRENGTH - strength.mean()


def teach_meanings(lessons: Lessons, patches: Tensor, meanings: Tensor) -> None:
    """Fill the vocabulary. The patches have been taught."""
    directions = GAIN * SHARPNESS * meanings @ _principal_axes(meanings, lessons)
    keys = _pointers(lessons, patches)[..., MEANING]
    strength = (keys @ directions.T).logsumexp(1)  # [F, M]
    # The teacher likes some meanings in every picture, so each is measured against its own mean.
    usual = strength.mean(0)
    shown_from = (strength - usual).flatten().quantile(1 - SHOWN_SHARE)
    lessons.vocabulary[:, MEANING] = directions
    lessons.vocabulary[:, OFFSET] = -usual - shown_from


def teach_words(lessons: Lessons, words: Tensor, meant: Tensor) -> None:
    """`words` is [W, D], and `meant` [W] has each one's row in the vocabulary, or -1."""
    layer, is_noun = lessons.words, meant >= 0
    inputs = layer.standardise(words.float(), torch.tensor(WORD))
    directions = lessons.vocabulary[meant[is_noun], MEANING]
    fit_ridge(layer.linear, MEANING, inputs[is_noun], directions, RIDGE)
    fit_ridge(layer.linear, OFFSET, inputs, torch.where(is_noun, 0.0, -OTHER_WORDS_LESS), RIDGE)


def _pointers(lessons: Lessons, patches: Tensor) -> Tensor:
    """Of the first pictures' patches, as attention will see them."""
    inputs = lessons.patches.standardise(patches[:MEASURED_PICTURES].float(), torch.tensor(PATCH))
    pointers: Tensor = lessons.patches.linear(lessons.mixed(inputs))
    return pointers


def _principal_axes(meanings: Tensor, lessons: Lessons) -> Tensor:
    """[E, the pointers' width]: the directions that keep the most of the meanings."""
    *_, axes = torch.linalg.svd(meanings)
    principal: Tensor = axes[: lessons.config.pointer_width].T
    return principal


def _subject(embedded: Tensor, meanings: Tensor, config: Config) -> Tensor:
    """Scores [F, P] that are high where people look first."""
    side = config.image_grid
    like_a_face = embedded @ meanings[[config.meanings.index(name) for name in FACE]].mean(0)
    like_a_thing = torch.stack([(SHARPNESS * p @ meanings.T).logsumexp(-1) for p in embedded])
    squares = (torch.arange(side) - (side - 1) / 2).square()
    central = -(squares[:, None] + squares).flatten()
    return (
        THING_WEIGHT * _z_scores(like_a_thing)
        + FACE_WEIGHT * _z_scores(like_a_face)
        + CENTRE_WEIGHT * _z_scores(central)
    )


def _z_scores(scores: Tensor) -> Tensor:
    return (scores - scores.mean(-1, keepdim=True)) / scores.std(-1).mean()
