"""What the humans would say of each unit, learned from the labels so far.

Each dimension gets a logistic curve over the judges' scores, the item's other dimensions and its system.
Each block of coefficients is shrunk as far as the evidence asks (MacKay 1992), so useless judges drop out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.annotation.pool import Pool
from judge_audit.measure.arrays import Bools, Floats, Ints

FEWEST_LABELS = 12
"""A dimension with fewer keeps the panel's mean as its forecast."""
_FOLDS = 10
_STEPS = 4
_STEP_SIZES = np.array([1.4, 1, 0.6, 0.25, 0])
"""The best is taken. A full step overshoots where most labels are at one end of the scale."""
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

    def beyond(self, low: Floats, high: Floats) -> Floats:
        """The chance that the label lies outside these bounds."""
        mean, size = np.clip(self.mean, 1e-3, 1 - 1e-3), self.concentration
        below, within = special.betainc(size * mean, size * (1 - mean), np.clip([low, high], 0, 1))
        chance: Floats = below + 1 - within
        return chance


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

    sizes = np.array([1, *(block.shape[1] for block in blocks), sides.shape[1]])
    prior = np.r_[100, 0.4, np.full(len(sizes) - 2, 0.05)] / np.r_[np.maximum(sizes[:-1], 1), 1]
    train = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(labels)))[:_MOST_LABELS]
    seen, fold = design(train), np.arange(len(train)) % _FOLDS
    block = np.repeat(np.arange(len(sizes)), sizes)
    fits = np.array([_fit(seen[fold != k], labels[train][fold != k], block, prior) for k in range(_FOLDS)])

    chunks = np.array_split(np.arange(len(labels)), len(labels) // _ROWS_AT_ONCE + 1)
    logit = np.concatenate([design(rows) @ fits.mean(axis=0) for rows in chunks])
    logit[train] = (seen * fits[fold]).sum(axis=1)
    mean: Floats = special.expit(logit)
    return mean


def _fit(design: Floats, labels: Floats, block: Ints, prior: Floats) -> Floats:
    """Quasi-binomial ridge regression. Each Newton step also updates the noise and each block's variance."""
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = special.logit(np.clip(labels.mean(), 0.02, 0.98))
    mean = special.expit(design @ coefficients)
    variance, noise = prior, 0.15
    for _ in range(_STEPS):
        penalty = noise / variance[block]
        inverse = np.linalg.inv((design.T * (mean * (1 - mean))) @ design + np.diag(penalty))
        step = inverse @ (design.T @ (labels - mean) - penalty * coefficients)
        tried = coefficients + _STEP_SIZES[:, None] * step
        logits = tried @ design.T
        loss = np.logaddexp(0, logits).sum(axis=1) - logits @ labels + tried**2 @ penalty / 2
        coefficients, mean = tried[loss.argmin()], special.expit(logits[loss.argmin()])

        used = 1 - np.diag(inverse) * penalty
        squares = np.bincount(block, coefficients**2, len(prior))
        variance = (squares + 2 * prior) / (np.bincount(block, used, len(prior)) + 2)
        misfit = float(np.sum((labels - mean) ** 2 / np.maximum(mean * (1 - mean), 0.01)))
        noise = (misfit + 0.15) / (max(len(labels) - used.sum(), 0) + 1)
    return coefficients
