"""Samples of a fixed size, without replacement, in which each unit has a known chance, and their weights."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio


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


def pivotal_sample(
    probability: Floats, strata: Sequence[Ints], rng: np.random.Generator, block: Ints | None = None
) -> Bools:
    """Draw each unit with exactly its probability, by the pivotal method (Deville and Tillé 1998).

    Neighbours duel until one is in or out, so the sample spreads evenly along the order given. Each of
    `strata`, from finest to coarsest and sorted, gets its expected count to within one unit.

    Neighbours that share a `block` have one probability, and are drawn together. At most one block is split,
    so that the sample has its size. Strata then hold whole blocks, and get their counts to within one block.

    >>> drawn = pivotal_sample(np.full(8, 0.5), [np.arange(8) // 4], np.random.default_rng(0))
    >>> drawn.reshape(2, 4).sum(axis=1).tolist()
    [2, 2]
    """
    chance = np.array(probability, float)
    if block is not None:
        first = np.flatnonzero(np.diff(block, prepend=-1))
        size = np.diff(first, append=len(block))
        chance = np.repeat(_settled(chance[first], size, [stratum[first] for stratum in strata], rng), size)
    drawn: Bools = rng.random(len(chance)) < _settled(chance, np.ones(len(chance), int), strata, rng).round(6)
    return drawn


def _settled(chance: Floats, size: Ints, strata: Sequence[Ints], rng: np.random.Generator) -> Floats:
    """Chances of which all but one are 0 or 1. Each keeps its expectation, and together they keep their count."""
    waiting = np.arange(len(chance))
    for stratum in (*strata, np.zeros(len(chance), int)):
        while True:
            waiting = waiting[(chance[waiting] > 1e-9) & (chance[waiting] < 1 - 1e-9)]
            group = stratum[waiting]
            place = np.arange(len(group)) - np.searchsorted(group, group)
            second = np.flatnonzero(place % 2)
            if not len(second):
                break
            _duel(chance, size, waiting[second - 1], waiting[second], rng)
    return chance


def _duel(chance: Floats, size: Ints, first: Ints, second: Ints, rng: np.random.Generator) -> None:
    held = chance[first] * size[first]
    total = held + chance[second] * size[second]
    most, least = np.minimum(total, size[first]), np.maximum(total - size[second], 0)
    held = np.where(rng.random(len(first)) * (most - least) < held - least, most, least)
    chance[first], chance[second] = held / size[first], (total - held) / size[second]


def raked(weights: Floats, groups: sparse.csr_array, totals: Floats) -> Floats:
    """Rescale weights until those in each group add up to its total (Deming and Stephan 1940).

    `groups` is units × groups, with a 1 for each group that a unit is in. A group with no weight is passed over.

    >>> groups = sparse.csr_array(np.array([[1, 0], [1, 0], [0, 1]]))
    >>> raked(np.array([1.0, 3.0, 1.0]), groups, np.array([8.0, 5.0])).round(9).tolist()
    [2.0, 6.0, 5.0]
    """
    inside = np.flatnonzero(weights)
    groups, weights = groups[inside], weights.astype(float)
    memberships = np.maximum(groups.sum(axis=1), 1)
    for _ in range(100):
        shortfall = np.log(np.nan_to_num(ratio(np.maximum(totals, 1e-12), weights[inside] @ groups), nan=1))
        if np.abs(shortfall).max(initial=0) < 1e-9:
            break
        weights[inside] *= np.exp(groups @ shortfall / memberships)
    return weights
