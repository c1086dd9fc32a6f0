"""The published strategies for active evaluation, on an exact grid posterior over one ability.

Fisher information, BALD (Houlsby et al. 2011), and its ranking-aligned family: DiffBALD, VarBALD and RankBALD.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.irt.belief import Belief
from judge_audit.measure.irt.numerics import logistic

GRID = np.linspace(-5, 5, 161, dtype=np.float32)
_VARIANCE_WEIGHT = 1.0  # VarBALD's α
_SHORTLIST = 24
_MOST_PAIRS = 2000


class OneAbility(Belief):
    """Two-parameter items, and a standard normal prior on each model's ability."""

    def __init__(
        self, models: int, intercept: Floats, slope: Floats, criterion: Callable[["OneAbility", Bools], Floats]
    ) -> None:
        super().__init__(models, len(intercept))
        self.intercept, self.slope = intercept.astype(np.float32), slope.astype(np.float32)
        self.criterion = criterion
        self.curves = np.clip(logistic(self.intercept + np.outer(GRID, self.slope)), 1e-6, 1 - 1e-6)
        self.log_posterior = np.tile(-(GRID**2) / 2, (models, 1))

    @property
    def posterior(self) -> Floats:
        lowest = self.log_posterior.max(axis=1, keepdims=True) - 25  # smaller numbers are slow, and add nothing
        posterior: Floats = special.softmax(np.maximum(self.log_posterior, lowest), axis=1)
        return posterior

    @cached_property
    def entropies(self) -> Floats:
        return _entropy(self.curves)

    @cached_property
    def nearness(self) -> Floats:
        """exp(−(difficulty − ability)² / 2)."""
        difficulty = -self.intercept / np.where(self.slope == 0, 1e-6, self.slope)
        return np.exp(np.maximum(-((GRID[:, None] - difficulty) ** 2) / 2, -25))

    def _update(self, models: Ints, items: Ints, scores: Floats) -> None:
        p = self.curves[:, items]
        self.log_posterior[models] += (scores * np.log(p) + (1 - scores) * np.log1p(-p)).T

    def gains(self, askable: Bools) -> Floats:
        return self.criterion(self, askable)

    def expected(self, models: Ints, items: Ints) -> Floats:
        p: Floats = np.vecdot(self.posterior[models], self.curves[:, items].T)
        return p

    def estimate(self) -> tuple[Floats, Floats]:
        posterior, items = self.posterior, len(self.slope)
        rest = self.unanswered @ self.curves.T
        noise = self.unanswered @ (self.curves * (1 - self.curves)).T
        mean = np.vecdot(posterior, rest)
        variance = np.vecdot(posterior, noise + (rest - mean[:, None]) ** 2)
        return (self.total + mean) / items, np.sqrt(variance) / items


def fisher(belief: OneAbility, askable: Bools) -> Floats:
    """The item's information at the model's mean ability."""
    p = logistic(belief.intercept + np.outer(belief.posterior @ GRID, belief.slope))
    return belief.slope**2 * p * (1 - p)


def bald(belief: OneAbility, askable: Bools) -> Floats:
    """The mutual information between the answer and the ability: H(E p) − E H(p)."""
    posterior = belief.posterior
    return np.maximum(_entropy(posterior @ belief.curves) - posterior @ belief.entropies, 0)


def diffbald(belief: OneAbility, askable: Bools) -> Floats:
    """BALD, times how near the item's difficulty is expected to lie to the ability."""
    return bald(belief, askable) * (belief.posterior @ belief.nearness)


def varbald(belief: OneAbility, askable: Bools) -> Floats:
    """DiffBALD, times 1 + α × the expected relative fall in the ability's variance."""
    posterior = belief.posterior
    centred = GRID - (posterior @ GRID)[:, None]
    p = posterior @ belief.curves
    fall = ((posterior * centred) @ belief.curves) ** 2 / (p * (1 - p) + 1e-9)
    relative = fall / (np.vecdot(posterior, centred**2)[:, None] + 1e-9)
    gain: Floats = diffbald(belief, askable) * (1 + _VARIANCE_WEIGHT * relative)
    return gain


def rankbald(belief: OneAbility, askable: Bools) -> Floats:
    """The mutual information between two models' answers and their order, averaged over pairs of models.

    A second-order expansion of it screens the items, and the best few are then scored exactly.
    """
    posterior = belief.posterior
    below = np.cumsum(posterior, axis=1) - posterior / 2
    ahead = posterior @ below.T
    doubt = ahead * (1 - ahead) * (1 - np.eye(len(ahead), dtype=np.float32))
    if doubt.max() < 1e-4:  # one model, or no order left to learn
        return np.asarray(bald(belief, askable).sum(axis=0))

    # Knowing an order shifts a model's posterior. Its shifts for all rivals lie close to one direction.
    rivals = (doubt > 1e-5).astype(np.float32)
    shift = posterior * (rivals @ below - np.vecdot(rivals, ahead)[:, None])
    shift /= np.sqrt(doubt.sum(axis=1, keepdims=True) + 1e-5)
    p = posterior @ belief.curves
    screen = ((shift @ belief.curves) ** 2 / (p * (1 - p) + 1e-6) * askable).sum(axis=0)
    screen[~askable.any(axis=0)] = -1

    shortlist = np.argpartition(-screen, min(_SHORTLIST, len(screen) - 1))[:_SHORTLIST]
    gain: Floats = screen / (abs(screen.max()) + 1e-12) - 2
    gain[shortlist] = order_information(posterior, belief.curves[:, shortlist])
    return gain


def order_information(posterior: Floats, curves: Floats) -> Floats:
    """RankBALD for each column of `curves`. Of very many pairs, those with the least certain order count."""
    below = np.cumsum(posterior, axis=1) - posterior / 2
    solving = posterior * curves.T[:, None]  # items × models × grid: P(ability, correct)
    solving_below = np.cumsum(solving, axis=2) - solving / 2
    ahead = posterior @ below.T
    s, t = np.triu_indices(len(posterior), 1)
    pairs = np.argsort(np.abs(ahead[s, t] - 0.5))[:_MOST_PAIRS]
    count, s, t = len(s), s[pairs], t[pairs]

    def outcomes(both: Floats, first: Floats, second: Floats, total: Floats | float) -> Floats:
        return np.stack([both, first - both, second - both, total - first - second + both])

    p = solving.sum(axis=2)
    answers = outcomes(p[:, s] * p[:, t], p[:, s], p[:, t], 1)
    with_order = outcomes(
        (solving @ solving_below.mT)[:, s, t],
        (solving @ below.T)[:, s, t],
        (solving_below @ posterior.T)[:, t, s],
        ahead[s, t],
    )
    joint = _surprisal(with_order) + _surprisal(answers - with_order)
    information: Floats = (_entropy(ahead[s, t]) + (_surprisal(answers) - joint).sum(axis=0)).sum(axis=1) / count
    return information


def _surprisal(p: Floats) -> Floats:
    """−p log p."""
    p = np.maximum(p, 1e-12)
    return -p * np.log(p)


def _entropy(p: Floats) -> Floats:
    return _surprisal(p) + _surprisal(1 - p)


CRITERIA = {criterion.__name__: criterion for criterion in (fisher, bald, diffbald, varbald, rankbald)}
