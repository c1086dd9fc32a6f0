"""How much a panel's judges overlap, and the cheapest subset whose mean does as well as all of them."""

from dataclasses import dataclass

import numpy as np

from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval
from judge_audit.measure.splits import grouped_folds

AS_WELL = 0.01
"""A subset does as well when its held-out correlation with the truth is within this of the panel's."""
_MARGINS = (-AS_WELL, 0.0, 0.02, 0.05)
_MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Subset:
    """The chosen judges. `held_out` scores the way of choosing, the whole panel, and their difference."""

    members: Bools
    held_out: Interval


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


def cheapest_subset(scores: Floats, truth: Floats, weight: Floats, cluster: Ints, cost: Floats) -> Subset:
    """Choose by exhaustive search, and score the choice on clusters that did not take part in it.

    `scores` is rows × judges, centred, with 0 where a judge gave none. A subset that just matches the panel
    in sample may not hold up, so the margin that it must clear rises until it does.
    """
    predictions = np.zeros((len(truth), len(_MARGINS)))
    for train, test in grouped_folds(cluster):
        predictions[test] = scores[test] @ _weights(scores[train], truth[train], weight[train], cost).T
    boot = ClusterBootstrap(cluster)
    draws = np.nan_to_num(Moments.of(boot, np.c_[predictions, scores.sum(1)], truth, weight).correlation)
    choice = int(np.argmax(draws[0] >= draws[0, -1] - AS_WELL))
    options = np.vstack([_weights(scores, truth, weight, cost) > 0, np.ones(len(cost), bool)])
    paired = np.c_[draws[:, choice], draws[:, -1], draws[:, choice] - draws[:, -1]]
    return Subset(options[choice], boot.interval(paired))


def _weights(scores: Floats, truth: Floats, weight: Floats, cost: Floats) -> Floats:
    """For each margin, the cheapest subset that clears it, as equal weights that give a unit variance."""
    covariance = np.cov(np.c_[scores, truth].T, aweights=weight)
    among, with_truth = covariance[:-1, :-1], covariance[-1, :-1]

    def spread(subsets: Floats) -> Floats:
        variance: Floats = np.vecdot(subsets @ among, subsets).clip(1e-12)
        return np.sqrt(variance)

    def correlation(subsets: Floats) -> Floats:
        return ratio(subsets @ with_truth, spread(subsets) * np.sqrt(max(covariance[-1, -1], 1e-12)))

    single = np.eye(len(cost))
    candidates = single[np.argsort(-correlation(single))[:_MOST_CANDIDATES]]
    chosen = np.arange(1, 2 ** len(candidates))[:, None] >> np.arange(len(candidates)) & 1
    subsets = np.vstack([chosen @ candidates, np.ones(len(cost))])
    quality = correlation(subsets)
    order = np.lexsort((-quality, (subsets @ cost).round(12)))
    bars = np.minimum(quality[-1] + np.array(_MARGINS), quality.max())
    best: Floats = subsets[order[(quality[order] >= bars[:, None]).argmax(1)]]
    return best / spread(best)[:, None]
