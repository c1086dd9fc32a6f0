"""The one logistic regression."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Floats
from judge_audit.measure.newton import Step, ascend

Matrix: TypeAlias = Floats | sparse.csr_array


def fit_logistic(
    X: Matrix, y: Floats, sample_weight: Floats, penalty: Floats | float, start: Floats | None = None
) -> Floats:
    """The coefficients that maximise the weighted log-likelihood, less Σ penalty × coefficient² / 2.

    Labels may be shares between 0 and 1. For an intercept, give `X` a column of ones. Raises `ConvergenceError`
    rather than return coefficients that have not converged.

    >>> X, y = np.array([[1.0], [1.0], [1.0], [1.0]]), np.array([1.0, 1.0, 1.0, 0.0])
    >>> special.expit(fit_logistic(X, y, np.ones(4), penalty=0)).round(6).tolist()
    [0.75]
    """
    ridge = np.full(X.shape[1], penalty, float)

    def log_likelihood(coefficients: Floats, log_odds: Floats) -> float:
        return float(sample_weight @ (y * log_odds - np.logaddexp(0, log_odds)) - ridge @ coefficients**2 / 2)

    def newton_step(coefficients: Floats) -> Step:
        log_odds = X @ coefficients
        chance = special.expit(log_odds)
        gradient = X.T @ (sample_weight * (y - chance)) - ridge * coefficients
        change = _solve(X, sample_weight * chance * (1 - chance), ridge, gradient)
        return Step(log_likelihood(coefficients, log_odds), change, float(gradient @ change))

    start = np.zeros(X.shape[1]) if start is None else start
    return ascend(lambda coefficients: log_likelihood(coefficients, X @ coefficients), newton_step, start)[0]


def information(X: Floats, curvature: Floats, ridge: Floats) -> Floats:
    """The negative Hessian of the penalised log-likelihood, given each row's weight × p × (1 − p)."""
    return (X.T * curvature) @ X + np.diag(ridge)


def _solve(X: Matrix, curvature: Floats, ridge: Floats, gradient: Floats) -> Floats:
    if isinstance(X, np.ndarray):
        return np.linalg.solve(information(X, curvature, ridge), gradient)
    from scipy.sparse.linalg import LinearOperator, cg

    transposed = X.T
    size = len(ridge)
    product: Any = LinearOperator((size, size), lambda v: transposed @ (curvature * (X @ v)) + ridge * v, dtype=float)
    change: Floats = cg(product, gradient, rtol=0.05)[0]  # thousands of sparse columns have no Hessian worth forming
    return change
