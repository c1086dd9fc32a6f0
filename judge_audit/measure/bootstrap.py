"""The cluster bootstrap, for statistics that are functions of sums over rows.

A resample only changes how often each cluster counts. So rows are summed within clusters once,
and all resamples are one matrix product.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from judge_audit.measure.arrays import Floats, Ints, codes_of, combine, ratio


@dataclass(frozen=True)
class Interval:
    """An estimate with its bounds and standard error. Each has the shape of the statistic."""

    estimate: Floats
    low: Floats
    high: Floats
    se: Floats

    def around_estimate(self) -> "Interval":
        """Widened to hold the estimate, which smoothed resamples leave out when it is at an extreme."""
        return replace(self, low=np.minimum(self.low, self.estimate), high=np.maximum(self.high, self.estimate))

    def allowing_for(self, pull: Floats | float) -> "Interval":
        """Widened for a kind of row that the sample happens to lack, which no resample can draw.

        One such row moves the figure by `pull`. A sample lacks them 2.5% of the time where 3.7 are to be expected.
        """
        below, above = (np.hypot(bound - self.estimate, 3.7 * pull) for bound in (self.low, self.high))
        return replace(self, low=self.estimate - below, high=self.estimate + above)

    def within(self, lowest: float, highest: float) -> "Interval":
        return replace(self, low=np.maximum(self.low, lowest), high=np.minimum(self.high, highest))

    def columns(self, name: str) -> dict[str, Floats]:
        """Flat columns for a table: `name`, `name_low` and `name_high`."""
        parts = {name: self.estimate, f"{name}_low": self.low, f"{name}_high": self.high}
        return {column: np.ravel(values) for column, values in parts.items()}


def expanded(tail: float, clusters: Floats | int) -> Floats:
    """The share of resamples to leave in a tail, so that its true chance is `tail` with so few clusters."""
    n = np.fmax(clusters, 2)
    return np.asarray(special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, tail)))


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
        self.cluster = cluster
        self.clusters = count
        drawn = rng.integers(count, size=(resamples, count)) + count * np.arange(resamples)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        self.counts: Floats = np.vstack([np.ones(count), counts])

    def for_rows(self, rows: Ints) -> "ClusterBootstrap":
        """The same resamples, for another table whose rows stand for these rows of the first."""
        other = copy(self)
        other.cluster = self.cluster[rows]
        return other

    def without_resamples(self) -> "ClusterBootstrap":
        """The sample alone, for figures that need no interval."""
        other = copy(self)
        other.counts = self.counts[:1]
        return other

    def sums(self, values: ArrayLike, by: Ints | None = None) -> Floats:
        """Sum over rows (the first axis). Row 0 of the result is the sample, and the rest are resamples.

        With `by`, which numbers each row's level, the result has a second axis of levels.
        """
        table = np.asarray(values, float)
        rows, levels = len(table), 1 if by is None else int(by.max()) + 1
        cell = self.cluster if by is None else self.cluster * levels + by
        members = sparse.csc_array((np.ones(rows), cell, np.arange(rows + 1)), (self.clusters * levels, rows))
        totals: Floats = self.counts @ (members @ table.reshape(rows, -1)).reshape(self.clusters, -1)
        return totals.reshape(len(totals), *([] if by is None else [levels]), *table.shape[1:])

    def means(self, values: ArrayLike, weights: ArrayLike = 1.0, by: Ints | None = None) -> Floats:
        """Weighted means over rows, laid out like `sums`. NaN values are left out."""
        table = np.asarray(values, float)
        weight = (~np.isnan(table).T * np.asarray(weights, float)).T
        return ratio(self.sums(np.nan_to_num(table) * weight, by), self.sums(weight, by))

    def effective_clusters(self, weights: Floats, by: Ints) -> Floats:
        """Levels × columns of `weights`: how many clusters of equal weight would tell as much (Kish)."""
        cell, example = combine(by, self.cluster)
        totals = pd.DataFrame(weights).groupby(cell).sum()
        return ratio(totals.groupby(by[example]).sum() ** 2, (totals**2).groupby(by[example]).sum())

    def interval(self, draws: Floats, level: float = 0.95, clusters: Floats | None = None) -> Interval:
        """The percentile interval, expanded for the number of clusters (Hesterberg 2015).

        `clusters` gives that number for each figure, where they do not all rest on every cluster alike.
        """
        if self.clusters < 2 or len(draws) < 2:
            unknown = np.full_like(draws[0], np.nan)
            return Interval(draws[0], unknown, unknown, unknown)
        tail = expanded((1 - level) / 2, self.clusters if clusters is None else clusters)[..., None]
        ordered = np.sort(np.moveaxis(draws[1:], 0, -1))  # NaN sorts last
        known = (~np.isnan(ordered)).sum(-1, keepdims=True)
        outside = (tail * known).astype(int)
        low, high = (np.take_along_axis(ordered, at, -1)[..., 0] for at in (outside, known - 1 - outside))
        centred = ordered - ratio(np.nansum(ordered, -1, keepdims=True), known)
        return Interval(draws[0], low, high, np.sqrt(ratio(np.nansum(centred**2, -1), known[..., 0])))
