"""A logistic curve whose blocks of features are each shrunk as far as the evidence asks (MacKay 1992)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Floats, Ints
from judge_audit.scoring.head import Head, TrainingSet
from judge_audit.scoring.logistic import fit_logistic, information

_UPDATES = 2
_PRIOR_NOISE = 0.15
"""The variance of a label, as a share of a coin's with the same mean."""
_PRIOR_STRENGTH = 2
"""How many coefficients' worth of evidence each prior variance counts for."""


@dataclass(eq=False)
class ShrunkLogistic(Head):
    """Quasi-binomial ridge regression on labels from 0 to 1. Useless features drop out, a block at a time."""

    block: Ints
    """Each feature's block."""
    prior_variance: Floats
    """For each block, the variance of its coefficients before any label is seen."""

    def learn(self, data: TrainingSet) -> None:
        penalty = _PRIOR_NOISE / self.prior_variance[self.block]
        start = getattr(self, "coefficients_", None)  # only a head start: the fit runs to convergence
        self.coefficients_: Floats = fit_logistic(data.X, data.y, data.weight, penalty, start)
        for _ in range(_UPDATES):
            penalty = self._penalty_by_evidence(data, penalty)
            self.coefficients_ = fit_logistic(data.X, data.y, data.weight, penalty, self.coefficients_)

    def predict(self, X: Floats) -> Floats:
        mean: Floats = special.expit(X @ self.coefficients_)
        return mean

    def _penalty_by_evidence(self, data: TrainingSet, penalty: Floats) -> Floats:
        """The labels' noise over each block's variance, both estimated from the present fit."""
        mean, blocks = self.predict(data.X), len(self.prior_variance)
        coin_variance = mean * (1 - mean)
        uncertainty = np.linalg.inv(information(data.X, data.weight * coin_variance, penalty)).diagonal()
        determined = 1 - uncertainty * penalty  # how far the labels, and not the prior, set each coefficient

        squares = np.bincount(self.block, self.coefficients_**2, blocks) + _PRIOR_STRENGTH * self.prior_variance
        variance = squares / (np.bincount(self.block, determined, blocks) + _PRIOR_STRENGTH)
        misfit = data.weight @ ((data.y - mean) ** 2 / np.maximum(coin_variance, 0.01))
        noise = (misfit + _PRIOR_NOISE) / (max(data.weight.sum() - determined.sum(), 0) + 1)
        updated: Floats = noise / variance[self.block]
        return updated
