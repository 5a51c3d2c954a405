"""Whether two sets of answers on the same posts differ by more than chance."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtr

from wvl.results.intervals import Floats, Groups
from wvl.results.metrics import Scored, macro_f1

PERMUTATIONS = 19_999  # so that p can still be under 0.001 once it is multiplied by ten probes
ROUNDING = 1e-12  # a difference this near to the observed one is a tie


def mcnemar(fixed: ArrayLike, broken: ArrayLike) -> Floats:
    """The exact two-sided p-value for a difference in accuracy."""
    fixed, broken = np.asarray(fixed, int), np.asarray(broken, int)
    return np.asarray(np.minimum(1, 2 * bdtr(np.minimum(fixed, broken), fixed + broken, 0.5)))


def macro_f1_p_value(first: Scored, second: Scored, groups: Groups) -> float:
    """A two-sided permutation test, which swaps the two answers on whole groups of posts.

    McNemar's test cannot stand in: a model that stops flagging anything may keep its accuracy.
    """
    before, after = first.matrix(), second.matrix()
    observed = abs(macro_f1(after) - macro_f1(before))
    if not observed > 0:  # or undefined
        return 1.0
    moved = first.single & (first.predicted != second.predicted)
    codes, names = pd.factorize(pd.Series(groups)[moved])
    changes = np.zeros((len(names), *before.shape))  # to the matrix, by group
    np.add.at(changes, (codes, first.truth[moved], first.predicted[moved]), -1)
    np.add.at(changes, (codes, first.truth[moved], second.predicted[moved]), 1)
    # Groups that change the matrix alike need only be counted.
    kinds, counts = np.unique(changes, axis=0, return_counts=True)
    swapped = np.random.default_rng(0).binomial(counts, 0.5, (PERMUTATIONS, len(counts)))
    shifts = np.tensordot(swapped, kinds, 1)
    differences = abs(macro_f1(after - shifts) - macro_f1(before + shifts))
    return (1 + int((differences >= observed - ROUNDING).sum())) / (1 + PERMUTATIONS)
