"""Many tests at once."""

import numpy as np

from judge_audit.measure.arrays import Floats

FALSE_DISCOVERY_RATE = 0.05


def q_values(p: Floats) -> Floats:
    """The least false discovery rate at which each test is a discovery (Benjamini and Hochberg 1995).

    NaN is no test. `scipy.stats` has this too, but takes longer to import than a calibration takes to run.

    >>> q_values(np.array([0.01, 0.5, np.nan, 0.02]))
    array([0.03, 0.5 ,  nan, 0.03])
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return q
