"""The Bradley–Terry model (1952): model i beats model j with chance σ(strength_i − strength_j)."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Floats, Ints, sums_by
from judge_audit.measure.newton import Step, ascend

_RIDGE = 0.01  # keeps the strength of an unbeaten model finite


def fit_bradley_terry(first: Ints, second: Ints, first_wins: Floats, weight: Floats, models: int) -> Floats:
    """Strengths with mean 0, from meetings in which `first` took the share `first_wins` from `second`.

    >>> strength = fit_bradley_terry(np.array([0, 0]), np.array([1, 1]), np.array([1.0, 0.5]), np.full(2, 1e3), 2)
    >>> float(special.expit(strength[0] - strength[1]).round(3))
    0.75
    """
    wins = sums_by(first * np.intp(models) + second, weight * first_wins, models**2)
    wins += sums_by(second * np.intp(models) + first, weight * (1 - first_wins), models**2)
    wins = wins.reshape(models, models)

    def value(strength: Floats) -> float:
        return float(-(wins * np.logaddexp(0, strength - strength[:, None])).sum() - _RIDGE * strength @ strength / 2)

    def step(strength: Floats) -> Step:
        p = special.expit(strength[:, None] - strength)
        gradient = (wins - (wins + wins.T) * p).sum(axis=1) - _RIDGE * strength
        curvature = (wins + wins.T) * p * (1 - p)
        change = np.linalg.solve(np.diag(curvature.sum(axis=1) + _RIDGE) - curvature, gradient)
        return Step(value(strength), change, float(gradient @ change))

    return ascend(value, step, np.zeros(models))[0]
