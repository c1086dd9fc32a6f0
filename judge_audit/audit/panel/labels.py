"""The human labels that judges are held against, and whether groups of humans can be pooled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments import Outcome, RatingJudgments
from judge_audit.measure.agreement import Moments, others
from judge_audit.measure.arrays import Floats, Ints, combine, means_by
from judge_audit.measure.bootstrap import ClusterBootstrap

MOST_GROUPS = 12


@dataclass(frozen=True, eq=False)
class HumanLabels:
    """Some humans' ratings. Arrays have one entry per labelled unit, apart from `place`."""

    judgments: RatingJudgments
    name: str
    ratings: pd.DataFrame
    place: Ints
    """For each rating, its unit's position in `unit`."""
    unit: Ints
    mean: Floats
    scatter: Floats
    """The variance of a unit's labels around their mean."""
    weight: Floats
    seed: int

    @classmethod
    def of(cls, judgments: RatingJudgments, name: str, ratings: pd.DataFrame, seed: int) -> "HumanLabels":
        unit, place = np.unique(ratings["unit"], return_inverse=True)
        score = ratings["score"].to_numpy()
        mean = means_by(place, score)
        scatter = means_by(place, (score - mean[place]) ** 2)
        return cls(judgments, name, ratings, place, unit, mean, scatter, means_by(place, ratings["weight"]), seed)

    def by_dimension(self) -> Iterator[tuple[str, "HumanLabels"]]:
        """The labels of each dimension that has any."""
        for dimension, ratings in self.ratings.groupby("dimension"):
            yield str(dimension), HumanLabels.of(self.judgments, self.name, ratings, self.seed)

    @property
    def outcome(self) -> Outcome:
        """The outcome of one dimension's labels."""
        return self.judgments.outcomes[self.ratings["dimension"].iloc[0]]

    @cached_property
    def cluster(self) -> Ints:
        return self.judgments.source[self.unit]

    @cached_property
    def boot(self) -> ClusterBootstrap:
        return ClusterBootstrap(self.cluster, seed=self.seed)

    @cached_property
    def judge_scores(self) -> Floats:
        return self.judgments.value[self.unit]

    def against(self, scores: Floats, by: Ints | None = None) -> Moments:
        """The moments of each column of scores against one human."""
        return Moments.of(self.boot, scores, self.mean, self.weight, y_scatter=self.scatter, by=by)

    @cached_property
    def rest(self) -> tuple[Floats, Floats]:
        """For each rating, the mean and the variance of the other humans on its unit."""
        return others(self.place, self.ratings["score"].to_numpy())

    @cached_property
    def rating_boot(self) -> ClusterBootstrap:
        """The resamples of `boot`, with a row per rating."""
        return ClusterBootstrap(self.cluster[self.place], seed=self.seed)

    def among_themselves(self, by: Ints | None = None) -> Moments:
        """The moments of one human against another."""
        score, weight = self.ratings["score"].to_numpy(), self.weight[self.place]
        level = None if by is None else by[self.place]
        return Moments.of(self.rating_boot, score, self.rest[0], weight, y_scatter=self.rest[1], by=level)

    def sources(self, level: Ints) -> Ints:
        """Levels × judges: in how many sources the judge scored a labelled unit."""
        cell, example = combine(level, self.cluster)
        scored = pd.DataFrame(~np.isnan(self.judge_scores)).groupby(cell).any()
        return scored.groupby(level[example]).sum().to_numpy(int)

    @property
    def overlap(self) -> int:
        """How many units have two labels or more."""
        return int((np.bincount(self.place) > 1).sum())


def compare_groups(judgments: RatingJudgments, bar: float, seed: int) -> tuple[list[HumanLabels], pd.DataFrame]:
    """The labels of each of the largest groups of humans, and the agreement between every two of them."""
    humans = judgments.ratings[judgments.ratings["panel"] == "human"]
    largest = humans["rater_group"].value_counts().iloc[:MOST_GROUPS]
    names = sorted(largest.index[largest > 0])
    groups = [HumanLabels.of(judgments, name, humans[humans["rater_group"] == name], seed) for name in names]
    rows = [row for pair in combinations(groups, 2) if (row := _compare(*pair, bar))]
    table = pd.DataFrame(rows, columns=["group", "other", "units", "between", "low", "high", "within", "disagree"])
    return groups, table


def _compare(first: HumanLabels, second: HumanLabels, bar: float) -> tuple[object, ...] | None:
    """Groups disagree when they surely agree less than half as well with each other as one does within itself.

    With no overlap within either, twice the bar for a pass stands in for that, up to 0.6.
    """
    shared, here, there = np.intersect1d(first.unit, second.unit, return_indices=True)
    if len(shared) < LEAST_UNITS:
        return None
    dimension = combine(first.judgments.dimension[shared])[0]
    boot, weight = ClusterBootstrap(first.cluster[here], seed=first.seed), first.weight[here]
    moments = Moments.of(
        boot, first.mean[here], second.mean[there], weight, y_scatter=second.scatter[there], by=dimension
    )
    spread = moments.var_x + moments.var_y + boot.means(first.scatter[here], weight, dimension)
    if not np.nansum(spread[0]) > 0:
        return None
    between = boot.interval(2 * np.nansum(moments.cov, 1) / np.maximum(np.nansum(spread, 1), 1e-12))
    insides = [
        [part.among_themselves().ordering[0] for _, part in group.by_dimension() if part.overlap >= LEAST_UNITS]
        for group in (first, second)
    ]
    within = max((float(np.mean(inside)) for inside in insides if inside), default=np.nan)
    expected = min(2 * bar, 0.6) if np.isnan(within) else within
    figures = map(float, (between.estimate, between.low, between.high))
    return first.name, second.name, len(shared), *figures, within, bool(between.high < expected / 2)
