"""Array types, and small operations that several estimators share."""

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
