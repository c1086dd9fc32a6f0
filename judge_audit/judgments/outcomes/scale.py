"""Scores on an ordered scale."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from judge_audit.judgments.outcomes.base import Outcome, Wording
from judge_audit.measure.arrays import Bools, Floats, ratio

_MOST_LABELS = 11


@dataclass(frozen=True)
class OrderedScale(Outcome):
    """Scores from worst to best. A decision is wrong once it is a quarter of the scale away: one point of 1-5.

    >>> OrderedScale(1, 5).is_error(np.array([4.0, 4.0]), np.array([3.5, 3.0])).tolist()
    [False, True]
    """

    name: ClassVar[str] = "scale"
    is_graded: ClassVar[bool] = True
    wording: ClassVar[Wording] = Wording(recalls=("lowest_caught",))
    FAR: ClassVar[float] = 0.25

    low: float
    high: float

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def labels(self) -> tuple[str, ...]:
        if self.high - self.low >= _MOST_LABELS or self.low % 1 or self.high % 1:
            return ()
        return tuple(map(str, range(int(self.low), int(self.high) + 1)))

    @property
    def least_error(self) -> float:
        return self.FAR * (self.high - self.low)

    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        return np.abs(decision - truth) >= self.least_error

    def question(self, dimension: str, criterion: str | None) -> str:
        return "\n".join(
            filter(None, [f"Rate {dimension} from {self.low:g} (worst) to {self.high:g} (best).", criterion])
        )

    def decide(self, values: Floats) -> Floats:
        return np.clip(values, *self.ends)

    def allows(self, values: Floats) -> Bools:
        return (self.low <= values) & (values <= self.high)

    def recalled(self, decision: Floats, truth: Floats) -> list[Floats]:
        """The lowest third is low, and is caught at the middle or below: on 1-5, a 1 or 2 is caught by a 3."""
        counts = (self.position(truth) <= 1 / 3 + 1e-9) & ~np.isnan(decision)
        return [np.where(counts, self.position(decision) <= 0.5, np.nan)]

    def miss(self, decisions: Floats, truth: Floats) -> Floats:
        mean = ratio(np.nansum(decisions, axis=1), (~np.isnan(decisions)).sum(axis=1))
        distance: Floats = np.abs(mean - truth) / (self.high - self.low)
        return (distance / (2 * self.FAR)).round(9).clip(0, 1)

    def are_alike(self, lowest: Floats, highest: Floats) -> Bools:
        return highest - lowest <= self.least_error

    def offset(self, judged: Floats, truth: Floats) -> float:
        gaps = truth - judged
        return float(np.nanmean(gaps)) if np.isfinite(gaps).any() else 0.0

    def chance_of_error(self, judged: Floats, expected: Floats, concentration: Floats) -> Floats:
        mean = np.clip(expected, 1e-3, 1 - 1e-3)
        bounds = np.clip([judged - self.FAR, judged + self.FAR], 0, 1)
        below, within = special.betainc(concentration * mean, concentration * (1 - mean), bounds)
        chance: Floats = below + 1 - within
        return chance

    def doubt(self, judged: Floats, disagreement: Floats) -> Floats:
        unusual = judged - judged.mean()
        chance: Floats = 2 * special.ndtr(-self.FAR / np.hypot(disagreement + 0.02, unusual / 2))
        return chance

    def describe_error(self, judged: float, expected: float) -> str:
        judges, humans = self.value_at(np.array([judged, expected]))
        return f"of a large error: judges say {judges:.1f}, humans likely {humans:.1f}"

    def loss(self, forecast: Floats, truth: Floats) -> float:
        return float(np.sqrt(np.mean((forecast - truth) ** 2)))
