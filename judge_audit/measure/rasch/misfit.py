"""How well ratings fit the model, and how well measures are told apart (Wright and Masters 1982)."""

import numpy as np

from judge_audit.measure.arrays import Floats, Ints, ratio, sums_by


class Residuals:
    """Squared residuals, ready to be pooled over the levels of any facet."""

    def __init__(self, residual: Floats, variance: Floats, weight: Floats) -> None:
        self._weight = weight * (variance > 1e-12)
        self._squared = self._weight * residual**2
        self._variance = self._weight * variance
        self._standardised = self._squared / np.maximum(variance, 1e-12)

    def mean_squares(self, level: Ints) -> tuple[Floats, Floats]:
        """Infit, which weights ratings by their information, and outfit, which does not. Both expect 1."""
        infit = ratio(sums_by(level, self._squared), sums_by(level, self._variance))
        return infit, ratio(sums_by(level, self._standardised), sums_by(level, self._weight))


def separation_reliability(measure: Floats, se: Floats, *, shrunk: bool = False) -> float:
    """The share of the measures' variance that is not error. Posterior means are already `shrunk`.

    >>> separation_reliability(np.array([-1.0, 1.0]), np.array([0.5, 0.5]))
    0.75
    """
    known = ~np.isnan(measure)
    if known.sum() < 2:
        return float("nan")
    seen, error = measure[known].var(), np.mean(se[known] ** 2)
    return float(np.nan_to_num(ratio(seen, seen + error) if shrunk else ratio(max(seen - error, 0), seen)))
