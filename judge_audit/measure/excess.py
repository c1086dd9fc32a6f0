"""Whether errors are commoner in a subset of the rows than its mix of labels explains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from judge_audit.measure.arrays import Floats, Ints, ratio, sums_by


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """With nothing amiss, each row errs at its stratum's rate, and the rows of a cluster partly err together."""

    errors: Floats
    """1 or 0. A row with no weight plays no part."""
    stratum: Ints
    weight: Floats
    cluster: Ints

    @classmethod
    def of(cls, errors: Floats, stratum: Ints, weight: Floats, cluster: Ints) -> "ErrorModel":
        """Rows whose error is NaN are left out."""
        return cls(np.nan_to_num(errors), stratum, weight * ~np.isnan(errors), cluster)

    @cached_property
    def expected(self) -> Floats:
        rates = ratio(sums_by(self.stratum, self.weight * self.errors), sums_by(self.stratum, self.weight))
        return np.nan_to_num(rates)[self.stratum]

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation of each row's weighted error."""
        return self.weight * np.sqrt(self.expected * (1 - self.expected))

    @cached_property
    def correlation(self) -> float:
        """Between the errors of two rows of one cluster."""
        seen, most = (
            (sums_by(self.cluster, values) ** 2).sum() - values @ values
            for values in (self.weight * (self.errors - self.expected), self.spread)
        )
        return float(np.clip(seen / most, 0, 1)) if most > 1e-9 * (self.spread @ self.spread) else 0.0

    def rates(self, members: sparse.csc_array) -> tuple[Floats, Floats]:
        """For each column of rows × subsets: the error rate inside, and that outside."""
        errors, total = np.array([self.weight * self.errors, self.weight]) @ members
        return ratio(errors, total), ratio(self.weight @ self.errors - errors, self.weight.sum() - total)

    def p_values(self, members: sparse.csc_array) -> Floats:
        """The chance of so many errors in each subset. The tail is binomial, with this model's mean and variance."""
        terms = self.weight, self.weight * self.errors, self.weight * self.expected, self.spread**2
        total, *errors, variance = np.array(terms) @ members
        observed, expected = ratio(errors, total)
        # The strata's rates come from these same rows, so what varies is the subset against its share of them all.
        part = variance / (self.spread @ self.spread or 1)
        of_the_sum = (1 - part) * variance
        if self.correlation:
            inside, whole = by_cluster(self.spread, self.cluster) @ members, sums_by(self.cluster, self.spread)
            if_together = (inside * inside).sum(axis=0) - 2 * part * (whole @ inside) + part**2 * (whole @ whole)
            of_the_sum += self.correlation * (if_together - of_the_sum)
        trials = ratio(expected * (1 - expected) * total**2, of_the_sum)
        tail = special.betainc(observed * trials, (1 - observed) * trials + 1, expected)
        return np.where(observed > expected + 1e-9, np.nan_to_num(tail, nan=1), 1)


def by_cluster(values: Floats, cluster: Ints) -> sparse.csc_array:
    """Clusters × rows. Times a table, it sums each cluster's rows, each weighted by its value."""
    return sparse.csc_array((values, cluster, np.arange(len(cluster) + 1)), (cluster.max() + 1, len(cluster)))
