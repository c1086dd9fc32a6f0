"""The cluster bootstrap, for statistics that are functions of sums over rows.

A resample only changes how often each cluster counts. So rows are summed within clusters once,
and all resamples are one matrix product.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from judge_audit.measure.arrays import Floats, codes_of, ratio


@dataclass(frozen=True)
class Interval:
    """An estimate with its bounds and standard error. Each has the shape of the statistic."""

    estimate: Floats
    low: Floats
    high: Floats
    se: Floats


class ClusterBootstrap:
    """Resamples of whole clusters. Statistics from one instance share resamples, so they can be paired.

    >>> boot = ClusterBootstrap(np.arange(400) // 4)
    >>> mean = boot.interval(boot.means(np.arange(400) < 100))
    >>> float(mean.estimate), bool(mean.low < 0.25 < mean.high)
    (0.25, True)
    """

    MOST_CLUSTERS = 2000
    """Further clusters are merged at random. That is still a valid clustering, and it bounds the work."""

    def __init__(self, clusters: ArrayLike, resamples: int = 1000, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        cluster = codes_of(clusters)
        count = int(cluster.max(initial=0)) + 1
        if count > self.MOST_CLUSTERS:
            cluster, count = rng.permutation(count)[cluster] % self.MOST_CLUSTERS, self.MOST_CLUSTERS
        rows = np.arange(len(cluster))
        self.cluster = cluster
        self.clusters = count
        self._members = sparse.csr_array((np.ones(len(rows)), (cluster, rows)), shape=(count, len(rows)))
        drawn = rng.integers(count, size=(resamples, count)) + count * np.arange(resamples)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        self.counts: Floats = np.vstack([np.ones(count), counts])

    def sums(self, values: ArrayLike) -> Floats:
        """Sum over rows (the first axis). Row 0 of the result is the sample, and the rest are resamples."""
        table = np.asarray(values, float)
        totals: Floats = self.counts @ (self._members @ table.reshape(len(table), -1))
        return totals.reshape(len(totals), *table.shape[1:])

    def means(self, values: ArrayLike, weights: ArrayLike = 1.0) -> Floats:
        """Weighted means over rows, laid out like `sums`. NaN values are left out."""
        table = np.asarray(values, float)
        weight = (~np.isnan(table).T * np.asarray(weights, float)).T
        return ratio(self.sums(np.nan_to_num(table) * weight), self.sums(weight))

    def interval(self, draws: Floats, level: float = 0.95) -> Interval:
        """The percentile interval, expanded for the number of clusters (Hesterberg 2015)."""
        n = self.clusters
        if n < 2:
            unknown = np.full_like(draws[0], np.nan)
            return Interval(draws[0], unknown, unknown, unknown)
        tail = float(special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, (1 - level) / 2)))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN statistics
            low, high = np.nanquantile(draws[1:], [tail, 1 - tail], axis=0)
            return Interval(draws[0], low, high, np.nanstd(draws[1:], axis=0))
