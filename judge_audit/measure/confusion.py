"""Shares and kappa from a confusion matrix, with intervals that hold when one class is rare."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio, sums_by
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval

TAIL = 0.025
"""The chance that a 95% interval leaves on each side."""
_IMAGINED_UNITS = 0.5
"""Jeffreys' prior puts this many in each cell, so that a cell with no unit in it is not taken to be impossible."""


def recall(said: Floats, truth: Floats, label: float, weight: Floats, cluster: Ints) -> Interval:
    """For each column, the weighted share of the humans' `label`s that the judge gave too. NaN rows are left out.

    >>> passes = np.ones((20, 1))
    >>> twenty_of_twenty = recall(passes, passes, 1, np.ones(20), np.arange(20))
    >>> twenty_of_twenty.low.round(3).tolist(), twenty_of_twenty.high.tolist()
    ([0.832], [1.0])
    """
    gave_it, gave_another = _weights(said == label, weight), _weights(np.abs(said - label) > 0, weight)
    is_label = (truth == label).T
    return _share(gave_it * is_label, gave_another * is_label, cluster, gave_it, gave_another)


def precision(said: Floats, truth: Floats, label: float, weight: Floats, cluster: Ints) -> Interval:
    """For each column, the weighted share of the judge's `label`s that the humans gave too."""
    gave_it, is_label = _weights(said == label, weight), (truth == label).T
    return _share(gave_it * is_label, gave_it * ~is_label, cluster, gave_it, gave_it)


def _weights(marked: Bools, weight: Floats) -> Floats:
    """Columns × rows: each marked row's weight, and zero for the rest."""
    return marked.T * weight


def _by_cluster(values: Floats, cluster: Ints) -> Floats:
    """Columns × clusters, from columns × rows."""
    return np.array([sums_by(cluster, column) for column in values])


def _share(hits: Floats, misses: Floats, cluster: Ints, might_hit: Floats, might_miss: Floats) -> Interval:
    """Gaffke's (2005) bounds. With independent rows of equal weight they are Clopper and Pearson's.

    Each bound allows for one more cluster that goes wholly against it. That one is as heavy as the heaviest cluster
    seen, or as the heaviest row that might have gone that way, since a small sample may show no such row.
    """
    hits, misses = _by_cluster(hits, cluster), _by_cluster(misses, cluster)
    totals = hits + misses
    estimate, heaviest = ratio(hits.sum(axis=1), totals.sum(axis=1)), totals.max(axis=1)
    low = _lower_bound(hits, totals, np.maximum(heaviest, might_miss.max(axis=1)))
    high = 1 - _lower_bound(misses, totals, np.maximum(heaviest, might_hit.max(axis=1)))
    low, high = (np.where(np.isnan(estimate), np.nan, bound) for bound in (low, high))
    return Interval(estimate, low, high, (high - low) / (2 * special.ndtri(1 - TAIL)))


def _lower_bound(hits: Floats, totals: Floats, unseen: Floats) -> Floats:
    """A quantile of the share under Dirichlet weights on the clusters, from the beta with its mean and variance."""
    hits, totals = np.c_[hits, np.zeros(len(hits))], np.c_[totals, unseen]
    total = totals.sum(axis=1)
    mean = ratio(hits.sum(axis=1), total)
    variance = ratio(((hits - mean[:, None] * totals) ** 2).sum(axis=1), total**2 + (totals**2).sum(axis=1))
    size = ratio(mean * (1 - mean), variance) - 1
    return np.where(mean > 0, special.betaincinv(mean * size, (1 - mean) * size, TAIL), 0)


def kappa_draws(boot: ClusterBootstrap, said: Floats, truth: Floats, weight: Floats, seed: int) -> Floats:
    """Cohen's kappa of each column against `truth`, laid out like `ClusterBootstrap.sums`.

    Both are shares of passes, from 0 to 1. Each resample also draws a few imagined units for every cell.
    """
    known = ~np.isnan(said)
    by_judge = np.nan_to_num(np.stack([1 - said, said], axis=-1))
    by_humans = np.stack([1 - truth, truth], axis=-1)
    cells = by_judge[..., None] * (by_humans * weight[:, None])[:, None, None, :]
    matrices = boot.sums(cells)  # resamples × judges × what the judge said × what humans said

    imagined = np.random.default_rng(seed).gamma(_IMAGINED_UNITS, size=(len(matrices) - 1, 1, 2, 2))
    matrices[1:] += imagined * _imagined_weight(by_judge, cells, weight, boot.cluster)[..., None]

    shares = ratio(matrices, matrices.sum(axis=(-2, -1), keepdims=True))
    observed, by_chance = np.trace(shares, axis1=-2, axis2=-1), np.vecdot(shares.sum(axis=-1), shares.sum(axis=-2))
    return np.where(known.any(axis=0), (observed - by_chance) / np.maximum(1 - by_chance, 1e-12), np.nan)


def _imagined_weight(by_judge: Floats, cells: Floats, weight: Floats, cluster: Ints) -> Floats:
    """Judges × verdicts: the usual weight of a row with that verdict or, if more, the most errors in one cluster."""
    of_a_row = ratio(np.tensordot(weight**2, by_judge, 1), np.tensordot(weight, by_judge, 1))
    errors = _by_cluster((cells[..., 0, 1] + cells[..., 1, 0]).T, cluster)
    heavier: Floats = np.fmax(np.nan_to_num(of_a_row, nan=weight.mean()), errors.max(axis=1, keepdims=True))
    return heavier
