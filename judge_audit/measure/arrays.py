"""Array types, and small operations that several estimators share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def codes_of(labels: "ArrayLike | pd.Series") -> Ints:
    """Number labels 0, 1, … in sorted order, so that the order of the rows does not matter."""
    return pd.factorize(pd.Series(labels), sort=True, use_na_sentinel=False)[0]


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide, giving NaN where the divisor is not positive."""
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    quotient: Floats = np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)
    return quotient


def combine(*codes: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of codes in sorted order, and give one row that has each.

    >>> combine(np.array([1, 0, 1]), np.array([5, 2, 5]))
    (array([1, 0, 1]), array([1, 2]))
    """
    combined: Ints = codes[0].astype(int, copy=False)
    for more in codes[1:] or [np.zeros(1, int)]:
        combined = combined * (int(more.max(initial=0)) + 1)
        combined += more
        if (size := int(combined.max(initial=0)) + 1) <= len(combined):
            present = np.zeros(size, bool)
            present[combined] = True
            combined = combined if present.all() else (present.cumsum() - 1)[combined]
        else:
            combined = pd.factorize(combined, sort=True)[0]
    example = np.empty(int(combined.max(initial=-1)) + 1, int)
    for rows in chunks(len(combined)):
        example[combined[rows]] = np.arange(*rows.indices(len(combined)))
    return combined, example


def variances_of_gaps(covariance: Floats) -> Floats:
    """The variance of the difference between every two of some estimates."""
    variances: Floats = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
    return variances


def chunks(rows: int, size: int = 1 << 16) -> Iterator[slice]:
    """Slices that cover the rows. Work done a chunk at a time stays in cache, and takes no fresh memory."""
    return (slice(start, start + size) for start in range(0, rows, size))


def sums_by(group: Ints, values: ArrayLike, size: int = 0) -> Floats:
    """Sum values within groups numbered 0, 1, …"""
    return np.bincount(group, np.asarray(values, float), size).astype(float, copy=False)


def means_by(group: Ints, values: ArrayLike, size: int = 0) -> Floats:
    """Average values within groups numbered 0, 1, … An empty group has NaN."""
    return ratio(sums_by(group, values, size), np.bincount(group, minlength=size))
