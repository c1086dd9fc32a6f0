"""The joint model by marginal likelihood: each item is integrated over a grid of difficulties and sharpnesses.

An item often has only a few battles, or one. Fitting two parameters to those, as the published loss does,
distorts the abilities and predicts badly. Here each observation counts once, and a model's ability in battles
may differ from its ability on graded items, by as much as the data show.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, special

from judge_audit.errors import ConvergenceError
from judge_audit.measure.arrays import Bools, Floats, Ints, sums_by
from judge_audit.measure.irt.joint import (
    BOTH_BAD_WEIGHT,
    USUAL_LOG_GAMMA,
    Battles,
    JointFit,
    StaticAnswers,
    ability_errors,
    gap_errors,
)
from judge_audit.measure.irt.numerics import Matrix, dense, logistic, softplus, tally

_NODES = np.reshape(np.meshgrid(np.linspace(-6.3, 6.3, 29), np.linspace(-1.5, 1.5, 7)), (2, -1))
_DIFFICULTY, _SHARPNESS = _NODES[0], np.exp(_NODES[1])
_USUAL_SPREADS = np.log([[1.5, 0.4]] * 2)  # of difficulty and log sharpness, for graded items and for the rest
_ABILITY_SD, _LOG_GAMMA_SD, _LOG_SPREAD_SD = 3.0, 0.1, 0.3
_WIDEST_GAP = 2.0  # the standard deviation of a model's lead in battles, before it is estimated
_DRAWS = 6


@dataclass(frozen=True)
class MarginalJointFit(JointFit):
    """Items are given by their posterior means, and predictions average over their posteriors."""

    posterior: Floats

    def solves(self, model: Ints, item: Ints) -> Floats:
        p: Floats = (_curves(self.static_ability) @ self.posterior.T)[model, item]
        return p

    def beats(self, first: Ints, second: Ints, item: Ints) -> Floats:
        curves = _curves(self.arena_ability)
        p: Floats = np.vecdot(logistic(self.gamma * (curves[first] - curves[second])), self.posterior[item])
        return p


def fit_joint(answers: StaticAnswers, battles: Battles, both_bad: StaticAnswers, shape: tuple[int, int]) -> JointFit:
    """Fit `shape` = (models, items). Any source may be empty. `both_bad` has a failure for each side."""
    models, items = shape
    both_bad = replace(both_bad, weight=BOTH_BAD_WEIGHT * both_bad.weight)
    graded = np.bincount(answers.model, minlength=models) > 0
    fought = np.bincount(np.concatenate([battles.first, battles.second, both_bad.model]), minlength=models) > 0
    ungraded = np.bincount(answers.item, minlength=items) == 0
    sides = 2 if graded.any() and fought.any() else 1

    mean, precision = _prior(models, 1)
    likelihood = _Likelihood(both_bad if sides == 2 else answers + both_bad, battles, shape, ungraded)
    point, steps = likelihood.maximise(np.append(mean, _USUAL_SPREADS), mean, precision)
    if sides == 2:  # The battles were fitted first, since their likelihood can have a second, lower peak.
        second_side = replace(battles, first=battles.first + models, second=battles.second + models)
        answers += replace(both_bad, model=both_bad.model + models)
        likelihood, (mean, precision) = (
            _Likelihood(answers, second_side, (2 * models, items), ungraded),
            _prior(models, 2),
        )
        point, more = likelihood.maximise(np.append(np.zeros(models), point), mean, precision)
        covariance, _ = likelihood.uncertainty(point, precision)
        mean, precision = _prior(models, 2, *_gap(point[: len(mean)], covariance, graded & fought))
        point, last = likelihood.maximise(point, mean, precision)
        steps += more + last

    ability = point[: models * sides].reshape(sides, -1)
    posterior = likelihood.expect(point).posterior[likelihood.pattern]
    uncertainty = likelihood.uncertainty(point, precision)
    errors = ability_errors(ability, *uncertainty), gap_errors(ability, *uncertainty)
    difficulty, log_sharpness = _NODES @ posterior.T
    gamma = float(np.exp(point[models * sides]))
    return MarginalJointFit(
        ability[0], ability[-1], *errors, np.exp(log_sharpness), difficulty, gamma, steps, posterior
    )


def _prior(models: int, sides: int, lead: float = 0.0, spread: float = _WIDEST_GAP) -> tuple[Floats, Floats]:
    """The prior over abilities and log γ. With two sides, a model's lead in battles has this mean and spread."""
    block = np.full((sides, sides), 1 / (sides * _ABILITY_SD) ** 2) + (2 * np.eye(sides) - 2 / sides) / spread**2
    mean = np.append(np.repeat([-lead / 2, lead / 2][:sides], models), USUAL_LOG_GAMMA)
    return mean, linalg.block_diag(np.kron(block, np.eye(models)), np.array([[_LOG_GAMMA_SD**-2]]))


def _gap(shared: Floats, covariance: Floats, in_both: Bools) -> tuple[float, float]:
    """The mean and spread of the lead in battles, net of noise. Few models leave the spread wide."""
    models = len(in_both)
    contrast = np.hstack([-np.eye(models), np.eye(models), np.zeros((models, 1))])[in_both]
    lead = contrast @ shared
    contrast -= contrast.mean(axis=0)
    noise = np.vdot(contrast @ covariance, contrast)
    excess = max(((lead - lead.mean()) ** 2).sum() - noise, noise / 10)
    return float(lead.mean()), float(np.sqrt((excess + 0.5**2) / len(lead)))


def _curves(ability: Floats) -> Floats:
    """The chance of a good answer, at each node."""
    return logistic(_SHARPNESS * (ability[:, None] - _DIFFICULTY))


@dataclass(frozen=True)
class _Expectation:
    log_likelihood: float
    posterior: Floats
    """Patterns of answers × nodes."""
    p: Floats
    """Abilities × nodes."""
    margin: Floats
    """Pairs of models × nodes: the logit of the first winning."""
    log_prior: Floats


class _Likelihood:
    """A point is the abilities, log γ, and the items' log spreads. Data enter as counts by model and by pair."""

    def __init__(self, answers: StaticAnswers, battles: Battles, shape: tuple[int, int], ungraded: Bools) -> None:
        self.answers, self.battles, self.kind = answers, battles, ungraded.astype(int)
        self.size, items = shape
        self.pair, pairs = pd.factorize(battles.first * self.size + battles.second)
        self.first, self.second = np.divmod(pairs, self.size)
        # A row per item. The columns follow the rows of the table in `expect`.
        unit = np.append(answers.model, self.size + self.pair)
        item, weight = np.append(answers.item, battles.item), np.append(answers.weight, battles.weight)
        won, units = np.append(answers.score, battles.probability), self.size + len(pairs)
        counts = tally(
            np.concatenate([item, item, np.arange(items)]),
            np.concatenate([unit, units + unit, 2 * units + self.kind]),
            np.concatenate([weight * won, weight, np.ones(items)]),
            (items, 2 * units + 2),
        )
        # Among few models, many items have the same answers, and each such pattern is integrated only once.
        mix: Floats = np.random.default_rng(0).random(2 * units + 2)
        _, examples, self.pattern, self.copies = np.unique(
            counts @ mix, return_index=True, return_inverse=True, return_counts=True
        )
        self.counts = counts[examples]
        self.all_counts = self.counts.T * self.copies
        rows = np.arange(len(pairs))
        signs = np.repeat([1.0, -1.0], len(pairs))
        self.versus = tally(np.append(self.first, self.second), np.tile(rows, 2), signs, (self.size, len(pairs)))
        sides = np.concatenate([answers.model, battles.first, battles.second])
        self.effort = sums_by(sides, np.append(weight, battles.weight), self.size)

    def expect(self, point: Floats) -> _Expectation:
        logit = _SHARPNESS * (point[: self.size, None] - _DIFFICULTY)
        p = logistic(logit)
        margin = np.exp(point[self.size]) * (p[self.first] - p[self.second])
        log_prior = special.log_softmax(-np.exp(-2 * point[-4:].reshape(2, 2)) @ _NODES**2 / 2, axis=1)
        logits = np.vstack([logit, margin])
        joint = self.counts @ np.vstack([logits, -softplus(logits), log_prior])
        peak = joint.max(axis=1, keepdims=True)
        joint -= peak
        np.exp(np.maximum(joint, -40, out=joint), out=joint)
        total = joint.sum(axis=1, keepdims=True)
        joint /= total
        return _Expectation(float(np.vdot(self.copies, peak + np.log(total))), joint, p, margin, log_prior)

    def gradient(self, point: Floats, here: _Expectation) -> Floats:
        expected = self.all_counts @ here.posterior
        won, tried = expected[:-2].reshape(2, -1, len(_SHARPNESS))
        residual = won - tried * np.vstack([here.p, logistic(here.margin)])
        answers, battles = residual[: self.size], residual[self.size :]
        by_logit = answers + np.exp(point[self.size]) * here.p * (1 - here.p) * (self.versus @ battles)
        surplus = expected[-2:] - expected[-2:].sum(axis=1, keepdims=True) * np.exp(here.log_prior)
        spreads = surplus @ _NODES.T**2 * np.exp(-2 * point[-4:].reshape(2, 2))
        return np.concatenate([by_logit @ _SHARPNESS, [np.vdot(battles, here.margin)], *spreads])

    def maximise(self, start: Floats, mean: Floats, precision: Floats) -> tuple[Floats, int]:
        """L-BFGS, on parameters scaled by their rough errors."""
        from scipy.optimize import minimize

        mean, precision = np.append(mean, _USUAL_SPREADS), linalg.block_diag(precision, np.eye(4) / _LOG_SPREAD_SD**2)
        rough = np.concatenate(
            [self.effort / 10, [self.battles.weight.sum() / 5], np.bincount(self.kind, minlength=2).repeat(2) / 2]
        )
        scale = 1 / np.sqrt(rough + precision.diagonal())

        def loss(scaled: Floats) -> tuple[float, Floats]:
            point = start + scale * scaled
            here, pull = self.expect(point), precision @ (point - mean)
            return (point - mean) @ pull / 2 - here.log_likelihood, scale * (pull - self.gradient(point, here))

        found = minimize(
            loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options={"gtol": 0.02, "ftol": 0, "maxcor": 30}
        )
        if not np.abs(found.jac).max() < 0.2:
            raise ConvergenceError(f"The joint model did not converge in {found.nit:,} steps.")
        return start + scale * found.x, found.nit

    def uncertainty(self, point: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The covariance of the abilities and log γ, and the scatter of the items' gradients.

        The information is what known items would give, less what their uncertainty takes away (Louis 1982).
        Both come from a few draws of each item from its posterior.
        """
        here, rng = self.expect(point), np.random.default_rng(0)
        cumulative = here.posterior.cumsum(axis=1)[self.pattern, :-1]
        draws = ((cumulative < rng.random((len(cumulative), 1))).sum(axis=1) for _ in range(_DRAWS))
        pulls, informations = zip(*(self._given(node, here, np.exp(point[self.size])) for node in draws), strict=True)
        known, total = sum(informations) / _DRAWS, sum(pulls[1:], pulls[0])
        between = dense(total @ total.T) / _DRAWS
        missing = (sum(dense(pull @ pull.T) for pull in pulls) - between) / (_DRAWS - 1)
        lost, basis = linalg.eigh(missing, known + precision)
        return basis / np.maximum(1 - lost, 0.02) @ basis.T, (between - missing) / _DRAWS + precision

    def _given(self, node: Ints, here: _Expectation, gamma: float) -> tuple[Matrix, Floats]:
        """With each item at one node: parameters × items gradients, and the information."""
        answers, battles, size = self.answers, self.battles, self.size + 1
        p, slope = here.p[answers.model, node[answers.item]], _SHARPNESS[node[answers.item]]
        at = node[battles.item]
        margin = here.margin[self.pair, at]
        won, rate = logistic(margin), gamma * here.p * (1 - here.p) * _SHARPNESS
        rows = np.array([battles.first, battles.second, np.full(len(at), self.size)])
        moves = np.array([rate[battles.first, at], -rate[battles.second, at], margin])
        pulls = tally(
            np.append(answers.model, rows),
            np.append(answers.item, np.tile(battles.item, 3)),
            np.append(
                answers.weight * (answers.score - p) * slope, battles.weight * (battles.probability - won) * moves
            ),
            (size, len(node)),
        )
        products = (battles.weight * won * (1 - won) * moves)[:, None] * moves
        information = sums_by((rows[:, None] * size + rows).ravel(), products.ravel(), size**2).reshape(size, size)
        return pulls, information + np.diag(sums_by(answers.model, answers.weight * p * (1 - p) * slope**2, size))
