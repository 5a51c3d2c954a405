"""Teaching heads to point, by distilling the teacher's embeddings of patches and of meanings.

Both sides are ridge regressions, so nothing is trained by steps. A word gets a direction, which
says where to look, and an offset, which sets looking against resting on the whole picture and lets
it choose among a clip's frames.

Axes: F pictures, P patches, M meanings, W words, D an encoder's width, E the teacher's width.
"""

import torch
from torch import Tensor

from wvl.model.features import PATCH, WORD
from wvl.model.lessons import MEANING, OFFSET, SUBJECT, Lessons
from wvl.training.regression import fit_ridge

SHARPNESS = 80  # the teacher's logit for a patch and a meaning is this times their cosine
PATCH_RIDGE, WORD_RIDGE, OFFSET_RIDGE = 100.0, 30.0, 100.0
SHOWN_SHARE = 0.04  # of all pairs of a noun and a picture, taken as showing it
OTHER_WORDS_LESS = 4.0  # log-odds by which a word that names nothing looks less than a noun
SUBJECT_STRENGTH = 3.0  # log-odds of looking at the subject rather than resting
SUBJECT_SHARPNESS = 2.0
MEASURED_PICTURES = 200


def teach_patches(lessons: Lessons, patches: Tensor, embedded: Tensor, meanings: Tensor) -> None:
    """`patches` is [F, P, D]. The teacher gave `embedded` [F, P, E] and `meanings` [M, E]."""
    layer = lessons.patches
    inputs = layer.standardise(patches.float(), torch.tensor(PATCH))
    rows = inputs.flatten(0, 1)
    directions = embedded @ _principal_axes(meanings, lessons)
    fit_ridge(layer.linear, MEANING, rows, directions.flatten(0, 1), PATCH_RIDGE)
    subject = SUBJECT_SHARPNESS * _subject(embedded, meanings).log()
    fit_ridge(layer.linear, SUBJECT, rows, subject.flatten(), PATCH_RIDGE)
    strength = layer.linear(inputs[:MEASURED_PICTURES])[..., SUBJECT].logsumexp(-1)
    layer.linear.bias[SUBJECT] += SUBJECT_STRENGTH - strength.mean()


def teach_words(
    lessons: Lessons, words: Tensor, meant: Tensor, meanings: Tensor, patches: Tensor
) -> None:
    """`meant` [W] is each word's row in `meanings`, or -1. The patches have been taught."""
    layer, is_noun = lessons.words, meant >= 0
    inputs = layer.standardise(words.float(), torch.tensor(WORD))
    directions = SHARPNESS * meanings[meant[is_noun]] @ _principal_axes(meanings, lessons)
    fit_ridge(layer.linear, MEANING, inputs[is_noun], directions, WORD_RIDGE)

    queries = layer.linear(inputs)[:, MEANING]
    keys = lessons.patches(patches[:MEASURED_PICTURES].float(), torch.tensor(PATCH))[..., MEANING]
    strength = torch.stack([(queries @ picture.T).logsumexp(-1) for picture in keys])  # [F, W]
    # The teacher likes some words in every picture, so each is measured against its own mean.
    usual = strength.mean(0)
    shown_from = (strength - usual)[:, is_noun].flatten().quantile(1 - SHOWN_SHARE)
    offsets = -usual - shown_from - torch.where(is_noun, 0.0, OTHER_WORDS_LESS)
    fit_ridge(layer.linear, OFFSET, inputs, offsets, OFFSET_RIDGE)


def _principal_axes(meanings: Tensor, lessons: Lessons) -> Tensor:
    """[E, the pointers' width]: the directions that keep the most of the meanings."""
    *_, axes = torch.linalg.svd(meanings)
    principal: Tensor = axes[: lessons.config.pointer_width].T
    return principal


def _subject(embedded: Tensor, meanings: Tensor) -> Tensor:
    """Weights [F, P] for where each picture's likeliest meanings are."""
    strength = torch.stack([(SHARPNESS * meanings @ p.T).logsumexp(-1) for p in embedded])
    likely = (strength - strength.mean(0)).softmax(-1)  # [F, M]
    places = ((SHARPNESS * meanings @ picture.T).softmax(-1) for picture in embedded)
    return torch.stack([weights @ place for weights, place in zip(likely, places, strict=True)])
