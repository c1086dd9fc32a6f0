"""The Bradley–Terry model (1952): model i beats model j with chance σ(strength_i − strength_j)."""

import numpy as np

from judge_audit.measure.arrays import Floats
from judge_audit.measure.irt.joint import Battles
from judge_audit.measure.irt.numerics import dense, logistic, softplus, tally
from judge_audit.measure.newton import Step, ascend

_RIDGE = 0.01  # keeps the strength of an unbeaten model finite


def fit_bradley_terry(battles: Battles, models: int) -> Floats:
    """Strengths with mean 0."""
    shape = models, models
    wins = dense(tally(battles.first, battles.second, battles.weight * battles.probability, shape))
    wins = wins + dense(tally(battles.second, battles.first, battles.weight * (1 - battles.probability), shape))

    def value(strength: Floats) -> float:
        return float(-(wins * softplus(strength - strength[:, None])).sum() - _RIDGE * strength @ strength / 2)

    def step(strength: Floats) -> Step:
        p = logistic(strength[:, None] - strength)
        gradient = (wins - (wins + wins.T) * p).sum(axis=1) - _RIDGE * strength
        weight = (wins + wins.T) * p * (1 - p)
        change = np.linalg.solve(np.diag(weight.sum(axis=1) + _RIDGE) - weight, gradient)
        return Step(value(strength), change, float(gradient @ change))

    return ascend(value, step, np.zeros(models))[0]
