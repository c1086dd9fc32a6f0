"""How well a score tells passes from failures, and how well a probability says so."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from judge_audit.measure.agreement import ranks
from judge_audit.measure.arrays import Bools, Floats, Ints, ratio, sums_by
from judge_audit.measure.shares import TAIL

_BINS = 5


def auroc(score: Floats, positive: Bools, weight: Floats, cluster: Ints) -> tuple[float, float, float]:
    """The chance that a positive row outscores another, with a 95% interval that has a width even at 1.

    The interval is Newcombe's (2006), widened where weights and clusters make DeLong's variance the larger.

    >>> [round(part, 2) for part in auroc(np.arange(20.0), np.arange(20) > 9, np.ones(20), np.arange(20))]
    [1.0, 0.78, 1.0]
    """
    if positive.all() or not positive.any():
        return np.nan, np.nan, np.nan
    of_positives, of_negatives = (weight * side / (weight @ side) for side in (positive, ~positive))
    placement = np.where(positive, ranks(score, of_negatives), 1 - ranks(score, of_positives))
    area = float(np.clip(of_positives @ placement, 0, 1))
    by_cluster = sums_by(cluster, (of_positives + of_negatives) * (placement - area))
    positives, negatives = 1 / (of_positives @ of_positives), 1 / (of_negatives @ of_negatives)

    def variance(at: float) -> float:
        others = (positives + negatives) / 2 - 1
        return float(at * (1 - at) * (1 + others * ((1 - at) / (2 - at) + at / (1 + at))) / (positives * negatives))

    clusters = len(np.unique(cluster))
    design_effect = max(1.0, float(by_cluster @ by_cluster) / (variance(area) + 1e-15))
    reach = special.stdtrit(max(clusters - 1, 1), 1 - TAIL) ** 2 * design_effect

    def bound(end: float) -> float:
        if abs(end - area) < 1e-6:
            return end
        start = area + 1e-9 * (end - area)
        return float(optimize.brentq(lambda at: (at - area) ** 2 - reach * variance(at), start, end))

    return area, bound(0.0), bound(1.0)


def calibration_curve(stated: Floats, observed: Floats, weight: Floats) -> pd.DataFrame:
    """Mean `stated` and `observed` values in bins of about equal size, with each bin's `share`. NaN is left out."""
    known = ~np.isnan(stated + observed)
    stated, observed, weight = stated[known], observed[known], weight[known]
    level = np.digitize(stated, np.quantile(stated, np.arange(1, _BINS) / _BINS) if known.any() else [0])
    total = sums_by(level, weight)
    means = {name: ratio(sums_by(level, weight * v), total) for name, v in (("stated", stated), ("observed", observed))}
    return pd.DataFrame({**means, "share": ratio(total, total.sum())}).dropna()


def calibration_error(curve: pd.DataFrame) -> float:
    """The mean distance between what is stated and what is observed."""
    return float((curve["stated"] - curve["observed"]).abs() @ curve["share"]) if len(curve) else np.nan
