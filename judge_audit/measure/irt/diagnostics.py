"""Reliability, misordered models, items that run backwards, and models that solve what they should not."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.irt.cells import Cells
from judge_audit.measure.irt.marginal import MarginalFit

_HALVINGS = 50
_FLOOR = 0.15  # tempers the weight of a success against long odds


def marginal_reliability(ability: Floats, se: Floats) -> float:
    """The share of the variance between models that is not error, from posterior means and deviations."""
    return float(ability.var() / (ability.var() + np.mean(se**2)))


def split_half_reliability(cells: Cells, cluster: Ints, seed: int = 0) -> float:
    """The correlation between random halves of the items, stepped up to full length (Spearman–Brown).

    Scores count from each item's mean, so models need not have taken the same items. A cluster is never split.
    """
    centred = cells.matrix(cells.seen * (cells.scores - cells.mean_by_item(cells.scores)[cells.item]))
    seen = cells.matrix(cells.seen)
    halves = np.tile(np.arange(cluster.max() + 1) % 2.0, (_HALVINGS, 1))
    halves = np.random.default_rng(seed).permuted(halves, axis=1).T[cluster]
    first, second = (ratio(centred @ half, seen @ half) for half in (halves, 1 - halves))
    r = correlations(first, second, ~np.isnan(first + second))
    typical = np.nanmean(r) if np.isfinite(r).any() else np.nan
    return float(2 * max(typical, 0) / (1 + max(typical, 0)))


def correlations(x: Floats, y: Floats, seen: Floats | Bools) -> Floats:
    """Pearson's correlation down each column, over the cells seen. NaN where a column is constant."""
    count = np.maximum(seen.sum(axis=0), 1)
    x, y = (np.where(seen, values, 0) for values in (x, y))
    x, y = (seen * (values - values.sum(axis=0) / count) for values in (x, y))
    spread = np.vecdot(x.T, x.T) * np.vecdot(y.T, y.T)
    return ratio(np.vecdot(x.T, y.T), np.sqrt(spread) * (spread > 1e-18))


def chance_of_less_disagreement(first: Floats, second: Floats, noise: float, correlation: float) -> float:
    """The chance that two measures of some models would differ less than these, were that their true correlation.

    Both are standardised, and `noise` is the error variance of a model's gap between them. Near 1, the true
    correlation is surely lower. Near 0, it is surely higher.
    """
    freedom, noise = len(first) - 1, max(noise, 1e-4)
    squares = ((first - second) ** 2).sum() / noise
    return float(special.chndtr(squares, freedom, len(first) * 2 * (1 - correlation) / noise))


def misordered_share(estimate: Floats, truth: Floats) -> float:
    """The share of pairs in the wrong order. A tied estimate counts half, and true ties are left out.

    >>> misordered_share(np.array([1, 3, 2, 4, 5]), np.array([1, 2, 3, 4, 5]))
    0.1
    """
    real, guess = (np.sign(values[:, None] - values) for values in (truth, estimate))
    return float(((1 - real * guess) / 2)[real != 0].mean()) if real.any() else np.nan


def backward_items(cells: Cells, ability: Floats) -> tuple[Floats, Floats]:
    """Each item's correlation with ability, and the one-sided p-value of its being negative.

    Among like models, an item's own answers can make much of that ability. So the plain score on the other items
    must show it too.
    """
    lead = cells.scores - cells.mean_by_item(cells.scores)[cells.item]
    others = np.maximum(cells.by_model(1) - 1, 1)[cells.model]
    on_the_rest = (cells.by_model(lead)[cells.model] - lead) / others
    r, p = _correlation_by_item(cells, ability[cells.model])
    return r, np.maximum(p, np.nan_to_num(_correlation_by_item(cells, on_the_rest)[1], nan=1))


def _correlation_by_item(cells: Cells, by_cell: Floats) -> tuple[Floats, Floats]:
    x, y = (values - cells.mean_by_item(values)[cells.item] for values in (cells.scores, by_cell))
    spread = cells.by_item(x**2) * cells.by_item(y**2)
    r, freedom = ratio(cells.by_item(x * y), np.sqrt(spread) * (spread > 1e-18)), cells.by_item(1) - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return r, special.stdtr(freedom, r * np.sqrt(freedom / np.maximum(1 - r**2, 0)))


def leak_test(cells: Cells, fit: MarginalFit) -> tuple[Floats, Floats]:
    """Per model: how far its successes lean towards items that were hard for it, as a z-score, and a p-value.

    It starts from the score test for "some share of the items is solved whatever their difficulty". Real models
    guess, and have strengths of their own, so each is then set against the others: the median at a like ability
    or, for weak models, what the next stronger ones score on the same items. The spread is the models' own, too.
    """
    p, slope = fit.probability(cells), fit.slope[cells.item]
    weight, noise = 1 / (p + _FLOOR), p * (1 - p)
    absorbed = cells.by_model(weight * noise * slope) ** 2 / (cells.by_model(noise * slope**2) + 1)
    variance = cells.by_model(weight**2 * noise) - absorbed

    def lean(models: Ints) -> Floats:
        """The statistic, had each model given the answers of its entry in `models`."""
        scores, seen = cells.answers_of(models)
        z: Floats = cells.by_model(weight * seen * (scores - p)) / np.sqrt(variance + 1 / _FLOOR)
        return z

    count, order = cells.shape[0], np.argsort(fit.ability)
    place, own, window = np.argsort(order), lean(np.arange(count)), min(max(count // 4, 15), 201, count)
    medians = np.median(np.lib.stride_tricks.sliding_window_view(own[order], window), axis=1)
    usual = medians[np.clip(place - window // 2, 0, len(medians) - 1)]
    spread = max(1.4826 * np.median(np.abs(own - usual)), 1)
    stronger = np.median([lean(order[np.minimum(place + step, count - 1)]) for step in (1, 2, 3)], axis=0)
    z = (own - np.where(place < count // 4, np.maximum(usual, stronger), usual)) / spread
    return z, special.stdtr(count // 2, -z)
