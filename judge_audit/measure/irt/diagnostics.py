"""Reliability of a benchmark, items that run backwards, and models that solve what they should not."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, ratio

_HALVINGS = 50
_NEIGHBOURS = 5
UNLIKELY = 0.15
"""A success is a surprise below this chance."""


def marginal_reliability(ability: Floats, se: Floats) -> float:
    """The share of the variance between models that is not error, from posterior means and deviations."""
    return float(ability.var() / (ability.var() + np.mean(se**2)))


def split_half_reliability(scores: Floats, seen: Floats, seed: int = 0) -> float:
    """The correlation between random halves of the items, stepped up to full length (Spearman–Brown).

    Scores count from each item's mean, so models need not have taken the same items.
    """
    centred = seen * (scores - np.nan_to_num(ratio((scores * seen).sum(axis=0), seen.sum(axis=0))))
    halves = np.tile(np.arange(scores.shape[1]) % 2.0, (_HALVINGS, 1))
    halves = np.random.default_rng(seed).permuted(halves, axis=1).T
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


def backward_items(scores: Floats, seen: Floats, ability: Floats) -> tuple[Floats, Floats]:
    """Each item's correlation with ability, and the one-sided p-value of its being negative."""
    r, freedom = correlations(scores, ability[:, None], seen), seen.sum(axis=0) - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return r, special.stdtr(freedom, r * np.sqrt(freedom / np.maximum(1 - r**2, 0)))


def excess_surprises(scores: Floats, seen: Floats, p: Floats, ability: Floats) -> tuple[Floats, Floats, Floats]:
    """Per model: its score on items that it was unlikely to solve, the usual such score, and a p-value.

    Real models guess, and have strengths of their own, so all of them pass the model's expectation now and
    then. "Usual" therefore follows the other models: it is the median ratio to that expectation at a like
    ability or, if more, what the next stronger models score on the same items. The spread is theirs too.
    """
    unlikely = seen * (p < UNLIKELY)
    solved, expected = np.vecdot(unlikely, scores), np.vecdot(unlikely, p)
    excess = np.log((solved + 1) / (expected + 1))
    order, reach = np.argsort(ability), min(max(len(ability) // 4, 15), 201, len(ability))
    medians = np.median(np.lib.stride_tricks.sliding_window_view(excess[order], reach), axis=1)
    usual = medians[np.clip(np.argsort(order) - reach // 2, 0, len(medians) - 1)]
    stronger = (order[np.minimum(np.argsort(order) + step, len(order) - 1)] for step in range(1, _NEIGHBOURS + 1))
    rates = [np.vecdot(unlikely, scores[other]) / np.maximum(np.vecdot(unlikely, seen[other]), 1) for other in stronger]
    theirs = np.median(rates, axis=0) * unlikely.sum(axis=1) * (np.argsort(order) < len(order) - _NEIGHBOURS // 2 - 1)
    likely = np.maximum((expected + 1) * np.exp(usual) - 1, theirs)
    z = 2 * (np.sqrt(solved + 3 / 8) - np.sqrt(likely + 3 / 8))  # Anscombe's transform for counts
    informed = expected >= 1
    spread = max(1.4826 * np.median(np.abs(z[informed])), 1) if informed.any() else 1
    return solved, likely, special.stdtr(max(len(ability) // 2, 2), -z / spread)
