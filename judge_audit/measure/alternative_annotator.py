"""The alternative-annotator test (Calderon, Reichart and Dror 2025), with errors clustered by source."""

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Floats, Ints, combine, ratio, sums_by

LEAST_UNITS = 30
EPSILON = 0.1
"""How much less often than a human the judge may be closest, for being cheaper."""


def alternative_annotator(
    closer: Floats, rater: Ints, cluster: Ints, weight: Floats, level: float = 0.05
) -> tuple[float, float]:
    """Leave out each human in turn, and ask whether the judge is as close as they are to the other humans.

    There is a row per human rating, and `closer` is that human's distance from the others less the judge's.
    Returns the share of humans whom the judge could replace, after Benjamini–Yekutieli control, and the mean
    chance that it is at least as close as the human.
    """
    known = ~np.isnan(closer)
    known &= sums_by(rater, known)[rater] >= LEAST_UNITS
    if not known.any():
        return np.nan, np.nan
    rater, weight = combine(rater[known])[0], weight[known]
    closer = closer[known].round(9)
    total = sums_by(rater, weight)
    lead = -np.sign(closer)
    mean_lead = sums_by(rater, weight * lead) / total
    cell, example = combine(rater, cluster[known])
    clusters = np.bincount(rater[example])
    scatter = sums_by(rater[example], sums_by(cell, weight * (lead - mean_lead[rater])) ** 2)
    se = np.sqrt(ratio(scatter * clusters, clusters - 1)) / total
    p = np.sort(special.stdtr(clusters - 1, (mean_lead - EPSILON) / np.maximum(se, 1e-12)))
    order = np.arange(1, len(p) + 1)
    rejected = order[p <= level * order / len(p) / (1 / order).sum()].max(initial=0)
    return rejected / len(p), float(np.mean(sums_by(rater, weight * (closer >= 0)) / total))
