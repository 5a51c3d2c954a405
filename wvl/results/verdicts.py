"""Judging a run's posts: which classes there are, what they are called, and who is right."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.labels import LABELS, NEUTRAL, PROBABILITY_COLUMNS
from wvl.results.intervals import Estimate, Floats
from wvl.results.metrics import (
    THRESHOLD,
    TWO_WAY,
    Scored,
    Task,
    classes_allowed,
    estimates,
    natural_task,
    predict,
    score_predictions,
)
from wvl.tables.splits import groups_of

RIGHT, FALSE_ALARM, MISS, OTHER_ERROR = OUTCOMES = ("right", "false alarm", "miss", "other error")
_SWITCHES: dict[Task, str] = {
    "toxic or not": "Count neutral as not toxic",
    "flagged or clean": "Count neutral as toxic",
    "three classes": "Keep neutral as a class",
}


@dataclass(frozen=True)
class Rule:
    """How probabilities and labels become classes. It is set for a run, and holds in any slice."""

    task: Task
    names: tuple[str, ...]  # of the task's classes, worst first
    threshold: float | None = None  # None: the model's own decision, or else THRESHOLD
    says_neutral: bool = True  # whether the model has that class
    labels_neutral: bool = True  # whether the labels tell it from both neighbours
    own_decision: bool = False  # whether the model chose its classes by a rule of its own

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        label_names: Mapping[str, str] | None = None,
        task: Task | None = None,
        threshold: float | None = None,
    ) -> "Rule":
        """By default, the classes that both the labels and the model can tell apart."""
        if task not in (None, *_SWITCHES):
            raise InputError(f"There is no task {task!r}. There are: {', '.join(_SWITCHES)}.")
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"The threshold is a number from 0 to 1, not {threshold}.")
        labels = [label for label in table.label.unique() if label]
        says_neutral = bool((table.p_neutral > 0).any())
        of_labels = natural_task(labels) if labels else "three classes"
        if task is None:
            too_fine = of_labels == "three classes" and not says_neutral
            task = "toxic or not" if too_fine else of_labels
        return cls(
            task,
            class_names(labels, task, label_names or {}),
            threshold,
            says_neutral,
            labels_neutral=of_labels == "three classes",
            own_decision="decision" in table and bool((table.decision != "").any()),
        )

    @property
    def sentence(self) -> str:
        """One line to stand beside the figures."""
        if self.task == "three classes":
            how = "the model's own choice" if self.own_decision else "its likeliest class"
            return f"There are three classes, and each post gets {how}."
        flags_neutral = self.task == "flagged or clean"
        if self.own_decision and self.threshold is None:
            when = "the model's own `predicted` column says so"
        else:
            chance = "P(toxic) + P(neutral)" if flags_neutral and self.says_neutral else "P(toxic)"
            when = f"{chance} is at least {self.cut:g}"
        decision = f"post is called “{self.names[0]}” when {when}."
        if not (self.says_neutral or self.labels_neutral):
            return f"A {decision}"
        return f"Neutral counts as {'toxic' if flags_neutral else 'not toxic'}: a {decision}"

    @property
    def cut(self) -> float:
        return THRESHOLD if self.threshold is None else self.threshold

    @property
    def other_tasks(self) -> dict[Task, str]:
        """The other readings of neutral that would change a figure, and the words to offer each."""
        offered: list[Task] = []
        if self.says_neutral or self.labels_neutral:
            offered += ["toxic or not", "flagged or clean"]
        if self.says_neutral and self.labels_neutral:
            offered.append("three classes")
        return {task: _SWITCHES[task] for task in offered if task != self.task}

    def predict(self, table: pd.DataFrame) -> tuple[Floats, NDArray[np.intp]]:
        """The probabilities of the task's classes, and the class that each post is given."""
        probabilities, predicted = predict(table[PROBABILITY_COLUMNS], self.task, self.cut)
        overruled = self.threshold is not None and self.task in TWO_WAY
        if "decision" in table and not overruled:
            chosen = classes_allowed(table.decision, self.task)
            predicted = np.where(chosen.any(1), chosen.argmax(1), predicted)
        return probabilities, predicted

    def answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """The posts that were scored, labelled or not, with `said` and `confidence`."""
        table = table[table.error == ""]
        probabilities, predicted = self.predict(table)
        return table.assign(
            said=_named(self.names, predicted, table.index),
            confidence=probabilities[np.arange(len(table)), predicted],
        )

    def judge(self, table: pd.DataFrame) -> "Verdicts":
        """The posts whose labels this task can score. They keep their index."""
        table = table[table.error == ""]
        scored = score_predictions(table.label, *self.predict(table), self.task)
        table = table[scored.kept]
        said_worst, may_be_worst = scored.predicted == 0, scored.possible[:, 0]
        outcomes = np.select(
            [scored.right, said_worst, may_be_worst & scored.single],
            [OUTCOMES.index(outcome) for outcome in (RIGHT, FALSE_ALARM, MISS)],
            OUTCOMES.index(OTHER_ERROR),
        )
        two_way = self.task in TWO_WAY
        judged = table.assign(
            true=_named(self.names, scored.truth, table.index) if two_way else table.label,
            said=_named(self.names, scored.predicted, table.index),
            confidence=scored.probabilities[np.arange(len(table)), scored.predicted],
            wrong=~scored.right,
            outcome=_named(OUTCOMES, outcomes, table.index),
        )
        return Verdicts(self, scored, judged)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Posts judged by one rule. `table` gains `true`, `said`, `confidence`, `wrong` and `outcome`.

    A false alarm is called the worst class, which its label rules out. A miss is labelled with
    the worst class, and called another.
    """

    rule: Rule
    scored: Scored
    table: pd.DataFrame

    @property
    def task(self) -> Task:
        return self.rule.task

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """Counts, with a row for each true class, then one for each set label."""
        sets = sorted(set(self.table.true.unique()) - set(self.rule.names))
        counts = self.table.groupby(["true", "said"]).size().unstack(fill_value=0)
        rows, columns = [*self.rule.names, *sets], list(self.rule.names)
        return counts.reindex(index=rows, columns=columns, fill_value=0).astype(int)

    @cached_property
    def groups(self) -> "pd.Series":
        """For each post, what it is resampled with."""
        return groups_of(self.table)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Every metric with its interval. Those by class are named after `scored.classes`."""
        judged = replace(self.scored, kept=np.ones(len(self.table), bool))
        return estimates(judged, self.groups)


def class_names(labels: list[str], task: Task, label_names: Mapping[str, str]) -> tuple[str, ...]:
    """Two classes keep the names that the table has for them."""
    if task not in TWO_WAY:
        return LABELS
    standard = TWO_WAY[task][0]
    possible = classes_allowed(sorted(labels), task)
    decided = possible.sum(1) == 1
    sides = [np.array(sorted(labels))[decided & side].tolist() for side in possible.T]
    is_renamed = any(label in label_names for side in sides for label in side)
    is_plain = all(len(side) == 1 and side[0] in LABELS for side in sides)
    if not (is_renamed or (is_plain and NEUTRAL not in labels)):
        return standard
    names = tuple(
        " / ".join(label_names.get(label, label) for label in side) or default
        for side, default in zip(sides, standard, strict=True)
    )
    return names if names[0] != names[1] else standard


def _named(names: tuple[str, ...], codes: NDArray[np.intp], index: pd.Index) -> "pd.Series[str]":
    return pd.Series(pd.array(list(names), dtype=str).take(codes), index)
