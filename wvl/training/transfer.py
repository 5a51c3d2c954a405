"""Carrying the taught heads over to another text adapter or vision tower.

A pointer is linear in its encoder's vector. So the new encoder's layer is found by ridge
regression, on the pointers that the teaching checkpoint gives for the same words or patches.
"""

import random
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor

from wvl.corpus.nouns import load_nouns, phrases
from wvl.corpus.slots import fill_slots
from wvl.corpus.written import load_written
from wvl.inference.engine import Engine
from wvl.media.text import clean
from wvl.model.features import PATCH, WORD, Features
from wvl.model.lessons import Lessons
from wvl.model.projection import Standardised
from wvl.training.regression import fit_ridge
from wvl.training.teaching import word_vectors

WRITTEN_POSTS = 150  # beside the nouns, for the words that point and the abusive ones
MIN_PICTURES = 100  # to carry the heads to another vision tower
MAX_PICTURES = 500
RIDGE = 100.0


def for_words(lessons: Lessons, teacher: Engine, student: Engine) -> Lessons:
    """The teacher's `lessons`, for the student's text encoder."""
    rng = random.Random(0)
    passages = [[word for word, _ in phrase] for phrase in phrases(load_nouns(), rng)]
    for post in load_written().sample(WRITTEN_POSTS, random_state=0).itertuples():
        passages.append(clean(fill_slots(str(post.text), str(post.language), rng)).split())
    old, new = (word_vectors(passages, engine.encoders.text) for engine in (teacher, student))
    taught = lessons.config
    config = replace(
        student.config,
        lessons=taught.lessons,
        meanings=taught.meanings,
        pointer_width=taught.pointer_width,
    )
    lessons = deepcopy(lessons).cpu()
    moved = Lessons(config).requires_grad_(False)
    moved.vocabulary = lessons.vocabulary
    moved.patches = lessons.patches
    if teacher.config.video_backbone:
        moved.frames = lessons.frames
    same_backbone = config.text_backbone == teacher.config.text_backbone
    moved.words = _refitted(lessons.words, old, new, WORD, same_backbone)
    return moved


def for_pixels(lessons: Lessons, old: Sequence[Features], new: Sequence[Features]) -> None:
    """Refit the patches' pointers, from the same posts as the two towers see them."""
    taught, config = lessons.patches, lessons.config

    def layer_for(modality: str, width: int) -> Standardised:
        before, after = _patches(old, modality), _patches(new, modality)
        if not before:  # with nothing to fit on, its pointers are 0
            return _blank(width, taught)
        return _refitted(taught, torch.cat(before), torch.cat(after), PATCH)

    lessons.patches = layer_for("image", config.vision_width)
    if config.video_backbone:
        lessons.frames = layer_for("video", config.video_width)


def count_pictures(posts: Sequence[Features]) -> int:
    return sum(len(s.pictures) for post in posts for s in post.values() if s.pictures is not None)


def _patches(posts: Sequence[Features], modality: str) -> list[Tensor]:
    pictures = (post[modality].pictures for post in posts if modality in post)
    return [tokens[:, 1:].flatten(0, 1) for tokens in pictures if tokens is not None]


def _blank(inputs: int, like: Standardised) -> Standardised:
    layer = Standardised(inputs, like.linear.out_features).requires_grad_(False)
    layer.linear.weight.zero_()
    layer.linear.bias.zero_()
    return layer


def _refitted(
    layer: Standardised, old: Tensor, new: Tensor, kind: int, from_its_weights: bool = False
) -> Standardised:
    """A layer that gives for `new` what `layer` gives for `old`."""
    kinds = torch.full((len(new),), kind)
    refitted = _blank(new.shape[1], layer)
    refitted.measure(new.float(), kinds, {})
    inputs, wanted = refitted.standardise(new.float(), kinds), layer(old.float(), kinds)
    if not from_its_weights:
        fit_ridge(refitted.linear, slice(None), inputs, wanted, RIDGE)
        return refitted
    # Only the difference is fitted, so that words far from these keep what they were taught.
    fit_ridge(refitted.linear, slice(None), inputs, wanted - layer.linear(inputs), RIDGE)
    refitted.linear.weight.add_(layer.linear.weight)
    refitted.linear.bias.add_(layer.linear.bias)
    return refitted
