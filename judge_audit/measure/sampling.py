"""Samples of a fixed size, without replacement, in which each unit has a known chance."""

from collections.abc import Sequence

import numpy as np

from judge_audit.measure.arrays import Bools, Floats, Ints


def inclusion_probabilities(size: Floats, count: float) -> Floats:
    """Probabilities that sum to `count`, in proportion to the positive `size` wherever they are below 1.

    >>> inclusion_probabilities(np.array([1.0, 1.0, 2.0, 100.0]), 2).tolist()
    [0.25, 0.25, 0.5, 1.0]
    """
    if count >= len(size):
        return np.ones(len(size))
    certain = np.zeros(len(size), bool)
    while True:
        chance = np.where(certain, 1.0, size * (count - certain.sum()) / size[~certain].sum())
        if chance.max() <= 1:
            return chance
        certain = chance >= 1


def pivotal_sample(probability: Floats, strata: Sequence[Ints], rng: np.random.Generator) -> Bools:
    """Draw each unit with exactly its probability, by the pivotal method (Deville and Tillé 1998).

    Neighbours duel until one is in or out, so the sample spreads evenly along the order given. Each of
    `strata`, from finest to coarsest and sorted, gets its expected count to within one unit.

    >>> drawn = pivotal_sample(np.full(8, 0.5), [np.arange(8) // 4], np.random.default_rng(0))
    >>> drawn.reshape(2, 4).sum(axis=1).tolist()
    [2, 2]
    """
    chance = np.array(probability, float)
    waiting = np.arange(len(chance))
    for stratum in (*strata, np.zeros(len(chance), int)):
        while True:
            waiting = waiting[(chance[waiting] > 1e-9) & (chance[waiting] < 1 - 1e-9)]
            group = stratum[waiting]
            place = np.arange(len(group)) - np.searchsorted(group, group)
            second = np.flatnonzero(place % 2)
            if not len(second):
                break
            _duel(chance, waiting[second - 1], waiting[second], rng)
    drawn: Bools = rng.random(len(chance)) < chance.round(6)
    return drawn


def _duel(chance: Floats, first: Ints, second: Ints, rng: np.random.Generator) -> None:
    total = chance[first] + chance[second]
    more, less = np.minimum(total, 1), np.maximum(total - 1, 0)
    first_wins = rng.random(len(first)) * (more - less) < chance[first] - less
    chance[first], chance[second] = np.where(first_wins, more, less), np.where(first_wins, less, more)
