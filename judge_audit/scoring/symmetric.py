"""Heads over judges' signed preferences, for labels of 1, 0 and −1.

Weights are never negative and there is no intercept, so no head can invert a judge or favour a side.
"""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Floats, ratio
from judge_audit.scoring.head import LinearHead, TrainingSet

LABELS_PER_JUDGE = 50
"""With this many, the correlations between judges' errors are pulled half way to their mean."""
HEDGE = 0.25
"""Further weight, shared among the judges by roughly their chance of being the best alone."""


class EqualWeights(LinearHead):
    """A vote. It reads no label."""

    def learn(self, data: TrainingSet) -> None:
        self.weights_ = np.full(data.X.shape[1], 1 / data.X.shape[1])


class BestAlone(LinearHead):
    """All the weight goes to the judge that is right most often."""

    def learn(self, data: TrainingSet) -> None:
        net_right = (data.weight * data.y) @ np.sign(data.X)
        self.weights_ = np.eye(len(net_right))[net_right.argmax()]


class SurestAlone(LinearHead):
    """Each judge forecasts the label by itself, and in each row the largest forecast decides."""

    def learn(self, data: TrainingSet) -> None:
        slopes = np.nan_to_num(ratio(_agreement(data), data.weight @ data.X**2)).clip(0)
        self.weights_ = slopes if slopes.any() else BestAlone().fit(data.X, data.y, data.weight).weights_

    def predict(self, X: Floats) -> Floats:
        forecasts = X * self.weights_
        return np.take_along_axis(forecasts, np.abs(forecasts).argmax(axis=1, keepdims=True), axis=1)[:, 0]


class Stack(LinearHead):
    """Non-negative least squares, which uses human ties as they are, and needs fewer labels than a logistic fit.

    >>> y = np.resize([1.0, -1.0], 200)
    >>> X = y[:, None] * [1, 0.3, -1] + np.random.default_rng(0).normal(size=(200, 3))
    >>> good, weak, inverted = Stack().fit(X, y).weights_
    >>> bool(good > weak > inverted == 0)
    True
    """

    def learn(self, data: TrainingSet) -> None:
        helps = _agreement(data) > 0
        if not helps.any():
            self.weights_ = EqualWeights().fit(data.X, data.y).weights_
            return
        helpful = TrainingSet(data.X[:, helps], data.y, data.weight, data.groups)
        weights = _least_squares(helpful)
        weights += HEDGE * weights.sum() * _chance_of_being_best(helpful)
        self.weights_ = np.zeros(len(helps))
        self.weights_[helps] = _on_the_labels_scale(weights, helpful)


def _agreement(data: TrainingSet) -> Floats:
    """Each judge's weighted sum of preference × label."""
    return (data.weight * data.y) @ data.X


def _least_squares(data: TrainingSet) -> Floats:
    """Split the judges' cross-products into what the label explains and their errors, and steady the errors."""
    from scipy import linalg, optimize

    agreement = _agreement(data)
    explained = np.outer(agreement, agreement) / (data.weight @ data.y**2)
    errors = (data.X.T * data.weight) @ data.X - explained
    products = explained + _with_pooled_correlations(errors, labels=data.weight.sum())
    root = linalg.cholesky(products + 1e-6 * np.eye(len(products)))  # two judges may be the same
    weights: Floats = optimize.nnls(root, linalg.solve_triangular(root, agreement, trans="T"))[0]
    return weights


def _with_pooled_correlations(covariance: Floats, labels: float) -> Floats:
    """Pull the correlations toward their mean, less so as labels grow. One by one they are mostly chance."""
    judges = len(covariance)
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    scales, off_diagonal = np.outer(spread, spread), ~np.eye(judges, dtype=bool)
    mean_correlation = (covariance / scales)[off_diagonal].sum() / max(off_diagonal.sum(), 1)
    pull = judges / (judges + labels / LABELS_PER_JUDGE)
    pooled: Floats = (1 - pull) * covariance + pull * np.where(off_diagonal, mean_correlation, 1) * scales
    return pooled


def _chance_of_being_best(data: TrainingSet) -> Floats:
    """A softmax of agreement in standard errors. With this factor it is close to the chance for normal errors."""
    chances: Floats = special.softmax(1.5 * _agreement(data) / np.sqrt(data.weight.sum()))
    return chances


def _on_the_labels_scale(weights: Floats, data: TrainingSet) -> Floats:
    """Pooling and hedging change the size of the score, so fit one factor that restores it."""
    score = data.X @ weights
    return weights * ((data.weight * data.y) @ score) / (data.weight @ score**2)
