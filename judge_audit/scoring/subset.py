"""The cheapest subset of judges whose mean does as well as the whole panel's."""

from dataclasses import dataclass

import numpy as np

from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval
from judge_audit.measure.splits import grouped_folds
from judge_audit.scoring.head import LinearHead, TrainingSet

AS_WELL = 0.01
"""A subset does as well when its held-out correlation with the labels is within this of the panel's."""
_MARGINS = (-AS_WELL, 0.0, 0.02, 0.05)
_MOST_CANDIDATES = 12


@dataclass(eq=False)
class CheapestSubset(LinearHead):
    """Equal weights on a subset, found by exhaustive search. `X` is centred, with 0 where a judge gave no score.

    A subset that just matches the panel in sample may not hold up, so the margin that it must clear rises until it
    does on held-out groups. `held_out_` has three correlations with the labels: that of subsets chosen this way,
    that of the whole panel, and their difference.
    """

    cost: Floats
    """Each judge's price."""
    seed: int = 0

    def learn(self, data: TrainingSet) -> None:
        X, y, weight = data.X, data.y, data.weight
        by_margin = np.zeros((len(y), len(_MARGINS)))
        for train, test in grouped_folds(data.groups, seed=self.seed):
            by_margin[test] = X[test] @ _cheapest_by_margin(X[train], y[train], weight[train], self.cost).T
        boot = ClusterBootstrap(data.groups, seed=self.seed)
        draws = np.nan_to_num(Moments.of(boot, np.c_[by_margin, X.sum(axis=1)], y, weight).correlation)
        panel = draws[:, -1]
        choice = int(np.argmax(draws[0] >= panel[0] - AS_WELL))  # the whole panel, if no margin is enough

        members = np.vstack([_cheapest_by_margin(X, y, weight, self.cost) > 0, np.ones(len(self.cost), bool)])[choice]
        self.weights_ = members / members.sum()
        self.held_out_: Interval = boot.interval(np.c_[draws[:, choice], panel, draws[:, choice] - panel])


def _cheapest_by_margin(scores: Floats, truth: Floats, weight: Floats, cost: Floats) -> Floats:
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
