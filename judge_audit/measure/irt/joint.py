"""Fitting DualEval's joint model (Li et al. 2026), by Newton steps with the items eliminated.

By default each observation counts once, under proper priors, and a model's ability in battles may differ from
its ability on graded items, by as much as the data show. `published=True` gives the paper's loss instead: one
ability, each source weighted equally whatever its size, and a very light penalty.
"""

from dataclasses import dataclass, replace
from operator import matmul

import numpy as np
from scipy import linalg

from judge_audit.errors import ConvergenceError
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.irt.joint_loss import (
    USUAL_LOG_GAMMA,
    Answers,
    Battles,
    Derivatives,
    Evaluation,
    JointLoss,
    Point,
    Prior,
)
from judge_audit.measure.irt.numerics import Matrix, dense, inverse_2x2, logistic, times_2x2

BOTH_BAD_WEIGHT = 0.2
PUBLISHED_PENALTY = 0.001
_ABILITY_SD, _DIFFICULTY_SD, _LOG_SHARPNESS_SD, _LOG_GAMMA_SD = 3.0, 2.0, 0.5, 0.1
_WIDEST_GAP = 2.0  # the standard deviation of a model's lead in battles, before it is estimated
_DAMPING = 0.2
_MOST_STEPS = 2000
_PRECISION = 5e-7
"""A fit ends when a step promises less than this per observation, or ten steps gain under 100 times as much."""


@dataclass(frozen=True)
class JointFit:
    """In logits of a typical item."""

    static_ability: Floats
    arena_ability: Floats
    ability_se: Floats
    """Of `ability`, about the mean of all models."""
    sharpness: Floats
    difficulty: Floats
    gamma: float
    iterations: int

    @property
    def ability(self) -> Floats:
        return (self.static_ability + self.arena_ability) / 2

    def solves(self, model: Ints, item: Ints) -> Floats:
        return self._chance(self.static_ability[model], item)

    def beats(self, first: Ints, second: Ints, item: Ints) -> Floats:
        ability = self.arena_ability
        return logistic(self.gamma * (self._chance(ability[first], item) - self._chance(ability[second], item)))

    def _chance(self, ability: Floats, item: Ints) -> Floats:
        return logistic(self.sharpness[item] * (ability - self.difficulty[item]))


def fit_joint(
    answers: Answers, battles: Battles, both_bad: Answers, shape: tuple[int, int], *, published: bool = False
) -> JointFit:
    """Fit `shape` = (models, items). Any source may be empty. `both_bad` has a failure for each side."""
    models, items = shape
    if published:
        loss = _published_loss(answers, battles, both_bad, shape)
        return _result(loss, *_solve(loss, precision=8 * _PRECISION), models)

    both_bad = replace(both_bad, weight=BOTH_BAD_WEIGHT * both_bad.weight)
    graded = np.bincount(answers.model, minlength=models) > 0
    fought = np.bincount(np.concatenate([battles.first, battles.second, both_bad.model]), minlength=models) > 0
    if not (graded.any() and fought.any()):
        loss = JointLoss(_together(answers, both_bad), battles, _prior(np.eye(models) / _ABILITY_SD**2), items)
        return _result(loss, *_solve(loss), models)

    answers = _together(answers, replace(both_bad, model=both_bad.model + models))
    battles = replace(battles, first=battles.first + models, second=battles.second + models)
    loss = JointLoss(answers, battles, _two_sided_prior(models, 0.0, _WIDEST_GAP), items)
    here, first_steps = _solve(loss, precision=30 * _PRECISION)
    loss.prior = _two_sided_prior(models, *_gap(loss, here, graded & fought))
    here, more_steps = _solve(loss, here.point)
    return _result(loss, here, first_steps + more_steps, models)


def _together(one: Answers, other: Answers) -> Answers:
    return Answers(*(np.concatenate(pair) for pair in zip(vars(one).values(), vars(other).values(), strict=True)))


def _prior(precision: Floats, mean: Floats | float = 0.0) -> Prior:
    means = np.append(np.broadcast_to(mean, len(precision)), USUAL_LOG_GAMMA)
    return Prior(
        means, linalg.block_diag(precision, np.array([[_LOG_GAMMA_SD**-2]])), _LOG_SHARPNESS_SD**-2, _DIFFICULTY_SD**-2
    )


def _two_sided_prior(models: int, lead: float, spread: float) -> Prior:
    """Abilities on graded items, then in battles. Their difference has this mean and standard deviation."""
    pair = np.full((2, 2), 1 / (2 * _ABILITY_SD) ** 2) + np.array([[1, -1], [-1, 1]]) / spread**2
    return _prior(np.kron(pair, np.eye(models)), np.repeat([-lead / 2, lead / 2], models))


def _gap(loss: JointLoss, here: Evaluation, in_both: Bools) -> tuple[float, float]:
    """The mean and spread of the lead in battles, net of noise. Few models leave the spread wide."""
    models = len(in_both)
    contrast = np.hstack([-np.eye(models), np.eye(models), np.zeros((models, 1))])[in_both]
    lead = contrast @ here.point.shared
    contrast -= contrast.mean(axis=0)
    noise = np.vecdot(contrast, linalg.solve(_reduced(loss.derivatives(here))[0], contrast.T, assume_a="pos").T)
    excess = max(((lead - lead.mean()) ** 2 - noise).sum(), noise.sum() / 10)
    return float(lead.mean()), float(np.sqrt((excess + 0.5**2) / len(lead)))


def _published_loss(answers: Answers, battles: Battles, both_bad: Answers, shape: tuple[int, int]) -> JointLoss:
    """Means over each source and over each kind of parameter, scaled up to the number of observations."""
    models, items = shape
    total = answers.weight.sum() + battles.weight.sum()
    penalty = 2 * PUBLISHED_PENALTY * total
    precision = linalg.block_diag(penalty / models * np.eye(models) + total / models**2, penalty)  # mean ability 0
    prior = Prior(np.append(np.zeros(models), USUAL_LOG_GAMMA), precision, penalty / items, penalty / items)

    def scaled(weight: Floats, share: float = 1.0) -> Floats:
        return weight * float(share * total / (weight.sum() or 1))

    answers = replace(answers, weight=scaled(answers.weight))
    both_bad = replace(both_bad, weight=scaled(both_bad.weight, 2 * BOTH_BAD_WEIGHT))
    return JointLoss(_together(answers, both_bad), replace(battles, weight=scaled(battles.weight)), prior, items)


def _solve(loss: JointLoss, start: Point | None = None, precision: float = _PRECISION) -> tuple[Evaluation, int]:
    """Newton steps along curved paths, each halved until it helps."""
    here = loss.evaluate(start or Point(loss.prior.mean, np.zeros(loss.items), np.zeros(loss.items)))
    losses, enough = [here.loss], precision * loss.observations
    for iteration in range(1, _MOST_STEPS + 1):
        slopes = loss.derivatives(here)
        slopes.items[::2] += _DAMPING * np.hypot(
            *slopes.item_gradient
        )  # bounds an item's step, and fades at the optimum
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


def _result(loss: JointLoss, here: Evaluation, iterations: int, models: int) -> JointFit:
    """Errors treat items as the sample (a sandwich), and are never below the model's own."""
    point, slopes = here.point, loss.derivatives(here)
    sides = point.shared[:-1].reshape(-1, models)
    contrast = np.hstack([*[(np.eye(models) - 1 / models) / len(sides)] * len(sides), np.zeros((models, 1))])
    bread = linalg.solve(_reduced(slopes)[0], contrast.T, assume_a="pos").T
    pulls = loss.table(*slopes.pulls)
    sandwich = np.vecdot(bread @ (dense(pulls @ pulls.T) + loss.prior.precision), bread)
    se = np.sqrt(np.maximum(sandwich, np.vecdot(bread, contrast)))
    sharpness, gamma = np.exp(point.log_sharpness), float(np.exp(point.shared[-1]))
    return JointFit(sides[0], sides[-1], se, sharpness, point.difficulty, gamma, iterations)
