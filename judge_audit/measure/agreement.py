"""Agreement and correlation from weighted moments, for a sample and all of its resamples at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge_audit.measure.arrays import Bools, Floats, Ints, codes_of, combine, ratio, sums_by
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval, expanded

_NO_VARIANCE = 1e-10


@dataclass(frozen=True)
class Moments:
    """Means, variances and the covariance of x and y, each laid out like `ClusterBootstrap.sums`."""

    rows: Floats
    mean_x: Floats
    mean_y: Floats
    var_x: Floats
    var_y: Floats
    cov: Floats

    @classmethod
    def of(
        cls,
        boot: ClusterBootstrap,
        x: Floats,
        y: Floats,
        weight: Floats,
        *,
        y_scatter: Floats | float = 0.0,
        by: Ints | None = None,
    ) -> "Moments":
        """Pair each column of x with y, over the rows where both are known.

        Where y is a mean of several raters, `y_scatter` is their variance around it. The moments are then
        those of x against *one* of those raters, so they do not depend on how many there are.
        """
        x_t, y_t = np.broadcast_arrays(x.T, y.T)
        known = ~np.isnan(x_t + y_t)
        origin = y_t[known].mean() if known.any() else 0.0
        x_t, y_t = np.where(known, x_t - origin, 0), np.where(known, y_t - origin, 0)
        weight = known * weight
        total = boot.sums(weight.T, by)
        terms = x_t, y_t, x_t**2, y_t**2 + y_scatter, x_t * y_t
        mx, my, xx, yy, xy = (ratio(boot.sums((term * weight).T, by), total) for term in terms)
        var_x, var_y = (np.where(v < _NO_VARIANCE, 0, v) for v in (xx - mx**2, yy - my**2))
        cov = np.where(var_x * var_y == 0, 0, xy - mx * my)
        return cls(boot.sums(known.T, by), mx + origin, my + origin, var_x, var_y, cov)

    @property
    def offset(self) -> Floats:
        return self.mean_x - self.mean_y

    @property
    def correlation(self) -> Floats:
        return ratio(self.cov, np.sqrt(self.var_x * self.var_y))

    @property
    def slope(self) -> Floats:
        """The slope of the regression of x on y."""
        return ratio(self.cov, self.var_y)

    @property
    def weighted_kappa(self) -> Floats:
        """Cohen's kappa with quadratic weights."""
        return ratio(2 * self.cov, self.var_x + self.var_y + self.offset**2)

    @property
    def ordering(self) -> Floats:
        """Weighted kappa once the offset is removed. With no variance it is 0: nothing beat chance."""
        return 2 * self.cov / np.maximum(self.var_x + self.var_y, _NO_VARIANCE)

    def alpha(self, values_per_row: int = 2) -> Floats:
        """Krippendorff's interval alpha. A row holds two values, or one where each rating has its own row."""
        observed = self.var_x + self.var_y - 2 * self.cov + self.offset**2
        expected = self.var_x + self.var_y + self.offset**2 / 2
        return 1 - ratio(observed, expected) * (1 - ratio(1, values_per_row * self.rows))


def correlation(x: Floats, y: Floats, weight: Floats) -> float:
    """Pearson's correlation with no interval, over the rows where both are known."""
    return float(Moments.of(ClusterBootstrap(np.zeros(len(x), int), resamples=0), x, y, weight).correlation[0])


def rank_correlation(boot: ClusterBootstrap, x: Floats, y: Floats, weight: Floats, by: Ints | None = None) -> Floats:
    """Spearman's correlation of each column of x with y. Ranks are taken once, not in each resample."""

    def ranked(values: Floats) -> Floats:
        """Each level's ranks lie above the last one's, which changes no correlation within a level."""
        if by is None or not by.any():
            return ranks(values, weight)
        return (int(by.max()) + 1) * ranks(by + ranks(values, weight) / 2, weight)

    columns = x.reshape(len(x), -1).T
    both = np.array([[ranked(np.where(np.isnan(c + y), np.nan, v)) for v in (c, y)] for c in columns])
    x_ranks, y_ranks = (both[:, side].T.reshape(x.shape) for side in (0, 1))
    return Moments.of(boot, x_ranks, y_ranks, weight, by=by).correlation


def pull_on_correlation(labels: Floats, weight: Floats, by: Ints | None = None) -> Floats:
    """For each level of `by`: about how far one error moves a correlation with these labels.

    The correlation rests on the rows that lack the commonest label, and an error costs half of one's part.

    >>> pull_on_correlation(np.repeat([1.0, 0.0], [95, 5]), np.ones(100))
    array([0.1])
    """
    level = np.zeros(len(labels), int) if by is None else by
    weight = weight * ~np.isnan(labels)
    cell, example = combine(level, codes_of(labels))
    commonest = pd.Series(sums_by(cell, weight)).groupby(level[example]).max().to_numpy()
    total = sums_by(level, weight)
    return ratio(ratio(sums_by(level, weight**2), total), 2 * (total - commonest).round(9))


def pull_on_pooled(labels: Floats, weight: Floats, by: Ints) -> float:
    """The same for one correlation over all the levels, each with a commonest label of its own.

    >>> pull_on_pooled(np.repeat([1.0, 0.0, 3.0, 4.0], [95, 5, 80, 20]), np.ones(200), np.arange(200) // 100)
    0.02
    """
    return float(ratio(1, np.nansum(1 / pull_on_correlation(labels, weight, by))))


def ranks(values: Floats, weight: Floats) -> Floats:
    """Weighted mid-ranks between 0 and 1. NaN stays NaN.

    >>> ranks(np.array([5.0, 1.0, 5.0, np.nan]), np.array([1.0, 2.0, 1.0, 1.0]))
    array([0.75, 0.25, 0.75,  nan])
    """
    known = ~np.isnan(values)
    level = np.unique(values[known], return_inverse=True)[1]
    mass = sums_by(level, weight[known])
    result = np.full(len(values), np.nan)
    result[known] = ratio(mass.cumsum() - mass / 2, mass.sum())[level]
    return result


def others(unit: Ints, score: Floats) -> tuple[Floats, Floats]:
    """For each rating, the mean and the variance of the other ratings of its unit. NaN where it is alone."""
    count = np.bincount(unit)[unit] - 1
    mean = ratio(sums_by(unit, score)[unit] - score, count)
    return mean, np.nan_to_num(ratio(sums_by(unit, score**2)[unit] - score**2, count) - mean**2)


def tied_for_best(draws: Floats, clusters: int, tail: float = 0.025, pull: float = 0) -> Bools:
    """The columns that no other column beats, allowing for all of its comparisons (Hsu 1996).

    `tail` is the chance that a best column is left out. Resamples understate it, so the default is half of 5%.
    A lead must also outlast the errors that the sample may lack, each of which would move it by `pull`.
    """
    level = 1 - float(expanded(tail, clusters))
    tied: Bools = ~np.isnan(draws[0])
    rivals = np.where(np.isnan(draws), draws[0], draws)[:, tied]
    for column, own in zip(np.flatnonzero(tied), rivals.T, strict=True):
        lead = rivals - own[:, None]
        se = np.maximum(lead[1:].std(0), 1e-12)
        swings = (lead[1:] - lead[0]) / se  # a lead that is as large as can be only swings down, so both ways count
        reach = se * (np.quantile([swings.max(1), -swings.min(1)], level, axis=1).max() + 1e-9)
        leads = Interval(lead[0], lead[0] - reach, lead[0] + reach, se).allowing_for(pull)
        tied[column] = (leads.low <= 0).all()
    return tied


def correlations(errors: Floats, weight: Floats) -> Floats:
    """Columns × columns, each over the rows where both are known."""
    known = ~np.isnan(errors)
    values, share = np.nan_to_num(errors), known * weight[:, None]
    total = known.T @ share
    mean, square = ratio(values.T @ share, total), ratio((values**2).T @ share, total)
    variance = (square - mean**2).round(12).clip(0)
    return ratio(ratio((values * share).T @ values, total) - mean * mean.T, np.sqrt(variance * variance.T))


def effective_count(correlation: Floats) -> tuple[float, float]:
    """Kish's effective number of independent judges, and the mean correlation between them."""
    count = int(np.isfinite(correlation.diagonal()).sum())
    pairs = correlation[np.triu_indices(len(correlation), 1)]
    if not np.isfinite(pairs).any():
        return (1.0 if count == 1 else np.nan), np.nan
    mean = float(np.nanmean(pairs))
    return count / (1 + (count - 1) * max(mean, 0)), mean
