"""A new system against an old one, on the prompts that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.errors import InputError, option, require_choice
from judge_audit.measure.arrays import Floats, Ints, combine, ratio, sums_by
from judge_audit.measure.estimates import Estimate
from judge_audit.systems.means import HumanMeans
from judge_audit.systems.pool import MEAN, Pool, averaging


@dataclass(frozen=True)
class PairedSystems:
    """Two of the pool's targets, in one dimension."""

    pool: Pool
    new: int
    old: int
    members: sparse.csr_array
    """A row for each: its units on the shared prompts or, where none is shared, all of them."""
    is_paired: bool

    @cached_property
    def units(self) -> Ints:
        return np.unique(self.members.indices)

    def restricted(self, means: HumanMeans) -> HumanMeans:
        """The same labels, standing for these units alone."""
        return replace(means, within=np.bincount(self.units, minlength=len(self.pool)) > 0)

    def gap(self, means: HumanMeans) -> Estimate:
        return means.of(self.members).differences(np.array([0]), np.array([1]))

    def by_prompt(self, labels: Floats) -> pd.DataFrame:
        """For each shared source: both systems' positions, who says so, and a unit of each with its side.

        Humans decide where they labelled all of its units, and else the judges do. The two are never mixed.
        """
        pool, rows = self.pool, sparse.coo_array(self.members)
        system, unit = rows.coords
        sources, source = np.unique(pool.source[unit], return_inverse=True)
        by_humans = sums_by(source, np.isnan(labels[unit])) == 0
        value = np.where(by_humans[source], labels[unit], _decided(pool, unit))
        size, cell = np.abs(rows.data) * ~np.isnan(value), 2 * source + system
        totals = sums_by(cell, rows.data * np.nan_to_num(value - 0.5), 2 * len(sources))
        new, old = 0.5 + ratio(totals, sums_by(cell, size, 2 * len(sources))).reshape(-1, 2).T
        # The example of the new system is its worst unit, and that of the old system its best.
        order = np.argsort(np.sign(rows.data) * (value - 0.5) * (2 * system - 1), kind="stable")
        example = np.zeros(2 * len(sources), int)
        example[cell[order]] = order
        table = pd.DataFrame({"new": new, "old": old, "by": np.where(by_humans, "humans", "judges")})
        table[["new_unit", "old_unit"]] = unit[example].reshape(-1, 2)
        table[["new_side", "old_side"]] = np.sign(rows.data[example]).reshape(-1, 2)
        return table.dropna(subset=["new", "old"])


def paired_systems(pool: Pool, compare: Sequence[tuple[str, str]]) -> Iterator[PairedSystems]:
    """Each (new, old) that was asked for, in each dimension that has both."""
    names = pool.targets.names
    place = {key: row for row, key in enumerate(zip(names["system"], names["dimension"], strict=True))}
    for new, old in dict.fromkeys(map(tuple, compare)):
        if len(pool.systems) < 2:
            columns = "a `system` column in the items, or model_a and model_b in the pairs"
            raise InputError(f"{option('compare')} needs two systems. Name them with {columns}.")
        for name in (new, old):
            require_choice("system", name, pool.systems)
        if new == old:
            raise InputError(f"{option('compare')} takes two different systems, the new one first. It got {new} twice.")
        dimensions = [name for name in pool.targets.by_dimension if {(new, name), (old, name)} <= place.keys()]
        if not set(dimensions) - {MEAN}:
            raise InputError(f"{new} and {old} have no dimension in common, so they cannot be compared.")
        for dimension in dimensions:
            yield _paired(pool, place[new, dimension], place[old, dimension])


def _paired(pool: Pool, new: int, old: int) -> PairedSystems:
    """Units are matched on their dimension and source and, in pairs, on their opponent. Each match counts alike."""
    whole = pool.targets.members[[new, old]]
    rows = sparse.coo_array(whole)
    system, unit = rows.coords
    met = np.bincount(unit)[unit] == 2
    own = pd.Index(pool.systems).get_indexer(pd.Index(pool.targets.names["system"].iloc[[new, old]])) + 1
    opponent = (abs(pool.sides[unit]) @ np.arange(1, len(pool.systems) + 1)).astype(int) - own[system]
    match = unit if met.any() else combine(pool.dimension[unit], pool.source[unit], opponent)[0]
    counts = np.bincount(2 * match + system, minlength=2 * match.max() + 2).reshape(-1, 2)
    shared = counts.min(axis=1)[match] > 0
    if not shared.any():
        return PairedSystems(pool, new, old, whole, is_paired=False)
    coefficient = np.sign(rows.data) * pool.weight[unit] / counts[match, system]
    members = sparse.csr_array((coefficient[shared], (system[shared], unit[shared])), shape=whole.shape)
    return PairedSystems(pool, new, old, averaging(members), is_paired=True)


def _decided(pool: Pool, unit: Ints) -> Floats:
    """The judges' answer on these units, as positions. An even split stays in the middle."""
    decided = pool.panel[unit]
    for dimension, outcome in enumerate(pool.outcomes.values()):
        own = (pool.dimension[unit] == dimension) & (decided != 0.5)
        decided[own] = outcome.position(outcome.decide(outcome.value_at(decided[own])))
    return decided
