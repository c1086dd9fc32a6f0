"""From a signed score to a probability, such that negating the score gives the other side the same chance."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Floats
from judge_audit.scoring.head import Head, TrainingSet
from judge_audit.scoring.logistic import fit_logistic

_POWERS = np.geomspace(0.5, 2.0**1.5, 11).round(2)
_PRIOR_PRECISION = 8
"""The precision of a normal prior on the logarithm of the power, which favours a straight line."""


class SymmetricCalibration(Head):
    """Log-odds of slope × |score| ** power, toward the score's side. `X` is one column, and `y` runs from −1 to 1."""

    slope_: float
    power_: float

    def learn(self, data: TrainingSet) -> None:
        score, share = data.X[:, 0], (1 + data.y) / 2
        fits = []
        for power in _POWERS.tolist():
            curve = np.sign(score) * np.abs(score) ** power
            slope = symmetric_slope(curve, data.y, data.weight)
            log_likelihood = data.weight @ (share * slope * curve - np.logaddexp(0, slope * curve))
            fits.append((log_likelihood - _PRIOR_PRECISION * np.log(power) ** 2 / 2, slope, power))
        _, self.slope_, self.power_ = max(fits, key=lambda fit: fit[0])

    def predict(self, X: Floats) -> Floats:
        chance: Floats = special.expit(self.slope_ * np.sign(X[:, 0]) * np.abs(X[:, 0]) ** self.power_)
        return chance


def symmetric_slope(score: Floats, y: Floats, sample_weight: Floats) -> float:
    """The positive slope that best turns a score into log-odds, for labels from −1 to 1.

    Labels are drawn in by two imagined ties (Platt 1999), which keeps the slope of a perfect record finite.
    """
    total = sample_weight.sum()
    size = np.sqrt(sample_weight @ score**2 / total) or 1.0
    share = (1 + y * total / (total + 2)) / 2
    (slope,) = fit_logistic(score[:, None] / size, share, sample_weight, penalty=1e-9)
    return float(np.clip(slope, 1e-3, 1e3) / size)
