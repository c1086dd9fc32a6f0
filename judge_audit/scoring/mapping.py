"""From a judge's own scale to the humans': a threshold for pass/fail, and matched quantiles for a scale."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from judge_audit.measure.agreement import correlation, ranks
from judge_audit.measure.arrays import Floats, ratio, sums_by
from judge_audit.scoring.head import Head, TrainingSet

_MOST_KNOTS = 100


class ScaleMap(BaseModel):
    """A line through (`scores`, `values`). One score with two values is a threshold, at which the second begins."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    scores: list[float] = Field(min_length=1)
    values: list[float] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.scores) != len(self.values) and self.threshold is None:
            raise ValueError("a mapping's lists differ in length")
        return self

    @property
    def threshold(self) -> float | None:
        return self.scores[0] if (len(self.scores), len(self.values)) == (1, 2) else None

    @property
    def is_reversed(self) -> bool:
        return self.values[0] > self.values[-1]

    def __call__(self, scores: Floats) -> Floats:
        if self.threshold is None:
            mapped = np.interp(scores, self.scores, self.values)
        else:
            mapped = np.where(scores < self.threshold, *self.values)
        return np.where(np.isnan(scores), np.nan, mapped)


class MappingHead(Head):
    """`X` is one column of a judge's scores, and `y` holds the humans' values."""

    map_: ScaleMap

    def predict(self, X: Floats) -> Floats:
        return self.map_(X[:, 0])


class Threshold(MappingHead):
    """The cut at which kappa and both recalls clear their bars by most. `y` is each row's share of passes."""

    def __init__(self, least_kappa: float, least_recall: float) -> None:
        self.least_kappa, self.least_recall = least_kappa, least_recall

    def learn(self, data: TrainingSet) -> None:
        scores, level = np.unique(data.X[:, 0], return_inverse=True)
        if len(scores) < 2 or not np.ptp(data.y):
            self.map_ = ScaleMap(scores=[float(scores[0] + scores[-1]) / 2], values=[0, 1])
            return
        weight = data.weight / data.weight.sum()
        failures, passes = (sums_by(level, weight * votes).cumsum() for votes in (1 - data.y, data.y))
        is_reversed = _falls(data)
        caught, flagged = (below[-1] - below[:-1] if is_reversed else below[:-1] for below in (failures, passes))
        missed, kept = failures[-1] - caught, passes[-1] - flagged
        by_chance = (caught + flagged) * failures[-1] + (missed + kept) * passes[-1]
        margins = [
            (ratio(caught + kept - by_chance, 1 - by_chance) - self.least_kappa) / (1 - self.least_kappa),
            (caught / failures[-1] - self.least_recall) / (1 - self.least_recall),
            (kept / passes[-1] - self.least_recall) / (1 - self.least_recall),
        ]
        best = int(np.argmax(np.min(margins, axis=0) + 1e-6 * np.sum(margins, axis=0)))
        self.map_ = ScaleMap(
            scores=[_plain_between(*scores[best : best + 2])], values=[1, 0] if is_reversed else [0, 1]
        )


class MatchedQuantiles(MappingHead):
    """Each of the judge's scores becomes the mean of the humans' scores that hold the same ranks."""

    def learn(self, data: TrainingSet) -> None:
        x, weight = data.X[:, 0], data.weight / data.weight.sum()
        level = np.unique(x, return_inverse=True)[1]
        if level.max() >= _MOST_KNOTS:
            level = np.unique((ranks(x, weight) * _MOST_KNOTS).astype(int), return_inverse=True)[1]
        mass = sums_by(level, weight)
        order = np.argsort(-data.y if _falls(data) else data.y)
        total_up_to = np.interp(
            np.r_[0, mass.cumsum()], np.r_[0, weight[order].cumsum()], np.r_[0, (weight * data.y)[order].cumsum()]
        )
        values = (np.diff(total_up_to) / mass).round(9).clip(data.y.min(), data.y.max())
        self.map_ = ScaleMap(scores=(sums_by(level, weight * x) / mass).round(12).tolist(), values=values.tolist())


def _falls(data: TrainingSet) -> bool:
    """Whether the humans' values fall as the judge's scores rise."""
    return correlation(ranks(data.X[:, 0], data.weight), data.y, data.weight) < 0


def _plain_between(low: float, high: float) -> float:
    """A short number near the middle of a gap, so that the threshold that is printed is the one that was used.

    >>> _plain_between(0.4812, 0.5377), _plain_between(3, 4)
    (0.5, 3.5)
    """
    middle = (low + high) / 2
    rounded = (round(middle, digits) for digits in range(17))
    return float(next((number for number in rounded if abs(number - middle) <= (high - low) / 4), high))
