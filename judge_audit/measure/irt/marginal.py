"""The one- and two-parameter logistic models, by marginal likelihood (Bock and Aitkin 1981).

logit P(correct) = intercept + slope × ability, with abilities standard normal. The items share a normal
prior that is estimated with them, which keeps a fit stable with few models, or where all solve an item.
Each item is integrated over a normal approximation of its posterior: plugging in its mode would overfit a few
models so badly that the prior runs away. With many models the two agree.

Three things make it fast. The scores enter only through two matrix-vector products. The rest of the
likelihood is smooth in ability, so it is computed at a few knots and splined onto a grid as fine as a long
test needs. And each step restandardises the abilities (Liu, Rubin and Wu 1998), EM's slowest direction.
Where slopes are too steep for the knots, the fit carries on with more.

Where nearly all models solve nearly all items, or none do, the estimated prior can wander for ever, or turn the
scale over. Its spread is then held at the usual one.
"""

import contextlib
import functools
from dataclasses import dataclass, replace

import numpy as np

from judge_audit.errors import ConvergenceError
from judge_audit.measure.arrays import Floats, Ints, ratio
from judge_audit.measure.irt.cells import Cells, all_products
from judge_audit.measure.irt.numerics import PROBIT, Matrix, fixed_point, inverse_2x2, logistic, softplus, times_2x2

TOLERANCE = 2e-3
"""A fit has converged when a step moves no parameter further than this."""
_MOST_STEPS = 500  # with an estimated spread, where ten to thirty are usual
_HELD_TOLERANCE = 2e-2  # such scores say so little that the parameters' errors are a hundred times this
_RESOLUTIONS = (1, 3)
_STEEPEST = 6  # the slope that a resolution of 1 can follow
_USUAL_SPREAD = np.array([2.0**2, 0, 0.6**2])  # of (intercept, slope), as in `inverse_2x2`
_WIDEST_INTERCEPTS = 4.0  # their standard deviation, which runs away where a few models mostly agree
_USUAL_WEIGHT = 5  # items' worth of belief in that spread, and in a common slope of 1
_SLOPE_WEIGHT = 1  # the same for a mean slope of 1. More would overrate a short test of like models.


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

    def probability(self, cells: Cells | None = None) -> Floats:
        """The expected score in each of the cells, or else of each model on each item."""
        products = all_products if cells is None else cells.products
        powers = self.ability[:, None] ** np.arange(3)
        variance = products(
            np.column_stack([powers * [1, 2, 1], self.ability_se**2]),
            np.column_stack([*self.item_covariance, self.slope**2]),
        )
        logit = products(powers[:, :2], np.column_stack([self.intercept, self.slope]))
        return logistic(logit / np.sqrt(1 + PROBIT * variance))

    def on_items(self, items: Ints) -> "MarginalFit":
        """The same fit, for some of its items."""
        return replace(
            self,
            intercept=self.intercept[items],
            slope=self.slope[items],
            item_covariance=self.item_covariance[:, items],
        )


def fit_marginal(
    successes: Matrix, trials: Matrix, *, common_slope: bool = False, tolerance: float = TOLERANCE
) -> MarginalFit:
    """Fit models × items counts. Successes may be fractional. `common_slope` gives the 1PL."""
    with contextlib.suppress(ConvergenceError):
        fit = _fit(successes, trials, common_slope, tolerance, holds_spread=False)
        if _is_upright(fit, successes, trials):
            return fit
    fit = _fit(successes, trials, common_slope, _HELD_TOLERANCE, holds_spread=True)
    if _is_upright(fit, successes, trials):
        return fit
    return replace(fit, slope=-fit.slope, ability=-fit.ability, item_covariance=fit.item_covariance * [[1], [-1], [1]])


def _is_upright(fit: MarginalFit, successes: Matrix, trials: Matrix) -> bool:
    """Whether the abler models score more. Negated abilities and slopes fit as well, and like models can lead there."""
    everyone = np.ones(len(fit.ability))
    share = ratio(everyone @ successes, everyone @ trials)
    lean = np.nansum(fit.ability @ successes - share * (fit.ability @ trials))
    return bool(lean > -1e-6)


def _fit(successes: Matrix, trials: Matrix, common_slope: bool, tolerance: float, holds_spread: bool) -> MarginalFit:
    state, iterations = None, 0
    for resolution in _RESOLUTIONS:
        em = _Em(successes, trials, common_slope, resolution, holds_spread)
        state, steps = fixed_point(em.step, em.start() if state is None else state, tolerance, _MOST_STEPS)
        items, covariance, _ = _unpack(state)
        iterations += steps
        if np.abs(items[1]).max() < 0.999 * em.steepest:
            break
    logits, blur = em.logits(items, covariance)
    posterior, ability, variance = em.abilities(items, logits, blur)
    if not common_slope:
        precision = 1 / variance
        variance = 1 / np.maximum(
            precision - em.false_precision(posterior, logits, blur, covariance), np.minimum(precision, 1)
        )
    return MarginalFit(items[0], items[1], covariance, ability, _with_doubt_of_spread(ability, variance), iterations)


def _with_doubt_of_spread(ability: Floats, variance: Floats) -> Floats:
    """Standard errors that allow for not knowing how far abilities should be shrunk (Morris 1983)."""
    shrinkage = np.minimum(variance, 0.99)
    pull = ability * shrinkage / (1 - shrinkage)
    widened: Floats = variance + 2 * pull**2 / max(len(ability) - 1, 1)
    se: Floats = np.sqrt(widened.clip(max=np.maximum(variance, 1)))
    return se


class _Em:
    """The EM step. Its state is each item's mean and covariance, and the spread of all items."""

    def __init__(
        self, successes: Matrix, trials: Matrix, common_slope: bool, resolution: int, holds_spread: bool
    ) -> None:
        self.successes, self.common_slope, self.holds_spread = successes, common_slope, holds_spread
        self.solved: Floats = np.ones(trials.shape[0]) @ successes
        self.asked: Floats = np.ones(trials.shape[0]) @ trials
        self.complete = bool(trials.min() == trials.max())
        self.trials = trials[:1] if self.complete else trials
        longest = float(self.trials.sum(axis=1).max())
        points = int(np.clip(8 * np.sqrt(longest), 80 * resolution, 1200)) // 20 * 20 + 1
        knots, self.grid, self.spline = _grid(30 * resolution + 1, points)
        self.powers, self.steepest = knots ** np.arange(3)[:, None], _STEEPEST * resolution
        self.log_prior = -(self.grid**2) / 2

    def start(self) -> Floats:
        share = (self.solved + 0.5) / (self.asked + 1)
        information = np.outer([1, 0, 1], self.asked * share * (1 - share))
        items = np.array([1.3 * np.log(share / (1 - share)), np.full_like(share, 1.2)])
        return _pack(items, self.item_covariance(information, _USUAL_SPREAD), _USUAL_SPREAD)

    def step(self, state: Floats) -> Floats:
        items, covariance, spread = _unpack(state)
        logits, blur = self.logits(items, covariance)
        posterior, ability, variance = self.abilities(items, logits, blur)

        mass = (posterior.sum(axis=0, keepdims=True) if self.complete else posterior) @ self.spline
        p = logistic(logits)
        expected = p * (mass.T * self.trials[0, 0] if self.complete else mass.T @ self.trials)
        gradient = np.array([self.solved, ability @ self.successes]) - self.powers[:2] @ expected
        expected *= (1 - p) / blur
        information = self.powers @ expected
        information[::2] = np.maximum(information[::2], 0)  # a spline can undershoot
        bound = np.sqrt(information[0] * information[2])
        information[1] = np.clip(information[1], -bound, bound)
        items, covariance, spread = self.improve(items, spread, gradient, information)

        shift = ability.mean()
        scale = np.sqrt((((ability - shift) ** 2 + variance).sum() + 1) / (len(ability) + 1))
        means = np.array([[1, shift], [0, scale]])
        squares = np.array([[1, 2 * shift, shift**2], [0, scale, shift * scale], [0, 0, scale**2]])
        items = means @ items
        items /= np.maximum(np.abs(items[1]) / self.steepest, 1)
        return _pack(items, squares @ covariance, squares @ spread)

    def logits(self, items: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Knots × items logits, divided by the blur that the items' uncertainty gives them, and that blur."""
        powers = self.powers.T.astype(np.float32)
        widened = covariance * (PROBIT * np.array([[1], [2], [1]])) + [[1], [0], [0]]
        blur = np.sqrt(powers @ widened.astype(np.float32))
        return powers[:, :2] @ items.astype(np.float32) / blur, blur

    def abilities(self, items: Floats, logits: Floats, blur: Floats) -> tuple[Floats, Floats, Floats]:
        """Each model's posterior on the grid, its mean and its variance."""
        normaliser = (self.trials @ (blur * softplus(logits)).astype(float).T) @ self.spline.T
        posterior = np.outer(self.successes @ items[1], self.grid) + (self.log_prior - normaliser)
        posterior -= posterior.max(axis=1, keepdims=True)
        np.exp(np.maximum(posterior, -40, out=posterior), out=posterior)
        posterior /= posterior.sum(axis=1, keepdims=True)
        mean = posterior @ self.grid
        return posterior, mean, np.maximum(posterior @ self.grid**2 - mean**2, 1e-8)

    def false_precision(self, posterior: Floats, logits: Floats, blur: Floats, covariance: Floats) -> Floats:
        """Averaging over an uncertain slope adds its variance to each score's information, although it tells nothing.

        That is the usual excess of a mean-field posterior, which matters where the models differ little.
        """
        p = logistic(logits)
        at_knots = self.trials @ (p * (1 - p) / blur * covariance[2]).T
        excess: Floats = np.vecdot(posterior @ self.spline, at_knots)
        return excess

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
        centre = np.array([items[0].mean(), (items[1].sum() + _SLOPE_WEIGHT) / (count + _SLOPE_WEIGHT)])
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
        if self.holds_spread:
            return items, covariance, _USUAL_SPREAD
        apart = items - items.mean(axis=1, keepdims=True)
        scatter = (apart @ apart.T)[[0, 0, 1], [0, 1, 1]] + covariance.sum(axis=1)
        spread = (scatter + _USUAL_WEIGHT * _USUAL_SPREAD) / (count + _USUAL_WEIGHT)
        narrowing = min(_WIDEST_INTERCEPTS / np.sqrt(spread[0]), 1)
        return items, covariance, spread * narrowing ** np.array([2, 1, 0])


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


@functools.cache
def _grid(knot_count: int, points: int) -> tuple[Floats, Floats, Floats]:
    """Knots, an even grid, and the matrix that interpolates from one to the other (a natural cubic spline)."""
    from scipy.interpolate import CubicSpline  # slow to import, and ranking from a bank does without it

    knots, grid = 6 * np.sinh(np.linspace(-1.8, 1.8, knot_count)) / np.sinh(1.8), np.linspace(-6, 6, points)
    return knots, grid, CubicSpline(knots, np.eye(knot_count), bc_type="natural")(grid)
