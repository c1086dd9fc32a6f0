"""Small weighted regressions on dense arrays, and the areas that score a classifier."""

import numpy as np
from scipy import special

from judge_audit.measure.agreement import ranks
from judge_audit.measure.arrays import Floats, Ints, ratio, sums_by
from judge_audit.measure.newton import Step, ascend


def products_by(group: Ints, groups: int, x: Floats, y: Floats, weight: Floats) -> Floats:
    """Each group's weighted cross-products of [1, x, y]. They add up over folds, and `pooled_ridge` takes them."""
    rows = np.c_[np.ones(len(x)), x, y] * np.sqrt(weight)[:, None]
    return np.array([(part := rows[group == index]).T @ part for index in range(groups)])


def pooled_ridge(products: Floats, penalty: float) -> Floats:
    """Groups × (1 + features): an intercept, and slopes that are shared ones plus the group's own.

    Both parts have a ridge penalty, the group's own twice as much, so a small group borrows from the rest.
    """
    products = products + 1e-9 * products.mean(0)  # a group with no rows takes the overall intercept
    count, sums = products[:, :1, :1], products[:, 1:, :1]
    centred = products[:, 1:, 1:] - sums @ sums.mT / count
    gram, target = centred[:, :-1, :-1], centred[:, :-1, -1:]
    identity = np.eye(gram.shape[1])
    own = np.linalg.inv(gram + 2 * penalty * identity)
    shared = np.linalg.solve(identity / 2 + (identity - 2 * penalty * own).sum(0), (own @ target).sum(0))
    slopes, means = (shared + own @ (target - gram @ shared))[..., 0], (sums / count)[..., 0]
    return np.column_stack([means[:, -1] - np.vecdot(means[:, :-1], slopes), slopes])


def logistic(x: Floats, y: Floats, weight: Floats, penalty: float = 1.0) -> Floats:
    """The intercept and the slopes of a logistic regression, with a ridge penalty on the slopes."""
    x = np.c_[np.ones(len(x)), x]
    ridge = np.r_[1e-3, np.full(x.shape[1] - 1, penalty)]

    def value(beta: Floats) -> float:
        return float(weight @ (y * (x @ beta) - np.logaddexp(0, x @ beta)) - ridge @ beta**2 / 2)

    def step(beta: Floats) -> Step:
        p = special.expit(x @ beta)
        gradient = x.T @ (weight * (y - p)) - ridge * beta
        change = np.linalg.solve((x.T * weight * p * (1 - p)) @ x + np.diag(ridge), gradient)
        return Step(value(beta), change, float(gradient @ change))

    return ascend(value, step, np.zeros(x.shape[1]))[0]


def auroc(truth: Floats, score: Floats, weight: Floats) -> float:
    """The chance that a positive outscores a negative, with ties counting half.

    >>> auroc(np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.35, 0.8]), np.ones(4))
    0.75
    """
    rank, positive, negative = ranks(score, weight), weight * truth, weight * (1 - truth)
    return float(0.5 + ratio(positive @ rank, positive.sum()) - ratio(negative @ rank, negative.sum()))


def auprc(truth: Floats, score: Floats, weight: Floats) -> float:
    """Average precision."""
    level = np.unique(-score, return_inverse=True)[1]
    hits = sums_by(level, weight * truth)
    return float(ratio(hits @ (hits.cumsum() / sums_by(level, weight).cumsum()), hits.sum()))
