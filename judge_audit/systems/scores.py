"""The humans' score for each system and dimension, from a pool and its labels so far."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, ratio
from judge_audit.measure.ppi import Estimate, PoweredMeans, powered_means, tune_power
from judge_audit.measure.sequences import anytime_quantile
from judge_audit.systems.forecast import Forecast
from judge_audit.systems.pool import Pool

PRECISION = 0.05
"""The default half-width at which to stop, as a share of the scale."""


def human_means(pool: Pool, labels: Floats, weights: Floats, expected: Forecast) -> PoweredMeans:
    """Each of the pool's targets, as a distance from the middle of its scale."""
    tuned = np.concatenate([tune_power(labels[part], expected.mean[part], weights[part]) for part in pool.slices])
    unseen = np.maximum(1 - 1 / pool.weight, 0)
    members = pool.targets.members
    return powered_means(members, labels - 0.5, tuned - 0.5, weights, expected.spread, expected.skew, unseen)


@dataclass(frozen=True)
class Scores:
    """Estimates on the raters' own scales. `precision` is in points, or None for the default."""

    pool: Pool
    labels: Floats
    weights: Floats
    expected: Forecast
    level: float = 0.95
    precision: float | None = None

    @cached_property
    def means(self) -> PoweredMeans:
        means = human_means(self.pool, self.labels, self.weights, self.expected)
        return replace(means, value=np.where(self._supported, means.value, np.nan))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each target."""
        names, members = self.pool.targets.names, self.pool.targets.members
        span = names["span"].to_numpy()
        middle = names["low"].to_numpy() + span / 2
        panel = ratio(members @ np.nan_to_num(self.pool.panel - 0.5), abs(members) @ ~np.isnan(self.pool.panel))
        looks = _Looks(self.means, self._precision(span), 1 - self.level)
        table = names[["system", "dimension"]].assign(
            units=np.diff(members.indptr),
            labels=abs(members).sign() @ (~np.isnan(self.labels)).astype(int),
            **looks.columns(self.level, middle, span, 0.5),
            judges=middle + span * panel,
        )
        table["labels"] = table["labels"].astype(int)
        table["bias"] = table["judges"] - table["estimate"]
        table["labels_needed"] = self._labels_for(looks.shrinkage(looks.precision))
        return table

    @cached_property
    def differences(self) -> pd.DataFrame:
        """One row for every two systems in a dimension, the one ahead first."""
        first, second = self.pool.targets.rivals
        behind = self.means.value[first] < self.means.value[second]
        first, second = np.where(behind, second, first), np.where(behind, first, second)
        ahead, other = (self.table.iloc[rows].reset_index(drop=True) for rows in (first, second))
        span = self.pool.targets.names["span"].to_numpy()[first]
        family = ahead.groupby("dimension")["system"].transform("size").to_numpy()
        gap = self.means.differences(first, second)
        looks = _Looks(gap, self._precision(span), (1 - self.level) / family)
        table = ahead[["dimension", "system"]].assign(
            other=other["system"],
            **looks.columns(self.level, 0, span, 1),
            judges=ahead["judges"] - other["judges"],
        )
        low, high = looks.bounds(1)
        level = np.maximum(high, -low) <= looks.precision
        table["order"] = np.select([low > 0, level], ["ahead", "level"], "open")
        needed = self._labels_for(looks.shrinkage(np.maximum(gap.value, looks.precision - gap.value)))
        table["labels_needed"] = np.where(table["order"] == "open", np.maximum(needed, 1), 0)
        return table

    @cached_property
    def _supported(self) -> Bools:
        """Whether labels can speak for a target: it has some, and a sample stands for any that it lacks."""
        known, members = ~np.isnan(self.labels), abs(self.pool.targets.members)
        sampled = np.bincount(self.pool.dimension, self.weights > 1 + 1e-9) >= 2
        supported: Bools = (members @ (~known & ~sampled[self.pool.dimension]) == 0) & (members @ known > 0)
        return supported

    def _precision(self, span: Floats) -> Floats:
        return np.full(len(span), PRECISION) if self.precision is None else self.precision / span

    def _labels_for(self, shrinkage: Floats) -> Floats:
        """More labels in all, spread as before, for errors to shrink so far. Variance goes as 1/n − 1/N."""
        sampled = max(int(np.count_nonzero(self.weights > 1 + 1e-9)), 1)
        frame = sampled + int(np.isnan(self.labels).sum())
        needed = 1 / ((1 / sampled - 1 / frame) * shrinkage**2 + 1 / frame) - sampled
        return np.where(shrinkage >= 1, 0, np.ceil(needed).clip(1))


@dataclass(frozen=True)
class _Looks:
    """Intervals that hold at every look. They are tightest about when they reach `precision`."""

    estimate: Estimate
    precision: Floats
    alpha: Floats | float

    def bounds(self, shrinkage: Floats | float) -> tuple[Floats, Floats]:
        """The intervals now or, with a `shrinkage` below 1, once the standard errors have fallen that far."""
        now = self.estimate
        then = Estimate(now.value, now.se * shrinkage, now.freedom / shrinkage, now.skew * shrinkage**2)
        quantile = anytime_quantile(np.maximum(then.se, 1e-9) ** -2, (3 / self.precision) ** 2, self.alpha)
        return then.bounds(special.ndtr(-np.minimum(quantile, 20)))

    def shrinkage(self, half_width: Floats) -> Floats:
        """How far the standard errors must fall for the intervals to be this narrow."""

        def narrow(shrinkage: Floats) -> Bools:
            low, high = self.bounds(shrinkage)
            return (high - low) / 2 <= half_width

        enough, too_wide = np.zeros(len(half_width)), np.ones(len(half_width))
        for _ in range(12):
            middle = (enough + too_wide) / 2
            passed = narrow(middle)
            enough, too_wide = np.where(passed, middle, enough), np.where(passed, too_wide, middle)
        enough[narrow(np.ones(len(half_width)))] = 1
        return np.where(np.isnan(self.estimate.value), np.nan, enough)

    def columns(self, level: float, middle: Floats | float, span: Floats, edge: float) -> dict[str, Floats]:
        """The estimates and both kinds of interval, in points."""
        estimate = self.estimate
        values = estimate.value, *estimate.bounds((1 - level) / 2), *self.bounds(1)
        names = "estimate", "low", "high", "anytime_low", "anytime_high"
        columns = {name: middle + span * np.clip(v, -edge, edge) for name, v in zip(names, values, strict=True)}
        return columns | {"se": np.where(np.isnan(estimate.value), np.nan, span * estimate.se)}
