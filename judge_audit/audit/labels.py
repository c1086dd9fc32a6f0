"""The humans' answers on units with one outcome, beside the judges'. Ratings and pairs both come to this."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from judge_audit.judgments import Judgments, Outcome
from judge_audit.measure.agreement import Moments, pull_on_correlation
from judge_audit.measure.arrays import Floats, Ints, combine, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval
from judge_audit.measure.confusion import ClassAgreement
from judge_audit.measure.shares import TAIL

AFTER_CROSS_VALIDATION = 0.4
"""The share by which an upper bound moves out. It was set by simulation, where the lower bound held as it is."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledUnits:
    """Arrays have an entry for each labelled unit. Figures come for each `level`, such as a checklist's criteria."""

    judgments: Judgments
    reference: str
    """The name of the humans."""
    dimension: str
    outcome: Outcome
    unit: Ints
    truth: Floats
    """The humans' consensus, or NaN where they tie between classes."""
    judge_scores: Floats
    """Units × judges."""
    weight: Floats
    boot: ClusterBootstrap
    seed: int
    level: Ints
    level_names: list[str]

    @cached_property
    def cluster(self) -> Ints:
        return self.judgments.source[self.unit]

    @cached_property
    def votes(self) -> Floats:
        """Units × classes: the share of the humans who gave each."""
        return self.outcome.class_shares(self.truth)

    @cached_property
    def scatter(self) -> Floats:
        """The variance of a unit's labels around their mean."""
        return np.zeros(len(self.unit))

    @cached_property
    def pull(self) -> Floats:
        """Levels × 1: about how far one error moves a judge's agreement. NaN where the labels are all the same."""
        return pull_on_correlation(self.truth, self.weight, self.level)[:, None]

    def against(self, scores: Floats) -> Moments:
        """Resamples × levels × columns: the moments of each column of scores against one human."""
        return Moments.of(self.boot, scores, self.truth, self.weight, y_scatter=self.scatter, by=self.level)

    def by_class(self, values: Floats, stream: int = 0) -> ClassAgreement:
        """One judge's classes against one human's. Two that are compared need different random `stream`s."""
        shares = self.outcome.class_shares(values)
        return ClassAgreement.of(self.boot, shares, self.votes, self.weight, self.level, self.seed + stream)

    def agreement(self, scores: Floats, stream: int = 0) -> Floats:
        """Resamples × levels × columns: kappa against one human, with the offset removed where the outcome has one."""
        if self.outcome.is_graded:
            return self.against(scores).ordering
        return np.stack([self.by_class(column, stream).kappa for column in scores.T], axis=-1)

    def effective_sources(self, scores: Floats) -> Floats:
        """Levels × columns: how many sources of equal weight the scored units are worth."""
        return self.boot.effective_clusters(~np.isnan(scores) * self.weight[:, None], self.level)

    def agreement_interval(self, draws: Floats, sources: Floats, pull: Floats | None = None) -> Interval:
        """Resampling cannot doubt a flawless record, so no bound claims more than so many flawless sources could.

        Nor can it doubt a record of following none of a scale's few rarer labels. Give their `pull` on a correlation
        where the figure rests on only some of the units.
        """
        interval = self.boot.interval(draws, clusters=sources).around_estimate()
        low, high = np.minimum(interval.low, TAIL ** (1 / sources)), interval.high
        if self.outcome.is_graded:  # on classes, the resamples get imagined rows
            pull = self.pull if pull is None else pull
            high = np.maximum(high, 1 - TAIL ** np.nan_to_num(2 * pull, nan=np.inf))
        return replace(interval, low=low, high=high)

    def judges_interval(self, draws: Floats, sources: Floats) -> Interval:
        """The same with the judges on the last axis. A fit to all labels may do better than its parts seemed to."""
        interval = self.agreement_interval(draws, sources)
        is_fitted = np.isin(self.judgments.judges, self.judgments.cross_validated)
        further = is_fitted * AFTER_CROSS_VALIDATION * (interval.high - interval.estimate)
        return replace(interval, high=np.minimum(interval.high + further, 1))

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """By level and judge: the scored `units`, their `sources`, and what they are `worth` under their weights."""
        scored = ~np.isnan(self.judge_scores)
        cell, example = combine(self.level, self.cluster)
        weights = pd.DataFrame(scored * self.weight[:, None])
        columns: dict[str, ArrayLike] = {
            "units": pd.DataFrame(scored).groupby(self.level).sum(),
            "sources": pd.DataFrame(scored).groupby(cell).any().groupby(self.level[example]).sum(),
            "worth": ratio(weights.groupby(self.level).sum() ** 2, (weights**2).groupby(self.level).sum()).round(6),
        }
        return self.table({name: np.ravel(values) for name, values in columns.items()})

    def table(self, columns: dict[str, Floats]) -> pd.DataFrame:
        """A row for each level and judge, from columns in that order."""
        judges = self.judgments.judges
        keys = {"level": np.repeat(self.level_names, len(judges)), "judge": judges * len(self.level_names)}
        return pd.DataFrame(keys | columns)

    @cached_property
    def errors(self) -> Floats:
        """Units × judges: 1 where the judge is wrong, its severity allowed for, 0 where not, and NaN where unknown."""
        truth = self.truth[:, None]
        undecided = np.isnan(self.judge_scores + (truth if self.outcome.is_graded else self.outcome.class_of(truth)))
        scores = without_severity(self.outcome, self.judge_scores, self.truth, self.weight)
        return np.where(undecided, np.nan, self.outcome.disagreement(scores, truth) >= 0)

    @cached_property
    def stratum(self) -> Ints:
        """The humans' answer as one of a few groups. A judge's errors are often much commoner in one of them."""
        rounded = np.rint(4 * self.outcome.position(self.truth)) if self.outcome.is_graded else np.rint(self.truth)
        return np.unique(np.nan_to_num(rounded), return_inverse=True)[1]


def without_severity(outcome: Outcome, scores: Floats, truth: Floats, weight: Floats) -> Floats:
    """Units × judges: on a scale, each judge's scores less its mean difference from the humans."""
    if not outcome.is_graded:
        return scores
    gaps = scores - truth[:, None]
    severity = np.nan_to_num(ratio(weight @ np.nan_to_num(gaps), weight @ ~np.isnan(gaps)))
    return outcome.decide(scores - severity).round(9)
