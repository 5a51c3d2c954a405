"""Shapley values of any game: exact, or estimated from sampled orders of the players.

A player's value is the mean, over all orders of the players, of what it adds to those before it.
The values sum to the value of all players less that of none, also when they are estimated.
"""

from collections.abc import Callable, Sequence
from math import comb

import numpy as np
from numpy.typing import NDArray

Coalitions = NDArray[np.bool_]  # [coalitions, players]
Value = Callable[[Coalitions], Sequence[float] | NDArray[np.floating]]
BUDGET = 128  # coalitions; a game with no more is solved exactly
MIN_ORDERS = 4


def exact_shapley(value: Value, players: int) -> NDArray[np.float64]:
    numbers = np.arange(2**players)
    coalitions = (numbers[:, None] >> np.arange(players) & 1).astype(bool)
    values, sizes = np.asarray(value(coalitions), float), coalitions.sum(1)
    shares = np.zeros(players)
    for player in range(players):
        without = numbers[~coalitions[:, player]]
        weights = [1 / (players * comb(players - 1, size)) for size in sizes[without]]
        shares[player] = (values[without + 2**player] - values[without]) @ weights
    return shares


def sampled_shapley(value: Value, players: int, budget: int = BUDGET) -> NDArray[np.float64]:
    """From about `budget` coalitions, and the same ones on every call."""
    if not players:
        return np.zeros(0)
    if 2**players <= budget:
        return exact_shapley(value, players)
    places = _places(players, max(MIN_ORDERS, budget // players) // 2)
    prefixes = places[:, None, :] < np.arange(players + 1)[:, None]  # [orders, sizes, players]
    distinct, back = np.unique(prefixes.reshape(-1, players), axis=0, return_inverse=True)
    values = np.asarray(value(distinct), float)[back].reshape(len(places), players + 1)
    return np.asarray(np.take_along_axis(np.diff(values), places, 1).mean(0))


def _places(players: int, pairs: int) -> NDArray[np.intp]:
    """Each player's place [orders, players] in evenly spaced rotations of one random order, and in
    their reverses. Every player then comes early and late, which independent draws do not ensure.
    """
    first = np.random.default_rng(0).permutation(players)
    rotated = (first + np.arange(pairs)[:, None] * players // pairs) % players
    return np.concatenate([rotated, players - 1 - rotated])
