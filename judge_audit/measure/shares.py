"""Weighted shares, with bounds that hold near 0 and 1, with few rows, and where rows come in clusters."""

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Floats, Ints, combine, ratio
from judge_audit.measure.bootstrap import Interval

TAIL = 0.025
"""The chance that a 95% interval leaves on each side."""


def share(
    values: Floats,
    weight: Floats,
    cluster: Ints,
    by: Ints | None = None,
    *,
    levels: int = 0,
    unseen: tuple[Floats, Floats] | None = None,
    tail: float = TAIL,
) -> Interval:
    """Each column's weighted mean of values from 0 to 1, with Gaffke's (2005) bounds. NaN values are left out.

    With independent rows of equal weight, the bounds are Clopper and Pearson's. Each allows for one more cluster
    that goes wholly against it, and is as heavy as the heaviest that was seen.

    Args:
        by: Each row's level. The result then has a first axis of at least so many `levels`.
        unseen: The weights of the heaviest rows that might have been a 0 and a 1, though the sample shows none.

    >>> twenty_of_twenty = share(np.ones((20, 1)), np.ones(20), np.arange(20))
    >>> twenty_of_twenty.low.round(3).tolist(), twenty_of_twenty.high.tolist()
    ([0.832], [1.0])
    """
    level = np.zeros(len(values), int) if by is None else by
    levels = max(levels, int(level.max(initial=0)) + 1)
    cell, example = combine(level, cluster)
    its_level, known = level[example], ~np.isnan(values)
    hits, totals = (
        _sum_rows(part * weight[:, None], cell, len(example)) for part in (np.where(known, values, 0), known)
    )
    heaviest = np.zeros((levels, values.shape[1]))
    present, first_cell = np.unique(its_level, return_index=True)
    if len(present):
        heaviest[present] = np.maximum.reduceat(totals, first_cell)

    hit, total, hit_hit, hit_total, total_total = (
        _sum_rows(part, its_level, levels) for part in (hits, totals, hits**2, hits * totals, totals**2)
    )

    def bound(value: int, extra: Floats) -> Floats:
        """A quantile of the share under Dirichlet weights on the clusters, from the beta with its mean and variance."""
        mean = ratio(hit + value * extra, total + extra)
        scatter = hit_hit - 2 * mean * hit_total + mean**2 * total_total + (extra * (value - mean)) ** 2
        variance = ratio(scatter, (total + extra) ** 2 + total_total + extra**2)
        size = ratio(mean * (1 - mean), variance) - 1
        quantile = special.betaincinv(mean * size, (1 - mean) * size, 1 - tail if value else tail)
        return np.where(total > 0, np.where(np.abs(mean - value) < 1e-12, value, quantile), np.nan)

    might_be_0, might_be_1 = unseen or (heaviest, heaviest)
    low, high = bound(0, np.maximum(heaviest, might_be_0)), bound(1, np.maximum(heaviest, might_be_1))
    parts = ratio(hit, total), low, high, (high - low) / (2 * special.ndtri(1 - tail))
    return Interval(*(part[0] if by is None else part for part in parts))


def signed_share(
    values: Floats, weight: Floats, cluster: Ints, by: Ints | None = None, *, tail: float = TAIL
) -> Interval:
    """The same for values from −1 to 1, such as the difference between two shares of the same rows."""
    half = share((1 + values) / 2, weight, cluster, by, tail=tail)
    return Interval(2 * half.estimate - 1, 2 * half.low - 1, 2 * half.high - 1, 2 * half.se)


def _sum_rows(table: Floats, group: Ints, groups: int) -> Floats:
    members = sparse.csc_array((np.ones(len(group)), group, np.arange(len(group) + 1)), (groups, len(group)))
    return np.asarray(members @ table)
