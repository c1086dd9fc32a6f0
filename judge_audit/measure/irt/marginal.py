"""The one- and two-parameter logistic models, by marginal likelihood (Bock and Aitkin 1981).

logit P(correct) = intercept + slope × ability, with abilities standard normal. The items share a normal
prior that is estimated with them, which keeps a fit stable with few models, or where all solve an item.
Each item is integrated over a normal approximation of its posterior: plugging in its mode would overfit a few
models so badly that the prior runs away. With many models the two agree.

Three things make it fast. The scores enter only through two matrix-vector products. The rest of the
likelihood is smooth in ability, so it is computed at a few knots and splined onto a grid as fine as a long
test needs. And each step restandardises the abilities (Liu, Rubin and Wu 1998), EM's slowest direction.
"""

import functools
from dataclasses import dataclass

import numpy as np

from judge_audit.measure.arrays import Floats
from judge_audit.measure.irt.numerics import (
    PROBIT,
    Matrix,
    fixed_point,
    inverse_2x2,
    logistic,
    softplus,
    times_2x2,
)

TOLERANCE = 2e-3
"""A fit has converged when a step moves no parameter further than this."""
_KNOTS = 6 * np.sinh(np.linspace(-1.8, 1.8, 31)) / np.sinh(1.8)
_POWERS = _KNOTS ** np.arange(3)[:, None]
_SINGLE = _POWERS.T.astype(np.float32)
_USUAL_SPREAD = np.array([2.0**2, 0, 0.6**2])  # of (intercept, slope), as in `inverse_2x2`
_USUAL_WEIGHT = 5  # items' worth of belief in that spread, and in a slope of 1


@dataclass(frozen=True)
class MarginalFit:
    """Posterior means and their uncertainty."""

    intercept: Floats
    slope: Floats
    item_covariance: Floats
    """Rows: the intercept's variance, its covariance with the slope, and the slope's variance."""
    ability: Floats
    ability_se: Floats
    iterations: int

    def probability(self) -> Floats:
        """The expected score of each model on each item."""
        variance = (self.ability[:, None] ** np.arange(3) * [1, 2, 1]) @ self.item_covariance
        variance += np.outer(self.ability_se, self.slope) ** 2
        logit = self.intercept + np.outer(self.ability, self.slope)
        return logistic(logit / np.sqrt(1 + PROBIT * variance))


def fit_marginal(
    successes: Matrix, trials: Matrix, *, common_slope: bool = False, tolerance: float = TOLERANCE
) -> MarginalFit:
    """Fit models × items counts. Successes may be fractional. `common_slope` gives the 1PL."""
    em = _Em(successes, trials, common_slope)
    state, iterations = fixed_point(em.step, em.start(), tolerance)
    items, covariance, _ = _unpack(state)
    _, ability, variance = em.abilities(items, *_logits(items, covariance))
    return MarginalFit(items[0], items[1], covariance, ability, np.sqrt(variance), iterations)


class _Em:
    """The EM step. Its state is each item's mean and covariance, and the spread of all items."""

    def __init__(self, successes: Matrix, trials: Matrix, common_slope: bool) -> None:
        self.successes, self.common_slope = successes, common_slope
        self.solved: Floats = np.ones(trials.shape[0]) @ successes
        self.asked: Floats = np.ones(trials.shape[0]) @ trials
        self.complete = bool(trials.min() == trials.max())
        self.trials = trials[:1] if self.complete else trials
        longest = float(self.trials.sum(axis=1).max())
        self.grid, self.spline = _grid(int(np.clip(8 * np.sqrt(longest), 60, 1200)) // 20 * 20 + 1)
        self.log_prior = -(self.grid**2) / 2

    def start(self) -> Floats:
        share = (self.solved + 0.5) / (self.asked + 1)
        information = np.outer([1, 0, 1], self.asked * share * (1 - share))
        items = np.array([1.3 * np.log(share / (1 - share)), np.full_like(share, 1.2)])
        return _pack(items, self.item_covariance(information, _USUAL_SPREAD), _USUAL_SPREAD)

    def step(self, state: Floats) -> Floats:
        items, covariance, spread = _unpack(state)
        logits, blur = _logits(items, covariance)
        posterior, ability, variance = self.abilities(items, logits, blur)

        mass = (posterior.sum(axis=0, keepdims=True) if self.complete else posterior) @ self.spline
        p = logistic(logits)
        expected = p * (mass.T * self.trials[0, 0] if self.complete else mass.T @ self.trials)
        gradient = np.array([self.solved, ability @ self.successes]) - _POWERS[:2] @ expected
        expected *= (1 - p) / blur
        items, covariance, spread = self.improve(items, spread, gradient, _POWERS @ expected)

        shift = ability.mean()
        scale = np.sqrt((((ability - shift) ** 2 + variance).sum() + 1) / (len(ability) + 1))
        means = np.array([[1, shift], [0, scale]])
        squares = np.array([[1, 2 * shift, shift**2], [0, scale, shift * scale], [0, 0, scale**2]])
        return _pack(means @ items, squares @ covariance, squares @ spread)

    def abilities(self, items: Floats, logits: Floats, blur: Floats) -> tuple[Floats, Floats, Floats]:
        """Each model's posterior on the grid, its mean and its variance."""
        normaliser = (self.trials @ (blur * softplus(logits)).astype(float).T) @ self.spline.T
        posterior = np.outer(self.successes @ items[1], self.grid) + (self.log_prior - normaliser)
        posterior -= posterior.max(axis=1, keepdims=True)
        np.exp(np.maximum(posterior, -40, out=posterior), out=posterior)
        posterior /= posterior.sum(axis=1, keepdims=True)
        mean = posterior @ self.grid
        return posterior, mean, np.maximum(posterior @ self.grid**2 - mean**2, 1e-8)

    def item_covariance(self, information: Floats, spread: Floats) -> Floats:
        if not self.common_slope:
            return inverse_2x2(information + inverse_2x2(spread)[:, None])
        own = information[0] + 1 / spread[0]
        lean = information[1] / own
        shared = 1 / ((information[2] - lean * information[1]).sum() + _USUAL_WEIGHT / _USUAL_SPREAD[2])
        return np.array([1 / own + lean**2 * shared, -lean * shared, np.full_like(own, shared)])

    def improve(
        self, items: Floats, spread: Floats, gradient: Floats, information: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """A Newton step for each item, its covariance, and then the spread of the items."""
        count = items.shape[1]
        covariance = self.item_covariance(information, spread)
        centre = np.array([items[0].mean(), (items[1].sum() + _USUAL_WEIGHT) / (count + _USUAL_WEIGHT)])
        if self.common_slope:
            pull = gradient[0] - (items[0] - centre[0]) / spread[0]
            own = information[0] + 1 / spread[0]
            prior = _USUAL_WEIGHT * (1 - items[1, 0]) / _USUAL_SPREAD[2]
            shared = ((gradient[1] - information[1] * pull / own).sum() + prior) * covariance[2]
            items = items + np.clip([(pull - information[1] * shared) / own, shared], -1, 1)
        else:
            pull = gradient - times_2x2(inverse_2x2(spread)[:, None], items - centre[:, None])
            move = times_2x2(covariance, pull)
            items = items + move / np.maximum(np.abs(move).max(axis=0), 1)
        apart = items - items.mean(axis=1, keepdims=True)
        scatter = (apart @ apart.T)[[0, 0, 1], [0, 1, 1]] + covariance.sum(axis=1)
        return items, covariance, (scatter + _USUAL_WEIGHT * _USUAL_SPREAD) / (count + _USUAL_WEIGHT)


def _pack(items: Floats, covariance: Floats, spread: Floats) -> Floats:
    """Covariances are stored as Cholesky factors, so that any extrapolation of them is valid."""
    first, corner, second = np.column_stack([covariance, spread])
    root = np.sqrt(first)
    return np.concatenate([*items, root, corner / root, np.sqrt(np.maximum(second - corner**2 / first, 1e-12))])


def _unpack(state: Floats) -> tuple[Floats, Floats, Floats]:
    count = len(state) // 5
    first, corner, second = state[2 * count :].reshape(3, -1)
    covariances = np.array([first**2, first * corner, corner**2 + second**2])
    return state[: 2 * count].reshape(2, -1), covariances[:, :-1], covariances[:, -1]


def _logits(items: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Knots × items logits, divided by the blur that the items' uncertainty gives them, and that blur."""
    widened = covariance * (PROBIT * np.array([[1], [2], [1]])) + [[1], [0], [0]]
    blur = np.sqrt(_SINGLE @ widened.astype(np.float32))
    return _SINGLE[:, :2] @ items.astype(np.float32) / blur, blur


@functools.cache
def _grid(points: int) -> tuple[Floats, Floats]:
    """An even grid, and the matrix that interpolates onto it from the knots (a natural cubic spline)."""
    grid = np.linspace(_KNOTS[0], _KNOTS[-1], points)

    def basis(x: Floats) -> Floats:
        return np.column_stack([np.abs(x[:, None] - _KNOTS) ** 3, np.ones_like(x), x])

    natural = np.hstack([basis(_KNOTS)[:, -2:].T, np.zeros((2, 2))])
    return grid, basis(grid) @ np.linalg.inv(np.vstack([basis(_KNOTS), natural]))[:, :-2]
