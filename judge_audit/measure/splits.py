"""Splits that keep each group, such as a prompt or a source, on one side."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from judge_audit.measure.arrays import Bools, codes_of


def grouped_folds(groups: ArrayLike, folds: int = 5, seed: int = 0) -> Iterator[tuple[Bools, Bools]]:
    """Yield train and test masks. Each row is tested once, and there are never more folds than groups.

    >>> [int(test.sum()) for _, test in grouped_folds(["a", "a", "b", "b"], folds=5)]
    [2, 2]
    """
    group = codes_of(groups)
    count = int(group.max()) + 1
    fold = np.random.default_rng(seed).permutation(count)[group] % folds
    for held_out in range(min(folds, count)):
        yield fold != held_out, fold == held_out


def grouped_split(groups: ArrayLike, share: float = 0.5, seed: int = 0) -> Bools:
    """A mask of the rows in a random `share` of the groups."""
    group = codes_of(groups)
    count = int(group.max()) + 1
    return np.random.default_rng(seed).permutation(count)[group] < round(share * count)


def stratified_folds(labels: ArrayLike, folds: int = 5, seed: int = 0) -> Iterator[tuple[Bools, Bools]]:
    """Folds with the same mix of labels. They ignore groups, so they leak: use them only to show by how much."""
    label = codes_of(labels)
    order = np.argsort(label + np.random.default_rng(seed).random(len(label)))
    return grouped_folds(np.argsort(order) % folds, folds)
