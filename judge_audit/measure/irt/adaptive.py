"""The default strategy: give each model the item that most reduces the variance of its total score.

The posterior over a model's point (see `population`) stays a mixture of normals: each score updates every
component by matching moments, and reweights the components by how well they predicted it. Arrays are
components × models × items, so one step serves all models.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.irt.belief import Belief
from judge_audit.measure.irt.numerics import PROBIT, logistic
from judge_audit.measure.irt.population import Population

_RIVALS_WEIGHT = 3
"""Models that may swap places prefer the same items, so that errors in those items' calibration cancel."""


@dataclass(frozen=True)
class _Forecast:
    p: Floats
    total: Floats
    variance: Floats
    covariance: Floats
    """The covariance between a model's total and each of its unanswered scores."""


class Adaptive(Belief):
    def __init__(self, models: int, population: Population) -> None:
        super().__init__(models, len(population.intercept))
        self.loadings = population.loadings.astype(np.float32)
        self.columns = np.ascontiguousarray(self.loadings.T)

        def each_model(values: Floats) -> Floats:
            return np.repeat(values[:, None], models, axis=1).astype(np.float32)

        self.log_share = each_model(np.log(population.shares))
        self.covariance = each_model(population.covariances)
        self.logit = each_model(population.intercept + population.means @ self.columns)
        self.logit_variance = each_model(np.vecdot(self.loadings @ population.covariances, self.loadings))
        self._forecast: _Forecast | None = None

    def _update(self, models: Ints, items: Ints, scores: Floats) -> None:
        variance = self.logit_variance[:, models, items]
        blur = np.sqrt(1 + PROBIT * variance)
        p = logistic(self.logit[:, models, items] / blur)
        self.log_share[:, models] += special.xlogy(scores, p + 1e-6) + special.xlogy(1 - scores, 1 - p + 1e-6)

        pull, curvature = np.zeros((2, *self.log_share.shape, 1), np.float32)
        pull[:, models, 0] = (scores - p) / blur
        curvature[:, models, 0] = np.minimum(p * (1 - p) / blur**2, 0.9 / np.maximum(variance, 1e-6))
        direction = np.zeros(self.covariance.shape[:3], np.float32)
        direction[:, models] = np.matvec(self.covariance[:, models], self.loadings[items])
        reach = _times(direction, self.columns)
        self.logit += pull * reach
        self.logit_variance -= curvature * reach**2
        self.covariance -= (curvature * direction)[..., None] * direction[..., None, :]
        self._forecast = None

    def gains(self, askable: Bools) -> Floats:
        now = self.forecast()
        gain = now.covariance**2 / (now.p * (1 - now.p) + 1e-5) * askable
        gain /= gain.max(axis=1, keepdims=True) + 1e-30
        overlap = np.exp(-((now.total[:, None] - now.total) ** 2) / (now.variance[:, None] + now.variance + 1e-9) / 2)
        rivals: Floats = (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32) @ gain
        return gain + _RIVALS_WEIGHT * rivals

    def expected(self, models: Ints, items: Ints) -> Floats:
        return self.forecast().p[models, items]

    def estimate(self) -> tuple[Floats, Floats]:
        now, items = self.forecast(), len(self.loadings)
        return now.total / items, np.sqrt(now.variance) / items

    def forecast(self) -> _Forecast:
        """The moments of the unanswered scores, with the logistic curve linearised in each component."""
        if self._forecast is not None:
            return self._forecast
        share = special.softmax(self.log_share, axis=0)
        sharpness = 1 / np.sqrt(1 + PROBIT * self.logit_variance)
        p = logistic(self.logit * sharpness) * self.unanswered
        noise = p * (1 - p)
        slope = noise * sharpness
        own = np.maximum(noise - slope**2 * self.logit_variance, 0)  # what the point does not explain
        gradient = _times(slope, self.loadings)
        direction = np.matvec(self.covariance, gradient)

        rest = p.sum(axis=2)
        apart = rest - (share * rest).sum(axis=0)
        variance = (share * (np.vecdot(gradient, direction) + own.sum(axis=2) + apart**2)).sum(axis=0)
        covariance = _mix(share, slope * _times(direction, self.columns) + own) + _mix(share * apart, p)
        total = self.total + (share * rest).sum(axis=0)
        self._forecast = _Forecast(_mix(share, p), total, np.maximum(variance, 0), covariance)
        return self._forecast


def _times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one product."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _mix(weights: Floats, values: Floats) -> Floats:
    mixed: Floats = np.einsum("cm,cmi->mi", weights, values)
    return mixed
