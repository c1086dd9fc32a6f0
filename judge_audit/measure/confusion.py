"""Recall, precision and kappa between two sets of classes, with intervals that hold when a class is rare.

Nothing here depends on how the classes are numbered.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from judge_audit.measure.arrays import Floats, Ints, combine, ratio, sums_by
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval
from judge_audit.measure.shares import share


def recall_and_precision(
    said: Ints, truth: Ints, classes: int, weight: Floats, cluster: Ints, level: Ints, levels: int
) -> tuple[Interval, Interval]:
    """By level and class: the share of the true class that was said, and the share of what was said that is true.

    >>> said, truth, ones = np.array([0, 1, 1, 1]), np.array([0, 0, 1, 1]), np.ones(4)
    >>> recall, precision = recall_and_precision(said, truth, 2, ones, np.arange(4), np.zeros(4, int), 1)
    >>> recall.estimate.ravel().tolist(), precision.estimate.ravel().round(2).tolist()
    ([0.5, 1.0], [1.0, 0.67])
    """
    heaviest = np.zeros((levels, classes))  # of the rows for which each class was said
    np.maximum.at(heaviest, (level, said), weight)
    second, first = np.sort(heaviest)[:, -2:].T
    heaviest_other = np.where(heaviest == first[:, None], second[:, None], first[:, None])
    is_right, its, other = (said == truth)[:, None] * 1.0, heaviest.reshape(-1, 1), heaviest_other.reshape(-1, 1)
    return (
        share(is_right, weight, cluster, level * classes + truth, levels=levels * classes, unseen=(other, its)),
        share(is_right, weight, cluster, level * classes + said, levels=levels * classes, unseen=(its, its)),
    )


@dataclass(frozen=True)
class ClassAgreement:
    """How often two raters agree, and how often each gives each class. Arrays start with resamples × levels."""

    observed: Floats
    first: Floats
    second: Floats
    rows: Floats

    @classmethod
    def of(cls, boot: ClusterBootstrap, first: Floats, second: Floats, weight: Floats, by: Ints, seed: int) -> Self:
        """`first` and `second` are rows × classes, and hold shares of votes. Rows where either is NaN are left out.

        A bootstrap cannot draw a kind of row that the sample lacks. So each resample also gets about one imagined
        row that agrees and one that does not, spread evenly over the classes. With two classes that is as much as
        Jeffreys' prior adds.
        """
        known = ~np.isnan(first[:, 0] + second[:, 0])
        first, second, weight = np.nan_to_num(first), np.nan_to_num(second), weight * known
        agree, classes = np.vecdot(first, second), first.shape[1]
        sums = boot.sums(np.c_[agree, first, second] * weight[:, None], by)
        agreeing, firsts, seconds = sums[..., 0], sums[..., 1 : 1 + classes], sums[..., 1 + classes :]

        imagined = np.random.default_rng(seed).gamma(1, size=(2, len(sums), 1, 1)) / classes
        imagined[:, 0] = 0
        rights, wrongs = imagined * _imagined_weights(first, second, agree, weight, boot.cluster, by)[:, None]
        as_another_class = (wrongs.sum(axis=-1, keepdims=True) - wrongs) / (classes - 1)
        firsts, seconds = firsts + rights + wrongs, seconds + rights + as_another_class
        rows = sums_by(by, known)
        total = np.where(rows > 0, firsts.sum(axis=-1), np.nan)
        return cls(
            (agreeing + rights.sum(axis=-1)) / total, firsts / total[..., None], seconds / total[..., None], rows
        )

    @property
    def kappa(self) -> Floats:
        """Cohen's kappa. Where both always give one class it is 0: nothing beat chance."""
        by_chance = np.vecdot(self.first, self.second)
        kappa: Floats = (self.observed - by_chance).round(12) / np.maximum(1 - by_chance, 1e-12)
        return kappa

    def alpha(self, values_per_row: int = 2) -> Floats:
        """Krippendorff's nominal alpha. A row holds two values, or one where each rating has its own row."""
        pooled = (self.first + self.second) / 2
        by_chance = np.vecdot(pooled, pooled)
        return 1 - ratio(1 - self.observed, (1 - by_chance).round(12)) * (1 - ratio(1, values_per_row * self.rows))


def _imagined_weights(first: Floats, second: Floats, agree: Floats, weight: Floats, cluster: Ints, by: Ints) -> Floats:
    """For a right row and a wrong one, by level and class: the usual weight of a row that was given that class.

    Rows come in runs. So a right one weighs at least as much as that class does in any one cluster, and a wrong one
    as much as the errors do, or the second class: a whole run of failures might have been missed.
    """
    of_a_row = ratio(*(np.array([sums_by(by, power * votes) for votes in first.T]).T for power in (weight**2, weight)))
    of_any_row = ratio(sums_by(by, weight), sums_by(by, weight > 0))
    cell, example = combine(by, cluster)
    in_a_cluster = np.array([sums_by(cell, weight * values) for values in (*second.T, 1 - agree)]).T
    most = np.zeros((len(of_any_row), in_a_cluster.shape[1]))
    np.maximum.at(most, by[example], in_a_cluster)
    usual = np.where(np.isnan(of_a_row), of_any_row[:, None], of_a_row)
    of_a_class, of_errors = most[:, :-1], most[:, -1:]
    of_a_missed_run = np.sort(of_a_class)[:, -2:-1]
    return np.array([np.fmax(usual, of_a_class), np.fmax(usual, np.maximum(of_errors, of_a_missed_run))])
