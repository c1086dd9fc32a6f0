"""The joint model as DualEval's authors fit it, but by Newton steps with the items eliminated, in place of Adam.

Each model has one ability, each source weighs the same whatever its size, and the penalty is very light.
"""

from dataclasses import replace
from itertools import product
from operator import matmul

import numpy as np
from scipy import linalg

from judge_audit.errors import ConvergenceError
from judge_audit.measure.arrays import Floats
from judge_audit.measure.irt.joint import (
    BOTH_BAD_WEIGHT,
    USUAL_LOG_GAMMA,
    Battles,
    JointFit,
    StaticAnswers,
    ability_errors,
    gap_errors,
)
from judge_audit.measure.irt.numerics import Matrix, dense, inverse_2x2, times_2x2
from judge_audit.measure.irt.published_loss import Derivatives, Evaluation, JointLoss, Point, Prior

_PENALTY = 0.001
_DAMPING = 0.2
_MOST_STEPS = 2000
_PRECISION = 4e-6
"""A fit ends when a step promises less than this per observation, or ten steps gain under 100 times as much."""
_ROUGH_PRECISION = 4 * _PRECISION
_MOST_GAPS = 10


def fit_published(
    answers: StaticAnswers, battles: Battles, both_bad: StaticAnswers, shape: tuple[int, int]
) -> JointFit:
    """Takes what `fit_joint` takes."""
    loss = _published_loss(answers, battles, both_bad, shape)
    start = Point(loss.prior.mean, np.zeros(loss.items), np.zeros(loss.items))
    rough, first = _solve(loss, start, _ROUGH_PRECISION)
    here, last = _solve(loss, _reseated(loss, rough), _PRECISION)
    point, slopes = here.point, loss.derivatives(here)
    pulls = loss.table(*slopes.pulls)
    scatter = dense(pulls @ pulls.T) + loss.prior.precision
    fitted = point.shared[None, :-1], np.linalg.inv(_reduced(slopes)[0]), scatter
    errors = ability_errors(*fitted), gap_errors(*fitted)
    centre = point.shared[:-1].mean()
    ability, gamma = point.shared[:-1] - centre, float(np.exp(point.shared[-1]))
    return JointFit(
        ability, ability, *errors, np.exp(point.log_sharpness), point.difficulty - centre, gamma, first + last
    )


def _published_loss(
    answers: StaticAnswers, battles: Battles, both_bad: StaticAnswers, shape: tuple[int, int]
) -> JointLoss:
    """Means over each source and over each kind of parameter, scaled up to the number of observations."""
    models, items = shape
    total = answers.weight.sum() + battles.weight.sum()
    penalty = 2 * _PENALTY * total
    precision = linalg.block_diag(penalty / models * np.eye(models) + total / models**2, penalty)  # mean ability 0
    prior = Prior(np.append(np.zeros(models), USUAL_LOG_GAMMA), precision, penalty / items, penalty / items)

    def scaled(weight: Floats, share: float = 1.0) -> Floats:
        return weight * float(share * total / (weight.sum() or 1))

    answers = replace(answers, weight=scaled(answers.weight))
    both_bad = replace(both_bad, weight=scaled(both_bad.weight, 2 * BOTH_BAD_WEIGHT))
    return JointLoss(answers + both_bad, replace(battles, weight=scaled(battles.weight)), prior, items)


def _reseated(loss: JointLoss, here: Evaluation) -> Point:
    """A sharp item has a minimum in each gap between two models, and no step crosses over. So try the gaps."""
    point, least = here.point, loss.item_losses(here)
    items, ability = np.array([point.log_sharpness, point.difficulty]), np.sort(point.shared[:-1])
    gaps = (np.append(ability[0] - 1, ability) + np.append(ability, ability[-1] + 1)) / 2
    for seat in product((0.0, 2.0, 4.0), gaps[np.unique(np.linspace(0, len(ability), _MOST_GAPS).round().astype(int))]):
        trial = np.outer(seat, np.ones(loss.items))
        losses = loss.item_losses(loss.evaluate(Point(point.shared, *trial)))
        items, least = np.where(losses < least, trial, items), np.minimum(losses, least)
    return Point(point.shared, *items)


def _solve(loss: JointLoss, start: Point, precision: float) -> tuple[Evaluation, int]:
    """Newton steps along curved paths, each halved until it helps."""
    here = loss.evaluate(start)
    losses, enough = [here.loss], precision * loss.observations
    for iteration in range(1, _MOST_STEPS + 1):
        slopes = loss.derivatives(here)
        slopes.items[::2] += _DAMPING * np.hypot(*slopes.item_gradient)  # bounds steps, and fades at the optimum
        information, eliminated = _reduced(slopes)
        gradient = slopes.shared_gradient - sum(map(matmul, eliminated, slopes.item_gradient))
        shared = -linalg.solve(information, gradient, assume_a="pos")
        items = -times_2x2(inverse_2x2(slopes.items), slopes.item_gradient) - [shared @ part for part in eliminated]
        if -(slopes.shared_gradient @ shared + np.vdot(slopes.item_gradient, items)) < enough:
            return here, iteration
        lengths = 0.5 ** np.arange(30) / max(np.abs(items[0]).max() / 3, 1)
        trials = (loss.evaluate(loss.moved(here.point, slopes.focus, t * shared, t * items)) for t in lengths)
        here = next((trial for trial in trials if trial.loss < here.loss), here)
        losses.append(here.loss)
        if iteration >= 10 and losses[-11] - here.loss < 100 * enough:
            return here, iteration
    raise ConvergenceError(f"The joint model did not converge in {_MOST_STEPS:,} steps.")


def _reduced(slopes: Derivatives) -> tuple[Floats, tuple[Matrix, Matrix]]:
    """The shared parameters' information once the items are eliminated, and across @ inverse(items)."""
    first, corner, second = inverse_2x2(slopes.items)
    lever, level = slopes.across
    eliminated = lever * first + level * corner, lever * corner + level * second
    return slopes.shared - dense(eliminated[0] @ lever.T + eliminated[1] @ level.T), eliminated
