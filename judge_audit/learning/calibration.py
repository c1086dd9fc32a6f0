"""From a head's scores to probabilities, and from those to the answer that agrees best with the humans."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from judge_audit.judges.learned import decided
from judge_audit.judges.learned_file import has_one_axis, levels_of
from judge_audit.judgments import Outcome
from judge_audit.measure.arrays import Floats
from judge_audit.measure.newton import Step, ascend
from judge_audit.scoring import symmetric_slope

_PRECISION = 0.01
"""Of the normal prior on the slope and the biases. It keeps them finite for a flawless record or an unseen answer."""
_MOST_STRETCH = 4.0


def axes_of(outcome: Outcome) -> Floats:
    """Scores × levels: where each answer lies on each of a head's scores."""
    levels = levels_of(outcome)
    return outcome.position(levels)[None] - 0.5 if has_one_axis(outcome) else np.eye(len(levels))


@dataclass(frozen=True)
class Calibrated:
    """Each level's logit is `scores @ mix + bias`. On a scale this is the adjacent-category logit model."""

    outcome: Outcome
    mix: Floats
    bias: Floats
    offset: float = 0.0
    slope: float = 1.0

    @classmethod
    def fit(cls, outcome: Outcome, scores: Floats, shares: Floats, weight: Floats) -> Self:
        """`scores` are held-out predictions, and `shares` the humans' votes for each level."""
        axes, weight = axes_of(outcome), _tempered(weight)
        if outcome.has_sides:
            return cls(outcome, symmetric_slope(scores[:, 0], shares @ levels_of(outcome), weight) * axes, np.zeros(2))
        size = scores.std() or 1.0
        slope, bias = _slope_and_biases(scores @ axes / size, shares, weight)
        plain = cls(outcome, slope * axes / size, bias)
        if not has_one_axis(outcome):
            return plain
        expected = plain.chances(scores) @ levels_of(outcome)
        line = _stretch(expected, shares, levels_of(outcome), weight) if outcome.is_graded else _cut(expected, weight)
        return cls(outcome, plain.mix, bias, *line)

    def chances(self, scores: Floats) -> Floats:
        chances: Floats = special.softmax(scores @ self.mix + self.bias, axis=1)
        return chances

    def answers(self, scores: Floats) -> Floats:
        if self.outcome.has_sides:
            return self.outcome.decide(scores[:, 0].round(6))
        return decided(self.outcome, self.chances(scores), self.offset, self.slope)


def _tempered(weight: Floats) -> Floats:
    """Weights so uneven that a few labels would decide are flattened, until they are worth half their number."""
    for power in np.linspace(1, 0, 21):
        flatter = weight**power / np.mean(weight**power)
        if np.mean(flatter**2) <= 2:
            break
    return np.asarray(flatter)


def _slope_and_biases(support: Floats, shares: Floats, weight: Floats) -> tuple[float, Floats]:
    """Fit the logits `slope × support + bias`. A head that points the wrong way gives the base rates."""
    levels = support.shape[1]
    design = np.concatenate([support[:, :, None], np.broadcast_to(np.eye(levels), (len(support), levels, levels))], 2)

    def value(point: Floats) -> float:
        fit = (shares * special.log_softmax(design @ point, axis=1)).sum(axis=1)
        return float(weight @ fit - _PRECISION * point @ point / 2)

    def step(point: Floats) -> Step:
        chances = special.softmax(design @ point, axis=1)
        centred = (design - np.einsum("rl,rlp->rp", chances, design)[:, None]).reshape(-1, levels + 1)
        gradient = (weight[:, None] * shares).ravel() @ centred - _PRECISION * point
        information = (centred.T * (weight[:, None] * chances).ravel()) @ centred + _PRECISION * np.eye(levels + 1)
        change = np.linalg.solve(information, gradient)
        return Step(value(point), change, float(gradient @ change))

    point = ascend(value, step, np.zeros(levels + 1))[0]
    if point[0] < 0 and support.any():
        return _slope_and_biases(0 * support, shares, weight)
    return float(point[0]), point[1:]


def _stretch(expected: Floats, shares: Floats, levels: Floats, weight: Floats) -> tuple[float, float]:
    """Expected scores huddle round the mean, and would seldom be low. Kappa is highest at the humans' own spread."""
    overall = np.average(shares, axis=0, weights=weight)
    mean, spread = overall @ levels, np.sqrt(np.cov(expected, aweights=weight, ddof=0))
    slope = min(np.sqrt(overall @ (levels - mean) ** 2) / max(spread, 1e-9), _MOST_STRETCH)
    return float(mean - slope * np.average(expected, weights=weight)), float(slope)


def _cut(chance: Floats, weight: Floats) -> tuple[float, float]:
    """The cut with the highest expected kappa. A rare class takes less than an even chance to be named."""
    if np.ptp(chance) < 1e-9:
        # It has learned nothing, and gives the commoner answer. Only just, so that it does not outvote other heads.
        return float(0.5 - chance[0] + np.copysign(1e-6, chance[0] - 0.5)), 1.0
    cuts = np.linspace(0.05, 0.95, 91)
    says, weight = chance >= cuts[:, None], weight / weight.sum()
    right = np.where(says, chance, 1 - chance) @ weight
    by_chance = says @ weight * (chance @ weight) + ~says @ weight * (1 - chance @ weight)
    kappa = (right - by_chance) / (1 - by_chance)
    return float(0.5 - cuts[np.argmax(kappa - 1e-3 * np.abs(cuts - 0.5))]), 1.0
