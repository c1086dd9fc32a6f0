"""Merging a judge's two orders, and its repeated runs, into one preference that a swap only negates.

Signed values favour the pair's own `response_a` when positive, whichever position it was shown in, and NaN is a
failed judgment.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from judge_audit.measure.arrays import Bools, Floats, Ints

SIGNS = {"a": 1.0, "b": -1.0, "tie": 0.0, "ab": 1.0, "ba": -1.0, "both": 0.0}
"""The number for each verdict, label and order."""
BARE_LOGIT = 2.0
"""What a verdict with no probability is worth: about 88%."""
LARGEST_LOGIT = 8.0
_GRID = 2.0**24


@dataclass(frozen=True)
class MergedOrders:
    """One value per cell, such as a pair under one judge. A swap changes only the preferences."""

    ab: Floats
    """The mean over runs with `response_a` shown first, or NaN. A row for `both` counts in each order."""
    ba: Floats
    crossed: Bools
    """Whether each order was seen by itself, so that the two can be compared."""
    failures: Ints

    @property
    def preference(self) -> Floats:
        """The mean of the orders that answered, or NaN where neither did."""
        total: Floats = np.fmax(self.ab, self.ba) + np.fmin(self.ab, self.ba)
        return total / 2

    @property
    def orders(self) -> Ints:
        """How many orders answered: 0, 1 or 2."""
        answered: Ints = np.add(np.isfinite(self.ab), np.isfinite(self.ba), dtype=int)
        return answered

    @property
    def lean(self) -> Floats:
        """The pull toward whichever response is shown first, or NaN where not `crossed`."""
        return np.where(self.crossed, (self.ab - self.ba) / 2, np.nan)

    @property
    def flipped(self) -> Floats:
        """1 where the verdict changes with the order, 0 where it holds, and NaN where not `crossed`."""
        return np.where(self.crossed, np.sign(self.ab) != np.sign(self.ba), np.nan)


def merge_orders(cell: Ints, order: Floats, value: Floats, cells: int) -> MergedOrders:
    """Average signed values over runs within each order. `cell` numbers each row's cell, from 0 to `cells`.

    >>> merged = merge_orders(np.array([0, 0, 1]), signs(["ab", "ba", "ab"]), signs(["a", "b", "b"]), 2)
    >>> merged.preference.tolist(), merged.flipped.tolist()
    ([0.0, -1.0], [1.0, nan])
    """
    failed = np.isnan(value)
    slot = np.where(failed, 3, 1 - order).astype(np.intp) * cells + cell
    in_ab, in_both, in_ba, failures = np.bincount(slot, minlength=4 * cells).reshape(4, cells)
    of_ab, of_both, of_ba, _ = np.bincount(slot, value, minlength=4 * cells).reshape(4, cells)
    with np.errstate(invalid="ignore"):
        ab, ba = (of_ab + of_both) / (in_ab + in_both), (of_ba + of_both) / (in_ba + in_both)
    return MergedOrders(ab, ba, (in_ab > 0) & (in_ba > 0), failures)


def signs(names: "ArrayLike | pd.Series") -> Floats:
    """Verdicts, labels or orders as numbers, and NaN for a blank."""
    codes, distinct = coded(names if isinstance(names, pd.Series) else pd.Series(names))
    return np.array([*(SIGNS[name] for name in distinct), np.nan])[codes]


def coded(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's place among the column's values, or −1 for a blank. Categories are not hashed again."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories
    return pd.factorize(column)


def logits(verdict: Floats, p_a: Floats) -> Floats:
    """Each judgment's clipped log-odds for `response_a`, from its probability or else from its verdict.

    Values lie on a fine binary grid, so p and 1 − p give exact opposites, and sums are exact in any order.

    >>> logits(signs(["a", "b", "b", None]), np.array([0.9, 1 - 0.9, np.nan, 0.9])).round(2).tolist()
    [2.2, -2.2, -2.0, nan]
    """
    centred = np.rint((2 * p_a - 1) * _GRID) / _GRID
    size = 2 * np.arctanh(np.minimum(np.abs(centred), np.tanh(LARGEST_LOGIT / 2)))
    graded = np.copysign(np.rint(size * _GRID) / _GRID, centred)
    return np.where(np.isnan(graded + verdict), BARE_LOGIT * verdict, graded)
