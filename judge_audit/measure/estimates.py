"""Estimates whose errors have several sources, their intervals, and sums and differences of them."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio

LABELS, PROMPTS, BIAS = range(3)
"""The sources of error: which units got labels, which prompts are in the pool, and biases that neither would mend."""


@dataclass(frozen=True)
class Estimate:
    """Estimates, along the last axis, with what their intervals need."""

    value: Floats
    variance: Floats
    """A row for each source of error."""
    freedom: Floats
    """The degrees of freedom of each of those variances."""
    third: Floats
    """The error's third moment."""
    rare: Floats
    """Two rows: how far down, and how far up, one more label could move the estimate."""
    hidden: Floats
    """Two rows: how far down, and how far up, the missing answers could move it."""
    hidden_se: Floats
    """The standard errors of those."""

    @property
    def se(self) -> Floats:
        se: Floats = np.sqrt(self.variance.sum(axis=0))
        return se

    def bounds(self, tail: Floats | float) -> tuple[Floats, Floats]:
        """The interval that leaves `tail` on each side.

        A sample that misses the rare large errors also looks too precise. So each bound counts one such error more
        than was seen, and on the side of the long tail it uses the variance that goes with the bound itself, as
        Wilson's interval does.
        """
        variance = self.variance.sum(axis=0)
        freedom = np.nan_to_num(ratio(variance**2, (self.variance**2 / self.freedom).sum(axis=0)), nan=np.inf)
        quantile = -special.stdtrit(np.minimum(freedom, self.freedom.max(axis=0)), tail)
        variances = variance + self.rare**2 + self.hidden_se**2
        skew = np.nan_to_num(ratio(np.array([-self.third, self.third]) + self.rare**3, variances))
        shift = quantile**2 * np.maximum(skew, 0) / 2
        below, above = self.hidden + shift + np.hypot(quantile * np.sqrt(variances), shift)
        return self.value - below, self.value + above

    def negated(self, where: Bools) -> "Estimate":
        """With the sign of some estimates changed."""
        sign = np.where(where, -1, 1)
        rare, hidden, hidden_se = (np.where(where, two[::-1], two) for two in (self.rare, self.hidden, self.hidden_se))
        return Estimate(sign * self.value, self.variance, self.freedom, sign * self.third, rare, hidden, hidden_se)

    def take(self, places: Ints) -> "Estimate":
        return Estimate(*(getattr(self, field.name)[..., places] for field in fields(Estimate)))

    @staticmethod
    def joined(parts: "list[Estimate]") -> "Estimate":
        """The parts, one after another."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Estimate))
        return Estimate(*(np.concatenate(column, axis=-1) for column in columns))


@dataclass(frozen=True)
class JointEstimate(Estimate):
    """Estimates whose errors are related, such as systems' scores on the same prompts."""

    covariance: Floats
    """Sources of error × estimates × estimates."""

    def differences(self, first: Ints, second: Ints) -> Estimate:
        """The estimates `first` minus the estimates `second`."""
        one, other = self.take(first), self.take(second)
        apart = one.variance + other.variance
        freedom = ratio(apart, one.variance / one.freedom + other.variance / other.freedom)
        return Estimate(
            value=one.value - other.value,
            variance=np.maximum(apart - 2 * self.covariance[:, first, second], 0),
            freedom=np.nan_to_num(freedom, nan=1),
            third=one.third - other.third,
            rare=np.hypot(one.rare, other.rare[::-1]),
            hidden=one.hidden + other.hidden[::-1],
            hidden_se=one.hidden_se + other.hidden_se[::-1],
        )

    def combined(self, coefficients: Floats) -> Self:
        """A sum of these estimates for each row of `coefficients`."""
        covariance = coefficients @ self.covariance @ coefficients.T
        squares = (coefficients**2).T
        plus, minus = np.maximum(coefficients, 0), np.maximum(-coefficients, 0)

        def of_one_unit(sizes: Floats) -> Floats:
            """A unit counts in at most two of the estimates, and moves them in opposite ways."""
            largest: Floats = (plus * sizes[:, None]).max(axis=2) + (minus * sizes[::-1, None]).max(axis=2)
            return largest

        return type(self)(
            value=coefficients @ self.value,
            variance=np.maximum(covariance.diagonal(axis1=1, axis2=2), 0),
            freedom=np.nan_to_num(ratio(self.variance @ squares, (self.variance / self.freedom) @ squares), nan=1),
            third=coefficients**3 @ self.third,
            rare=of_one_unit(self.rare),
            hidden=self.hidden @ plus.T + self.hidden[::-1] @ minus.T,
            hidden_se=of_one_unit(self.hidden_se),
            covariance=covariance,
        )
