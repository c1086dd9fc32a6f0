"""What it matters who gave the labels: annotators' noise, and their leniency."""

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.judgments.verdicts import UNNAMED
from judge_audit.measure.arrays import Floats, means_by, ratio, sums_by
from judge_audit.systems.pool import Pool

_FEWEST_REPEATS = 10
_CLEAR = 2.0
"""Standard errors."""


def label_noise(pool: Pool, votes: pd.DataFrame, spread: Floats) -> Floats:
    """The variance that each unit's label would have between annotators.

    It is measured on units that have several votes. Where there are few, all of the forecast's error (`spread`) may
    be noise. A lone annotator's labels are the truth.
    """
    unit, position = votes["unit"].to_numpy(int), votes["position"].to_numpy(float)
    dimension, dimensions = pool.dimension[unit], len(pool.outcomes)
    cast = np.bincount(unit, minlength=len(pool))
    squares = sums_by(dimension, (position - means_by(unit, position, len(pool))[unit]) ** 2, dimensions)
    repeats = sums_by(pool.dimension, np.maximum(cast - 1, 0), dimensions)
    people = votes["annotator"].groupby(dimension).nunique().reindex(range(dimensions), fill_value=0).to_numpy()
    otherwise = np.where((people > 1) | (repeats > 0), means_by(pool.dimension, spread**2), 0)
    noise = np.where(repeats >= _FEWEST_REPEATS, ratio(squares, repeats), otherwise)
    return np.nan_to_num(ratio(noise[pool.dimension], cast))


def leniency(pool: Pool, votes: pd.DataFrame) -> Floats:
    """How far each unit's label is raised by who gave it, against the mean of its dimension's annotators.

    An annotator's leniency is the mean of their votes less the judges' scores, where that is clear. Sides are
    shuffled, so pairs have none.
    """
    votes = votes[votes["annotator"] != UNNAMED]
    if pool.outcome.has_sides or votes["annotator"].nunique() < 2:
        return np.zeros(len(pool))
    unit = votes["unit"].to_numpy(int)
    dimension, gap = pool.dimension[unit], votes["position"].to_numpy(float) - pool.filled_panel[unit]
    gap -= means_by(dimension, gap)[dimension]
    person, people = pd.factorize(pd.factorize(votes["annotator"])[0] * len(pool.outcomes) + dimension)
    its_dimension = people % len(pool.outcomes)
    offset, variance = means_by(person, gap), means_by(dimension, gap**2)[its_dimension] / np.bincount(person)
    offset *= offset**2 > _CLEAR**2 * variance
    offset -= means_by(its_dimension, offset)[its_dimension]
    return np.nan_to_num(means_by(unit, offset[person], len(pool)))


def uneven_leniency(members: sparse.csr_array, weights: Floats, raised: Floats) -> Floats:
    """The covariance that stands for what each mean gains from its own mix of annotators. An even mix has none."""
    gain = members @ (weights * raised)
    return np.outer(gain, gain)
