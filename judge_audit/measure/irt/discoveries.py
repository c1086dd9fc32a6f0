"""Many tests at once."""

import numpy as np

from judge_audit.measure.arrays import Floats

FALSE_DISCOVERY_RATE = 0.05


def q_values(p: Floats) -> Floats:
    """The least false discovery rate at which each test is a discovery (Benjamini and Hochberg 1995).

    NaN is no test.

    >>> q_values(np.array([0.01, 0.5, np.nan, 0.02]))
    array([0.03, 0.5 ,  nan, 0.03])
    """
    from scipy.stats import false_discovery_control

    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested].clip(0, 1))
    return q
