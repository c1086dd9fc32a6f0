"""Prediction-powered means of a finite pool, from labels drawn in batches with known probabilities.

A mean is that of the predictions, plus the weighted errors of those that have a label (Angelopoulos et al.
2023). Poor predictions cost precision, never validity, provided that none has seen its own label.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Floats, Ints, ratio

_BORROWED_LABELS = 10
"""A mean's own residuals are pooled with the expected spread, as if that were this many more labels."""


def sequential_weights(left: Ints, probability: Floats, worth: Floats) -> Floats:
    """Weights that keep sums unbiased when each batch's probabilities depend on the earlier labels.

    Every batch gives an estimate by itself: what was known before it, plus its own draws over their
    probabilities. The weights average those estimates, each by its batch's `worth`, levelled so that uniform
    batches give equal weights (Farquhar et al. 2021).

    `left` is the last batch, counted from 0, in which a unit could be drawn: −1 for a unit known from the
    start, and `len(worth)` for one that is still open. `probability` is NaN for a unit that was not drawn.

    >>> left = np.array([0, 1, 2, 2, 2, 2, -1])
    >>> sequential_weights(left, np.array([1 / 6, 1 / 5, *[np.nan] * 5]), np.ones(2)).round(9).tolist()
    [3.0, 3.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    """
    leaving = np.bincount(left + 1, minlength=len(worth) + 2)
    drawn = np.bincount(left + 1, ~np.isnan(probability), minlength=len(worth) + 2)[1:-1]
    frame = (len(left) - np.cumsum(leaving))[:-2]
    share = np.nan_to_num(ratio(worth * (drawn > 0), frame * np.maximum(frame - drawn, 1e-9)))
    share = np.r_[0, np.nan_to_num(ratio(share, share.sum())), 0]
    weights = np.nan_to_num(share[left + 1] / probability) + 1 - np.cumsum(share)[left + 1]
    return np.where(left < len(worth), np.maximum(weights, 0), 0.0)


def tune_power(labels: Floats, predictions: Floats, weights: Floats) -> Floats:
    """Shrink predictions toward the labels' mean as far as lowers the variance, as PPI++ does.

    The arrays cover the pool, and `labels` is NaN where there is none.
    """
    known = np.flatnonzero(~np.isnan(labels) & (weights > 0))
    if not len(known):
        return predictions
    weight = weights[known]
    centre, usual = (np.average(values[known], weights=weight) for values in (labels, predictions))
    lift = predictions[known] - usual
    noise = weight * np.abs(weight - 1) + 1e-9
    power = ratio(noise @ ((labels[known] - centre) * lift), noise @ lift**2)
    tuned: Floats = predictions - usual
    tuned *= np.clip(np.nan_to_num(power), 0, 1)
    tuned += centre
    return tuned


@dataclass(frozen=True)
class Estimate:
    """Estimates, with what their intervals need."""

    value: Floats
    se: Floats
    freedom: Floats
    """Degrees of freedom for Student's t."""
    skew: Floats
    """The error's third moment over its variance."""

    def bounds(self, tail: Floats | float) -> tuple[Floats, Floats]:
        """The interval that leaves `tail` on each side.

        A sample that misses the rare large errors also looks too precise. So on the side of the long tail the
        variance is the one that goes with the bound itself, as in Wilson's interval.
        """
        quantile = -special.stdtrit(self.freedom, tail)
        below, above = (quantile**2 * np.maximum(side * self.skew, 0) / 2 for side in (-1, 1))
        half = quantile * self.se
        return self.value - below - np.hypot(half, below), self.value + above + np.hypot(half, above)


@dataclass(frozen=True)
class PoweredMeans(Estimate):
    covariance: Callable[[], sparse.csr_array]
    """Works out the covariances of the means, which only their differences need."""

    def differences(self, first: Ints, second: Ints) -> Estimate:
        """The means `first` minus the means `second`."""
        one, other = self.se[first] ** 2, self.se[second] ** 2
        shared = self.covariance()[first, second] if len(first) else np.zeros(0)
        freedom = ratio((one + other) ** 2, one**2 / self.freedom[first] + other**2 / self.freedom[second])
        return Estimate(
            self.value[first] - self.value[second],
            np.sqrt(np.maximum(one + other - 2 * shared, 0)),
            np.nan_to_num(freedom, nan=1),
            np.nan_to_num(ratio(self.skew[first] * one - self.skew[second] * other, one + other)),
        )


def powered_means(
    members: sparse.csr_array,
    labels: Floats,
    predictions: Floats,
    weights: Floats,
    spread: Floats,
    skew: Floats | float = 0.0,
    unseen: Floats | float = 0.0,
) -> PoweredMeans:
    """Estimate `members @ labels` for a pool whose `labels` are NaN where there is none.

    Args:
        members: a row of coefficients for each mean, whose sizes sum to 1.
        spread: the expected size of each prediction's error. A mean with few labels leans on it, since a
            handful of residuals often miss the rare large one.
        skew: the expected third moment of each error, over its variance.
        unseen: where the pool is itself a sample, one minus each unit's chance of being in it.
    """
    known = np.flatnonzero(~np.isnan(labels))
    labelled, error, excess = members[:, known], labels[known] - predictions[known], weights[known] - 1
    estimate = members @ predictions + labelled @ (weights[known] * error)

    # A unit with no label has an excess weight of −1, so only its expected error takes a pass over the pool.
    expected, elsewhere = (excess * spread[known]) ** 2, spread**2
    elsewhere[known] = 0
    sizes, squares = _with_values(members, np.abs(members.data)), _with_values(members, members.data**2)
    on_labels = labelled.power(2) @ expected
    on_all = on_labels + squares @ elsewhere
    count = np.nan_to_num(ratio(on_labels**2, labelled.power(4) @ expected**2))
    observed = np.nan_to_num(ratio(labelled.power(2) @ (excess * error) ** 2, on_labels))
    variance = on_all * (count * observed + _BORROWED_LABELS) / (count + _BORROWED_LABELS)
    # Where the weights do not add up to a mean's size, an error common to its units does not cancel.
    surplus = abs(labelled) @ weights[known] - sizes.sum(axis=1)
    variance += (surplus.round(12) * (sizes @ spread)) ** 2 / (count + 2)

    if np.any(unseen):
        value = predictions.copy()
        value[known] = labels[known]
        variance += (
            squares @ (unseen * (value**2 + elsewhere))
            - 2 * estimate * (members.multiply(sizes) @ (unseen * value))
            + estimate**2 * (squares @ np.broadcast_to(unseen, len(value)))
        )
    se = np.sqrt(np.maximum(variance, 0))

    third = labelled.power(3) @ (expected * excess * np.broadcast_to(skew, len(labels))[known])
    if np.any(skew):
        third -= _with_values(members, squares.data * members.data) @ (elsewhere * skew)

    def covariance() -> sparse.csr_array:
        own = elsewhere + unseen * spread**2
        own[known] += expected
        shared = _with_values(members, members.data * own[members.indices]) @ members.T
        rescale = sparse.diags_array(np.nan_to_num(ratio(se, np.sqrt(shared.diagonal()))))
        return sparse.csr_array(rescale @ shared @ rescale)

    freedom = np.minimum(count + _BORROWED_LABELS, max(len(known) - 1, 1))
    return PoweredMeans(estimate, se, freedom, np.nan_to_num(ratio(third, on_all)), covariance)


def _with_values(matrix: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """Other values in the same places. SciPy's own elementwise operations would copy the places too."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
