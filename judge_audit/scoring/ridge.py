"""Ridge regression within groups that borrow from each other, from cross-products that add up over folds."""

import numpy as np

from judge_audit.measure.arrays import Floats, Ints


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
