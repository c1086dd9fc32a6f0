"""How well ratings fit the model, and how well measures are told apart (Wright and Masters 1982)."""

import numpy as np

from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.rasch.estimate import RaschEstimates
from judge_audit.measure.rasch.ratings import Ratings


def mean_squares(ratings: Ratings, fit: RaschEstimates) -> dict[str, dict[str, Floats]]:
    """By facet: each level's infit, which weights ratings by their information, its outfit, and its ratings."""
    # Under joint likelihood an extreme item fits by construction, so it says nothing about its raters.
    counted = ~fit.extreme["item"] | (fit.method == "marginal")

    def terms(rows: slice) -> list[Floats]:
        variance = fit.variance[rows]
        weight = ratings.weight[rows] * counted[ratings.item[rows]] * (variance > 1e-12)
        squared = weight * (ratings.score[rows] - fit.expected[rows]) ** 2
        return [squared, weight * variance, squared / np.maximum(variance, 1e-12), weight, np.ones(len(weight))]

    return {
        facet: {"infit": ratio(squared, variance), "outfit": ratio(standard, weight), "ratings": count.astype(int)}
        for facet, (squared, variance, standard, weight, count) in ratings.totals(terms).items()
    }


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
