"""The humans' ratings that judges are held against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.audit.labels import LabelledUnits
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.agreement import others
from judge_audit.measure.arrays import Floats, Ints, means_by, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap


@dataclass(frozen=True, eq=False, kw_only=True)
class HumanLabels(LabelledUnits):
    """Labelled units, with the ratings behind them."""

    judgments: RatingJudgments
    ratings: pd.DataFrame
    place: Ints
    """For each rating, its unit's position in `unit`."""

    @classmethod
    def of(
        cls,
        judgments: RatingJudgments,
        reference: str,
        dimension: str,
        ratings: pd.DataFrame,
        seed: int,
        resamples: int = 1000,
    ) -> Self:
        """The ratings are of dimensions with one outcome, which `dimension` names together."""
        unit, place = np.unique(ratings["unit"], return_inverse=True)
        outcome = judgments.outcomes[ratings["dimension"].iloc[0]]
        return cls(
            judgments=judgments,
            reference=reference,
            dimension=dimension,
            outcome=outcome,
            unit=unit,
            truth=outcome.consensus(ratings["score"].to_numpy(), place, len(unit)),
            judge_scores=judgments.value[unit],
            weight=means_by(place, ratings["weight"]),
            boot=ClusterBootstrap(judgments.source[unit], resamples, seed),
            seed=seed,
            level=np.zeros(len(unit), int),
            level_names=[dimension],
            ratings=ratings,
            place=place,
        )

    @cached_property
    def score(self) -> Floats:
        """Each rating's score."""
        return self.ratings["score"].to_numpy()

    @cached_property
    def count(self) -> Ints:
        """How many humans labelled each unit."""
        return np.bincount(self.place)

    @cached_property
    def votes(self) -> Floats:
        return np.stack([means_by(self.place, each) for each in self.outcome.class_shares(self.score).T], axis=-1)

    @cached_property
    def scatter(self) -> Floats:
        return means_by(self.place, (self.score - self.truth[self.place]) ** 2)

    @cached_property
    def rest(self) -> tuple[Floats, Floats]:
        """For each rating, the mean and the variance of the other humans on its unit."""
        return others(self.place, self.score)

    @cached_property
    def rest_votes(self) -> Floats:
        """Ratings × classes: the share of the other humans on its unit who gave each. NaN where it is alone."""
        count = self.count[self.place, None]
        return ratio(self.votes[self.place] * count - self.outcome.class_shares(self.score), count - 1)
