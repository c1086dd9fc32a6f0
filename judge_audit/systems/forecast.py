"""What the humans would say of each unit, learned from the labels so far.

Each dimension gets a logistic curve over the judges' scores, the item's other dimensions and its system.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.scoring import ShrunkLogistic
from judge_audit.systems.pool import Pool

FEWEST_LABELS = 12
"""A dimension with fewer keeps the panel's mean as its forecast."""
_FOLDS = 10
_MOST_LABELS = 4000
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Forecast:
    """Positions on the scale. A labelled unit's `mean` comes from a fit that did not see its label."""

    mean: Floats
    spread: Floats
    """The expected size of the error in `mean`."""
    trained: Bools

    @property
    def concentration(self) -> Floats:
        """α + β of the beta distribution with this mean and spread, which stands for a unit's label."""
        return np.maximum(self.mean * (1 - self.mean) / self.spread**2 - 1, 0.3)

    @property
    def skew(self) -> Floats:
        """That distribution's third moment over its variance."""
        return 2 * (1 - 2 * self.mean) / (self.concentration + 2)


def forecast(pool: Pool, labels: Floats) -> Forecast:
    """Cross-fit each dimension on the `labels` that are not NaN."""
    mean, trained = pool.filled_panel.copy(), np.zeros(len(pool), bool)
    spread = np.empty(len(pool))
    for index, part in enumerate(pool.slices):
        if np.count_nonzero(~np.isnan(labels[part])) >= FEWEST_LABELS:
            mean[part], trained[part] = _cross_fit(pool, index, labels[part]), True
        spread[part] = _spread(mean[part], labels[part], trained[part.start])
    return Forecast(mean, spread, trained)


def _spread(mean: Floats, labels: Floats, trained: bool) -> Floats:
    """Errors are small near the ends of the scale. Two made-up errors temper a lucky start."""
    shape = (mean * (1 - mean) + 0.02) ** 1.5 if trained else np.ones(len(mean))
    known = ~np.isnan(labels)
    squares = np.sum((labels - mean)[known] ** 2) + 2 * 0.25**2
    spread: Floats = np.sqrt(shape * squares / (shape[known].sum() + 2 * shape.mean()))
    return spread


def _cross_fit(pool: Pool, dimension: int, labels: Floats) -> Floats:
    blocks, sides = pool.features[dimension], pool.sides[pool.slices[dimension]]

    def design(rows: Ints) -> Floats:
        return np.hstack([np.ones((len(rows), 1)), *(block[rows] for block in blocks), sides[rows].toarray()])

    sizes = [1, *(block.shape[1] for block in blocks), sides.shape[1]]
    head = ShrunkLogistic(block=np.repeat(np.arange(len(sizes)), sizes), prior_variance=_prior_variances(sizes))
    train = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(labels)))[:_MOST_LABELS]
    seen, fold = design(train), np.arange(len(train)) % _FOLDS
    fits = np.array([head.fit(seen[fold != k], labels[train][fold != k]).coefficients_ for k in range(_FOLDS)])

    chunks = np.array_split(np.arange(len(labels)), len(labels) // _ROWS_AT_ONCE + 1)
    log_odds = np.concatenate([design(rows) @ fits.mean(axis=0) for rows in chunks])
    log_odds[train] = np.vecdot(seen, fits[fold])
    mean: Floats = special.expit(log_odds)
    return mean


def _prior_variances(sizes: list[int]) -> Floats:
    """The intercept is free, and the panel's summary may matter more than any other block.

    A block's columns share its variance, apart from the systems', of which a unit has only one or two.
    """
    _, summary, *others, _ = (max(size, 1) for size in sizes)
    return np.array([100, 0.4 / summary, *(0.05 / size for size in others), 0.05])
