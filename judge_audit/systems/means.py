"""Means of what humans would say of a pool's units, from the labels that there are and a forecast of the rest."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio, sums_by
from judge_audit.measure.estimates import BIAS, JointEstimate
from judge_audit.measure.ppi import Sample, powered_means, tune_power
from judge_audit.measure.sampling import raked
from judge_audit.systems.annotators import label_noise, leniency, uneven_leniency
from judge_audit.systems.borrowing import borrowed_bias
from judge_audit.systems.forecast import Forecast
from judge_audit.systems.labels import HumanSample
from judge_audit.systems.pool import Pool

BY_LABELS, BORROWED, BY_JUDGES = BASES = "labels", "borrowed", "judges"
"""What a figure rests on: labels of its own, the correction of other systems, or the judges alone."""
_BIAS_FREEDOM = 100


@dataclass(frozen=True)
class HumanMeans:
    """Means are distances from the middle of the scale, as shares of it."""

    pool: Pool
    humans: HumanSample
    expected: Forecast
    new_prompts: bool = True
    """Whether intervals speak of new prompts like the pool's, or only of the pool."""
    within: Bools | None = None
    """The units that the labels are to stand for. The default is all."""

    def of(self, members: sparse.csr_array, fitted: Floats | None = None) -> JointEstimate:
        """Estimate each row's mean. `members` and `fitted` are as in `powered_means`."""
        units = np.flatnonzero(np.bincount(members.indices, minlength=len(self.pool)))
        members = members[:, units]
        sample = Sample(*(getattr(self.sample, field.name)[units] for field in fields(Sample)))
        means = powered_means(
            members, sample, new_clusters=self.new_prompts, fitted=None if fitted is None else fitted[units]
        )
        covariance, freedom = means.covariance.copy(), means.freedom.copy()
        borrowed = members @ self._bias_by_system[units]
        covariance[BIAS] = (borrowed @ borrowed.T).toarray()
        covariance[BIAS] += uneven_leniency(members, sample.weights, self.leniency[units])
        freedom[BIAS] = _BIAS_FREEDOM
        variance = np.maximum(covariance.diagonal(axis1=1, axis2=2), 0)
        return replace(means, covariance=covariance, variance=variance, freedom=freedom)

    def values(self, members: sparse.csr_array) -> Floats:
        """The same means, without their errors."""
        values: Floats = members @ self.corrected
        return values

    def basis(self, members: sparse.csr_array) -> Ints:
        """For each row, the weakest thing that it rests on, as a place in `BASES`."""
        sizes = abs(members)
        return np.select([sizes @ self.by_judges > 0, sizes @ ~self.sample.represented > 0], [2, 1], 0)

    def is_known(self, members: sparse.csr_array) -> Bools:
        """Whether any judge or person has answered on a row's units."""
        known: Bools = abs(members) @ (self.humans.known | ~np.isnan(self.pool.panel)) > 0
        return known

    @cached_property
    def wanted(self) -> Bools:
        return np.ones(len(self.pool), bool) if self.within is None else self.within

    @cached_property
    def corrected(self) -> Floats:
        """Each unit's prediction, plus its weighted error. A sum of these estimates that of the labels."""
        sample = self.sample
        corrected: Floats = sample.predictions + sample.weights * np.nan_to_num(sample.labels - sample.predictions)
        return corrected

    @cached_property
    def by_judges(self) -> Bools:
        """The units of dimensions in which the labels stand for nothing else, so that the judges' answers must do."""
        pool, humans = self.pool, self.humans
        sampled = sums_by(pool.dimension, humans.known & (humans.weight > 1 + 1e-9)) > 0
        has_whole_group = sums_by(pool.dimension, humans.known & self._is_in_whole_group(humans.known)) > 0
        by_judges: Bools = ~(sampled | has_whole_group)[pool.dimension]
        return by_judges

    @cached_property
    def leniency(self) -> Floats:
        return leniency(self.pool, self.humans.votes) * ~self.by_judges

    @cached_property
    def sample(self) -> Sample:
        pool, humans, by_judges = self.pool, self.humans, self.by_judges
        labels = np.where(by_judges, pool.panel, humans.label)
        weights, represented = self._standing_for(labels, np.where(by_judges, 2.0, humans.weight))
        forecast = np.where(by_judges, 0.5, self.expected.mean)
        predictions = np.empty(len(pool))
        for part in pool.slices:
            system = pool.stratum[part] if self.expected.trained[part.start] and not pool.outcome.has_sides else None
            predictions[part] = tune_power(labels[part], forecast[part], weights[part], system)
        for classes in pool.partitions:
            shares = [predictions[pool.slices[dimension]] for dimension in classes]
            total = np.sum(shares, axis=0)
            for share in shares:
                share += (1 - total) / len(shares)
        # Where nothing stands for a unit that no judge answered, it could be anything.
        unjudged = np.isnan(pool.panel) & np.isnan(labels) & (by_judges | ~represented)
        return Sample(
            labels=labels - 0.5,
            predictions=predictions - 0.5,
            weights=weights,
            spread=self.expected.spread,
            cluster=pool.source,
            represented=represented,
            unanswered=np.where(unjudged, 1, humans.unanswered * ~by_judges),
            reach=self._reach(labels),
            noise=label_noise(pool, humans.votes, self.expected.spread) * ~by_judges,
        )

    def _is_in_whole_group(self, known: Bools) -> Bools:
        """Whether each unit belongs to a system that is labelled throughout."""
        whole: Bools = self.pool.groups @ ((~known & self.wanted) @ self.pool.groups == 0) > 0
        return whole & self.wanted

    def _standing_for(self, labels: Floats, weights: Floats) -> tuple[Floats, Bools]:
        """Weights that add up to each system's size, and the units that they account for."""
        pool, groups, wanted = self.pool, self.pool.groups, self.wanted
        known = ~np.isnan(labels) & wanted
        excess = np.where(known & ~self._is_in_whole_group(known), weights - 1, 0)
        others = np.where(excess > 1e-9, excess, 0) * pool.weight
        represented = known | (wanted & (groups @ (others @ groups == 0) == 0))
        own = known + np.minimum(excess, 0) * (groups @ (others @ groups == 0) == 0)
        others = raked(others, groups, ((represented - own) * pool.weight) @ groups)
        # A handful of labels is too few to rescale system by system, so those keep the weights that they came with.
        as_given = ~self.expected.trained & ~self.by_judges & (self.within is None)
        return np.where(as_given, weights * known, own + others / pool.weight), represented

    def _reach(self, labels: Floats) -> Floats:
        """1 where labels lie at the ends of their scale, and less as they keep together: a beta distribution's skew."""
        pool, known = self.pool, ~np.isnan(labels)
        count, mean = sums_by(pool.dimension, known)[pool.dimension], pool.mean_of(labels)
        between_ends = np.nan_to_num(count * pool.mean_of(labels * (1 - labels)))
        dispersion = 1 - ratio(between_ends, np.nan_to_num(count * mean * (1 - mean)) + 1)
        reach: Floats = 2 * dispersion / (1 + dispersion)
        return reach

    @cached_property
    def _bias_by_system(self) -> sparse.csr_array:
        """Units × systems: the size of the bias that a unit takes from a system with no labels.

        One system's bias is taken to go the same way in every dimension.
        """
        pool, sample = self.pool, self.sample
        lacking = ~sample.represented & ~self.by_judges & self.wanted
        size = np.zeros((len(pool.outcomes), len(pool.systems) + 1))
        for dimension, part in enumerate(pool.slices):
            if lacking[part].any():
                predictions = sample.predictions[part] + 0.5
                size[dimension] = borrowed_bias(pool, dimension, self.humans.label[part], predictions, lacking[part])
        unlabelled = (sample.weights > 1 + 1e-9) @ pool.groups == 0
        signs = sparse.coo_array(
            sparse.hstack([pool.sides, sparse.csr_array(np.diff(pool.sides.indptr)[:, None] == 0)])
        )
        unit, system = signs.coords
        sizes = (size * unlabelled.reshape(size.shape))[pool.dimension[unit], system] * lacking[unit]
        return sparse.csr_array((signs.data * sizes, (unit, system)), shape=signs.shape)
