"""Prediction-powered means, from labels drawn with known probabilities out of a pool of clustered units.

A mean is that of the predictions, plus the weighted errors of those that have a label (Angelopoulos et al.
2023). Poor predictions cost precision, never validity, provided that none has seen its own label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from judge_audit.measure.arrays import Bools, Floats, Ints, means_by, ratio, sums_by
from judge_audit.measure.estimates import JointEstimate

_COMMON_POWER_SD, _OWN_POWER_SD = 0.5, 0.15
_EXPECTED_LABELS = 6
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


def tune_power(labels: Floats, predictions: Floats, weights: Floats, group: Ints | None = None) -> Floats:
    """Shrink predictions toward the labels' mean as far as lowers the variance, as PPI++ does.

    The arrays cover the pool, and `labels` is NaN where there is none. Within each `group`, such as a system, the
    predictions' ups and downs get a power of their own, as far as its labels call for one.
    """
    known = np.flatnonzero(~np.isnan(labels) & (weights > 0))
    if not len(known):
        return predictions
    weight = weights[known]
    centre, usual = (np.average(values[known], weights=weight) for values in (labels, predictions))
    lift = predictions[known] - usual
    noise = weight * np.abs(weight - 1) + 1e-9
    power = float(np.clip(np.nan_to_num(ratio(noise @ ((labels[known] - centre) * lift), noise @ lift**2)), 0, 1))
    tuned: Floats = centre + power * (predictions - usual)
    if group is not None:
        group = np.unique(group, return_inverse=True)[1]
        own = _powers(labels[known], predictions[known], noise / noise.mean(), group[known], group.max() + 1, power)
        tuned += (own[group] - power) * (predictions - means_by(group, predictions)[group])
    return tuned


def _powers(labels: Floats, predictions: Floats, weight: Floats, group: Ints, groups: int, overall: float) -> Floats:
    """Each group's slope of labels on predictions, shrunk toward the groups' common one, and that toward `overall`."""
    size = sums_by(group, weight, groups)
    x, y = (v - ratio(sums_by(group, weight * v, groups), size)[group] for v in (predictions, labels))
    xy, xx, yy = (sums_by(group, weight * product, groups) for product in (x * y, x * x, y * y))
    doubt = yy.sum() / size.sum() / _COMMON_POWER_SD**2 + 1e-12
    common = np.clip((xy.sum() + doubt * overall) / (xx.sum() + doubt), 0, 1)
    misfit = yy - np.clip(np.nan_to_num(ratio(xy, xx)), 0, 1) * xy
    doubts = (misfit + misfit.sum() / size.sum() / 5) / (size + 1 / 5) / _OWN_POWER_SD**2 + 1e-12
    powers: Floats = np.clip((xy + doubts * common) / (xx + doubts), 0, 1)
    return powers


@dataclass(frozen=True)
class Sample:
    """A pool's units. Labels and predictions lie between −½ and ½, so that a negative coefficient mirrors them."""

    labels: Floats
    """NaN where there is none."""
    predictions: Floats
    weights: Floats
    """How many units each label stands for, and 0 where there is none."""
    spread: Floats
    """The expected size of each prediction's error. A mean with few labels leans on it."""
    cluster: Ints
    """Units in one cluster, such as a prompt, are not independent."""
    represented: Bools
    """Whether a unit has a label, or labels stand for it. The others rest on their predictions alone."""
    unanswered: Floats
    """How many units each stands for, where its label was asked for and not given."""
    reach: Floats
    """How far a rare error goes, as a share of the way to the end of the scale."""
    noise: Floats
    """The variance of each label between annotators."""


def powered_means(
    members: sparse.csr_array, sample: Sample, *, new_clusters: bool = True, fitted: Floats | None = None
) -> JointEstimate:
    """Estimate `members @ labels`, where each row of `members` has coefficients whose sizes sum to 1.

    Args:
        new_clusters: the pool is a sample of clusters, and the means wanted are those of all such clusters.
        fitted: what a model with no more parameters than there are rows expects of each unit. The estimates are
            then those of the mean residuals, from which the model's own errors follow.
    """
    means = _Means(members, sample, fitted)
    covariance = np.array([means.from_labels, means.from_clusters if new_clusters else means.from_annotators])
    covariance = np.concatenate([covariance, np.zeros_like(covariance[:1])])
    hidden, hidden_se = means.hidden()
    errors = means.pulls if new_clusters else means.scaled(means.excess * means.error)
    return JointEstimate(
        value=means.value,
        variance=np.maximum(covariance.diagonal(axis1=1, axis2=2), 0),
        freedom=np.maximum([means.label_freedom, means.clusters - 1, np.ones(len(means.value))], 1),
        third=_sum_of_powers(errors, 3),
        rare=means.rare(new_clusters),
        hidden=hidden,
        hidden_se=hidden_se,
        covariance=covariance,
    )


class _Means:
    """The steps of `powered_means`."""

    def __init__(self, members: sparse.csr_array, sample: Sample, fitted: Floats | None) -> None:
        members = members.sorted_indices()  # its places are shared below, and SciPy would sort them in place
        self.members, self.sample = members, sample
        self.sizes, self.squares = _with_values(members, np.abs(members.data)), _with_values(members, members.data**2)
        self.known = ~np.isnan(sample.labels)
        self.error = np.where(self.known, sample.labels - sample.predictions, 0)
        self.excess = sample.weights - 1
        self.uncorrected = sample.predictions if fitted is None else sample.predictions - fitted
        self.corrected = self.uncorrected + sample.weights * self.error
        self.value: Floats = members @ self.corrected
        self.unseen = np.sqrt(np.maximum(sample.weights * self.excess, 0))
        """A label's error times this, squared, is its part in the variance that comes from sampling labels."""

        self.cluster = sample.cluster
        self.is_clustered = np.bincount(self.cluster).max(initial=0) > 1
        self.clusters = np.nan_to_num(ratio(1, _sum_of_powers(self.summed(self.sizes), 2)), nan=1)

    @cached_property
    def in_cluster(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(self.cluster)), self.cluster, np.arange(len(self.cluster) + 1)))

    def summed(self, by_unit: sparse.csr_array) -> sparse.csr_array:
        """Rows × units, summed to rows × clusters."""
        return sparse.csr_array(by_unit @ self.in_cluster) if self.is_clustered else by_unit

    def scaled(self, values: Floats) -> sparse.csr_array:
        """Means × units: each coefficient times its unit's value."""
        scaled = _with_values(self.members.copy(), self.members.data * values[self.members.indices])
        scaled.eliminate_zeros()
        return scaled

    def deviations(self, values: Floats) -> Floats:
        """For each coefficient, how far its unit pulls the mean of `values`."""
        means = np.repeat(self.members @ values, np.diff(self.members.indptr))
        deviations: Floats = self.members.data * values[self.members.indices] - self.sizes.data * means
        return deviations

    def by_cluster(self, values: Floats) -> sparse.csr_array:
        """Means × clusters: how far each cluster pulls the mean of `values`, with Bessel's correction."""
        bessel = np.sqrt(self.clusters / np.maximum(self.clusters - 1, 1e-9))
        deviations = self.deviations(values) * np.repeat(bessel, np.diff(self.members.indptr))
        return self.summed(_with_values(self.members, deviations))

    @cached_property
    def pulls(self) -> sparse.csr_array:
        return self.by_cluster(self.corrected)

    @cached_property
    def together(self) -> float:
        """0 where units got their labels independently, and 1 where whole clusters did."""
        return float(self._drawn_whole(sparse.csr_array(np.ones((1, len(self.cluster)))))[0])

    @cached_property
    def own_together(self) -> Floats:
        """The same among each mean's own units, which an item's dimensions can be while a prompt's systems are not."""
        return np.maximum(self._drawn_whole(_with_values(self.members, np.ones(self.members.nnz))), self.together)

    def _drawn_whole(self, units: sparse.csr_array) -> Floats:
        """For each row of units: how often two in a cluster both have labels, from by chance (0) to always (1)."""
        weights, present = self.sample.weights, self.sample.represented * 1.0
        if (weights <= 1).all() or not self.is_clustered:
            return np.zeros(units.shape[0])

        def by_cluster(values: Floats) -> sparse.csr_array:
            marked = _with_values(units.copy(), values[units.indices])
            marked.eliminate_zeros()
            return self.summed(marked)

        size = by_cluster(present)
        by_chance = _sum_of_powers(size, 2) - units @ present
        seen = _sum_of_powers(by_cluster(weights), 2) - units @ weights**2
        if_whole = by_cluster(weights**2).multiply(size).sum(axis=1) - units @ (weights**2 * present)
        share = ratio(1 - ratio(by_chance, seen.round(9)), (1 - ratio(by_chance, if_whole.round(9))).round(9))
        return np.nan_to_num(share).clip(0, 1)

    def as_sampled(self, errors: Floats) -> Floats:
        """The covariance of sums of these errors, which are related within a cluster as far as it was drawn whole."""
        scaled = self.scaled(errors)
        alone, clustered = _gram(scaled), _gram(self.summed(scaled))
        further = (self.own_together - self.together) * np.maximum((clustered - alone).diagonal(), 0)
        covariance: Floats = alone + self.together * (clustered - alone) + np.diag(further)
        return covariance

    @cached_property
    def expected(self) -> Floats:
        """The expected size of each unit's part in the error. One with no label has an excess weight of −1."""
        expected: Floats = self.excess * self.sample.spread
        return expected

    @cached_property
    def label_count(self) -> Floats:
        """How many equally weighted labels each mean's are worth."""
        return _effective_count(self.scaled(self.expected * self.known).power(2))

    @cached_property
    def label_freedom(self) -> Floats:
        in_clusters = _effective_count(self.summed(self.scaled(self.expected * self.known).power(2)))
        own = (1 - self.own_together) * self.label_count + self.own_together * in_clusters
        freedom: Floats = np.minimum(own + _EXPECTED_LABELS, self.known.sum() - 1)
        return freedom

    @cached_property
    def from_labels(self) -> Floats:
        """The covariance about the pool's own means: the errors seen, pooled with those expected."""
        represented = self.sample.represented
        on_labels, on_all = (self.squares @ (self.expected**2 * units) for units in (self.known, represented))
        trust = self.label_count / (self.label_count + _EXPECTED_LABELS)
        seen, unseen = np.sqrt(trust * np.nan_to_num(ratio(on_all, on_labels))), np.sqrt(1 - trust)
        covariance: Floats = (
            np.outer(seen, seen) * self.as_sampled(self.excess * self.error)
            + np.outer(unseen, unseen) * _gram(self.scaled(self.expected * represented))
            + _gram(self.scaled(self.expected * ~represented))
        )
        return covariance

    @cached_property
    def from_clusters(self) -> Floats:
        """The covariance that would remain if every unit had a label.

        It is the clustered covariance of the corrected values, less the part that comes from sampling labels.
        With few labels that difference is noisy, so it is raised to what the labels and predictions show by themselves.
        """
        remainder = _gram(self.pulls) - self.as_sampled(self.unseen * self.error)
        is_sampled = bool((self.excess * self.error).any())
        least = _gram(self.by_cluster(self.uncorrected + self.error)) if is_sampled else remainder
        above = remainder - least
        # The excess counts for each mean where it is positive, with correlations that a covariance can have.
        size = np.sqrt(np.maximum(above.diagonal(), 0))
        covariance: Floats = least + np.clip(above, -np.outer(size, size), np.outer(size, size))
        return covariance + np.diag((self.clusters < 1 + 1e-9) / 4)  # one cluster says nothing of others

    @cached_property
    def from_annotators(self) -> Floats:
        """The covariance that would remain in this pool if every unit had a label."""
        return _gram(self.scaled(np.sqrt(self.sample.weights * self.sample.noise)))

    def distances(self, values: Floats) -> tuple[Floats, Floats]:
        """For each coefficient, how far its unit's value is from the end that lowers the mean, and from the other."""
        signed = np.sign(self.members.data) * np.clip(values, -0.5, 0.5)[self.members.indices]
        return 0.5 + signed, 0.5 - signed

    def total(self, values: Floats) -> Floats:
        """For each mean, the sum of a value given for each of its coefficients."""
        return _sum_of_powers(_with_values(self.members, values), 1)

    def rare(self, new_clusters: bool) -> Floats:
        """How far one label with a rare error would move each mean down, and up."""
        sample, unit = self.sample, self.members.indices
        leverage = self.squares @ ((sample.weights**2 if new_clusters else self.unseen**2) + ~sample.represented)
        reach = self.sizes @ sample.reach
        distances = self.distances(sample.predictions)
        sizes = [ratio(self.total(self.sizes.data * way**2), self.total(self.sizes.data * way)) for way in distances]
        rare: Floats = leverage * reach * np.nan_to_num(sizes)
        if not new_clusters or not self.is_clustered:
            return rare
        # Errors come a cluster at a time as far as the data show it, or while they show too few to tell.
        stands_for = _with_values(self.members, self.sizes.data * (sample.weights + ~sample.represented)[unit])
        cluster_size = ratio(_sum_of_powers(self.summed(stands_for), 2), _sum_of_powers(stands_for, 2))
        clustered, alone = _sum_of_powers(self.pulls, 2), self.deviations(self.corrected)
        design_effect = ratio(clustered + cluster_size * rare**2, self.total(alone**2) + rare**2)
        return rare * np.nan_to_num(np.clip(design_effect, 1, cluster_size), nan=1)

    def hidden(self) -> tuple[Floats, Floats]:
        """How far each mean would move if every missing answer were the worst, or the best, and its error."""
        if not self.sample.unanswered.any():
            return np.zeros((2, len(self.value))), np.zeros((2, len(self.value)))
        stands_for = self.sample.unanswered[self.members.indices]
        mean_error = np.repeat(self.members @ (self.sample.weights * self.error), np.diff(self.members.indptr))
        down, up = self.distances(self.sample.predictions)
        moves = self.sizes.data * stands_for * np.clip([down + mean_error, up - mean_error], 0, 1)
        # An exported label carries the unanswered tasks that are like it, each of about its own weight.
        tasks = np.fmax(ratio(self.sample.unanswered, self.sample.weights), 1)[self.members.indices]
        errors = np.sqrt([self.total(move**2 / tasks) for move in moves])
        return np.array([self.total(move) for move in moves]), errors


def _sum_of_powers(rows: sparse.csr_array, power: int) -> Floats:
    """SciPy's own `power` would first sort each row."""
    sums: Floats = _with_values(rows, rows.data**power) @ np.ones(rows.shape[1])
    return sums


def _gram(rows: sparse.csr_array) -> Floats:
    products: Floats = (rows @ rows.T).toarray()
    return products


def _effective_count(parts: sparse.csr_array) -> Floats:
    """How many equal parts each row's are worth (Kish 1965)."""
    return np.nan_to_num(ratio(parts.sum(axis=1) ** 2, _sum_of_powers(parts, 2)))


def _with_values(matrix: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """Other values in the same places. SciPy's own elementwise operations would copy the places too."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
