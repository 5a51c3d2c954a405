"""Teaching heads to point, by distilling the teacher's map of where each word's meaning is.

A head learns two things for a word and a picture: where to look, and how strongly, which sets it
against resting on the whole picture and lets it choose among a clip's frames.

Axes: F pictures, P patches, M meanings, W words, H heads, D an encoder's width.
"""

import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wvl.model.features import PATCH, SUMMARY, WORD
from wvl.model.lessons import Lessons

OTHER, POINTING = -1, -2  # in place of a meaning's index: a word that names nothing, and "this"
SHOWN_SHARE = 0.04  # of all pairs of a meaning and a picture, taken as showing it
WEAKEST, STRONGEST = -5.0, 5.0  # log-odds of looking at patches rather than resting
SUBJECT_STRENGTH = 3.0
STRENGTH_LOSS = 0.15
PICTURES, LIKELY_NOUNS, RANDOM_WORDS = 12, 12, 128  # in a step; the nouns are for each picture


@dataclass(frozen=True)
class Words:
    vectors: Tensor  # [W, D]
    meanings: Tensor  # [W] indices, or OTHER or POINTING


class PointingTask(nn.Module):
    def __init__(self, lessons: Lessons, words: Words, patches: Tensor, teacher: Tensor) -> None:
        """`patches` is [F, P, D], and `teacher` holds logits [F, M, P]."""
        super().__init__()
        self.lessons, self.words, self.patches, self.teacher = lessons, words, patches, teacher
        # The teacher likes some words in every picture, so each is measured against its own mean.
        strength = torch.stack([picture.float().logsumexp(-1) for picture in teacher])
        strength = strength - strength.mean(0)
        threshold = strength.flatten().kthvalue(int((1 - SHOWN_SHARE) * strength.numel())).values
        self.strength = (strength - threshold).clamp(WEAKEST, STRONGEST)  # [F, M]
        # A picture's subject is where its likeliest meanings are.
        self.subject = torch.stack(
            [
                likely.softmax(0) @ picture.float().softmax(-1)
                for likely, picture in zip(strength, teacher, strict=True)
            ]
        )  # [F, P]

    def draw(self, rng: random.Random) -> tuple[Tensor, Tensor]:
        """One step's pictures and words. Words at random would seldom be in the pictures."""
        generator = torch.Generator().manual_seed(rng.getrandbits(32))
        pictures = torch.randint(len(self.patches), (PICTURES,), generator=generator)
        meanings = self.words.meanings
        chances = self.strength[pictures][:, meanings.clamp(min=0)].sigmoid() * (meanings >= 0)
        likely = chances.multinomial(LIKELY_NOUNS, True, generator=generator).flatten()
        others = torch.randint(len(meanings), (RANDOM_WORDS,), generator=generator)
        return pictures, torch.cat([likely, others])

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        pictures, chosen = batch
        device = self.lessons.summary.device
        # The last word stands for a passage's summary, which points like "this".
        vectors = F.pad(self.words.vectors[chosen].float(), (0, 0, 0, 1))
        meanings = F.pad(self.words.meanings[chosen], (0, 1), value=POINTING)
        kinds = F.pad(torch.full_like(chosen, WORD), (0, 1), value=SUMMARY)
        queries = self.lessons("text", vectors.to(device), kinds.to(device))
        patches = self.patches[pictures].to(device).float()
        keys = self.lessons("image", patches, torch.tensor(PATCH, device=device))

        losses = []
        for head, lesson in enumerate(self.lessons.config.lessons):
            if lesson == "abuse":
                continue
            scores = self.lessons.match(queries[:, head], keys[:, :, head])  # [F, W, P]
            place, strength = (x.to(device) for x in self._targets(pictures, meanings, lesson))
            misplaced = -(place * scores.log_softmax(-1)).sum(-1)
            shown = strength.sigmoid()
            # Nouns and the other words count alike, however many of each are shown.
            for words in (meanings >= 0, meanings < 0):
                losses.append((shown * misplaced)[:, words].sum() / shown[:, words].sum())
            losses.append(STRENGTH_LOSS * F.mse_loss(scores.logsumexp(-1), strength))
        return torch.stack(losses).sum()

    def _targets(self, pictures: Tensor, meanings: Tensor, lesson: str) -> tuple[Tensor, Tensor]:
        """Where each word should look [F, W, P], and how strongly [F, W]."""
        nouns, index = meanings >= 0, meanings.clamp(min=0)
        named = self.teacher[pictures][:, index].float().softmax(-1)
        place = torch.where(nouns[:, None], named, self.subject[pictures, None])
        at_subject = (meanings == POINTING) | (lesson == "subject")
        others = torch.where(at_subject, SUBJECT_STRENGTH, WEAKEST)
        return place, torch.where(nouns, self.strength[pictures][:, index], others)
