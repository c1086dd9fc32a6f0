"""The units that systems are scored on, as arrays. Ratings and pairs both come down to this.

A unit is an item in one dimension, or a pair. Every score is a position on its scale, from 0 to 1.
For a pair, 1 means that `response_a` wins. Categories have a dimension for each class, in which 1 means that class.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.errors import InputError
from judge_audit.judgments import OrderedScale, Outcome
from judge_audit.judgments.outcomes import Wording
from judge_audit.measure.arrays import Bools, Floats, Ints, means_by, ratio

ALL_SYSTEMS = "(all systems)"
MEAN = "(mean)"
MOST_SYSTEMS = 300
MOST_DIMENSIONS = 100
MOST_JUDGES = 40
"""Further judges count in the panel's mean, but get no coefficient of their own."""

Features: TypeAlias = Sequence[Floats | sparse.csr_array]
"""Blocks of columns, of which the first sums up the panel. Dense ones are standardised, and sparse ones mark groups."""


@dataclass(frozen=True)
class Targets:
    """The means to estimate: each system in each dimension, and the margins of that table."""

    names: pd.DataFrame
    """system, dimension, low and span."""
    members: sparse.csr_array
    """Targets × units. A coefficient is negative where the system gave a pair's `response_b`."""

    @cached_property
    def rivals(self) -> tuple[Ints, Ints]:
        """Every two targets that are different systems in the same dimension."""
        systems = self.names[self.names["system"] != ALL_SYSTEMS]
        found = [np.zeros((2, 0), int)]
        for _, group in systems.groupby("dimension", sort=False):
            found.append(group.index.to_numpy()[np.array(np.triu_indices(len(group), 1))])
        first, second = np.hstack(found)
        return first, second

    @cached_property
    def by_dimension(self) -> dict[str, Ints]:
        """The places of each dimension's targets."""
        return {str(name): rows.index.to_numpy() for name, rows in self.names.groupby("dimension", sort=False)}


@dataclass(frozen=True)
class Pool:
    """Units in order of dimension, then of id."""

    units: pd.DataFrame
    """item and dimension."""
    outcomes: Mapping[str, Outcome]
    """Each dimension has one, in order."""
    dimension: Ints
    source: Ints
    systems: Sequence[str]
    sides: sparse.csr_array
    """Units × systems: 1 for the system behind an item or a `response_a`, and −1 for a `response_b`."""
    panel: Floats
    """The judges' mean, or NaN where none answered."""
    disagreement: Floats
    """The judges' standard deviation, each judge's offset aside."""
    describe: Callable[[], Sequence[Features]]
    """Works out `features`, which only selecting and estimating need."""
    weight: Floats
    """How many units each stands for, where the pool is itself a sample."""
    partitions: Sequence[Sequence[int]] = ()
    """The sets of dimensions that are the classes of one question, so that their values add up to 1."""

    def __post_init__(self) -> None:
        for what, count, most in (
            ("systems", len(self.systems), MOST_SYSTEMS),
            ("dimensions", len(self.scales), MOST_DIMENSIONS),
        ):
            if count > most:
                raise InputError(f"There are {count:,} {what}, and estimates take at most {most}.")

    def __len__(self) -> int:
        return len(self.units)

    @property
    def outcome(self) -> Outcome:
        """The first dimension's outcome. All of a pool's have the same unit, answer column and sides."""
        return next(iter(self.outcomes.values()))

    @property
    def wording(self) -> Wording:
        """How to speak of all the dimensions at once."""
        return self.outcome.wording if len({each.wording for each in self.outcomes.values()}) == 1 else Wording()

    def outcome_of(self, dimension: str) -> Outcome:
        """A target's outcome. The mean over dimensions has theirs, or else a plain scale."""
        alike = self.wording == self.outcome.wording
        return self.outcomes.get(dimension, self.outcome if alike else OrderedScale(*self.outcome.scale))

    @cached_property
    def scales(self) -> dict[str, tuple[float, float]]:
        return {name: outcome.scale for name, outcome in self.outcomes.items()}

    @cached_property
    def features(self) -> Sequence[Features]:
        """What is known of each dimension's units."""
        return self.describe()

    @cached_property
    def slices(self) -> list[slice]:
        """Where each dimension's units lie."""
        edges = np.searchsorted(self.dimension, np.arange(len(self.scales) + 1)).tolist()
        return list(map(slice, edges, edges[1:]))

    def by_dimension(self) -> Iterator[tuple[Outcome, slice]]:
        """Each dimension's outcome, and where its units lie."""
        return zip(self.outcomes.values(), self.slices, strict=True)

    def allows(self, values: Floats, unit: Ints) -> Bools:
        """Whether each value is an answer that a person could give on its unit."""
        allowed = np.zeros(len(values), bool)
        for index, outcome in enumerate(self.outcomes.values()):
            own = self.dimension[unit] == index
            allowed[own] = outcome.allows(values[own])
        return allowed

    @cached_property
    def low(self) -> Floats:
        return np.array([low for low, _ in self.scales.values()], float)[self.dimension]

    @cached_property
    def span(self) -> Floats:
        return np.array([high - low for low, high in self.scales.values()], float)[self.dimension]

    @cached_property
    def filled_panel(self) -> Floats:
        """The judges' mean, with the dimension's mean where none answered."""
        return np.where(np.isnan(self.panel), np.nan_to_num(self.mean_of(self.panel), nan=0.5), self.panel)

    @cached_property
    def stratum(self) -> Ints:
        """A number for each dimension and system, or two systems that meet. It rises with the dimension."""
        number = np.arange(1, len(self.systems) + 1)
        size = len(number) + 1
        first, second = (self.sides > 0) @ number, (self.sides < 0) @ number
        strata: Ints = (self.dimension * size + np.maximum(first, second)) * size + np.minimum(first, second)
        return strata

    @cached_property
    def is_counted(self) -> Bools:
        """Marks each unit once, though one of categories is here for every class."""
        return ~np.isin(self.dimension, [dimension for classes in self.partitions for dimension in classes[1:]])

    @cached_property
    def groups(self) -> sparse.csr_array:
        """Units × groups, whose labels speak for each other: each system in a dimension, and its units with none."""
        has_none = sparse.csr_array(np.diff(self.sides.indptr)[:, None] == 0)
        own = sparse.coo_array(sparse.hstack([abs(self.sides), has_none]))
        unit, system = own.coords
        columns = self.dimension[unit] * own.shape[1] + system
        return sparse.csr_array((own.data, (unit, columns)), shape=(len(self), len(self.scales) * own.shape[1]))

    @cached_property
    def targets(self) -> Targets:
        names, rows = [], []
        everything = sparse.csr_array(np.ones((len(self), 1)))
        columns = sparse.csr_array(sparse.hstack([self.sides, everything]).T)
        for index, (name, (low, high)) in enumerate(self.scales.items()):
            rows.append(averaging(columns @ sparse.diags_array(self.weight * (self.dimension == index))))
            names += [(system, name, low, high - low) for system in (*self.systems, ALL_SYSTEMS)]
        if len(rows) > 1 and len(set(self.scales.values())) == 1 and not self.partitions:
            rows.append(averaging(sum(rows[1:], rows[0])))
            names += [(system, MEAN, low, high - low) for system in (*self.systems, ALL_SYSTEMS)]
        members = sparse.csr_array(sparse.vstack(rows))
        table = pd.DataFrame(names, columns=["system", "dimension", "low", "span"])
        wanted = np.diff(members.indptr) > 0
        if self.outcome.has_sides and self.systems:  # every win is another system's loss
            wanted &= table["system"].to_numpy() != ALL_SYSTEMS
        return Targets(table[wanted].reset_index(drop=True), members[np.flatnonzero(wanted)])

    def mean_of(self, values: Floats) -> Floats:
        """For each unit, the mean of `values` over its dimension."""
        return group_means(values, self.dimension, len(self.scales))[self.dimension]

    def locate(self, rows: pd.DataFrame) -> Ints:
        """The position of each row's item and dimension, or −1."""
        found = np.full(len(rows), -1)
        for name, part in zip(self.scales, self.slices, strict=True):
            if (inside := (rows["dimension"] == name).to_numpy()).any():
                place = pd.Index(self.units["item"].iloc[part]).get_indexer(pd.Index(rows["item"][inside]))
                found[inside] = np.where(place < 0, -1, place + part.start)
        return found


def group_means(values: Floats, group: Ints, groups: int) -> Floats:
    """The mean of each group, leaving NaN values out."""
    present = ~np.isnan(values)
    return means_by(group[present], values[present], max(groups, int(group.max(initial=-1)) + 1))


def standardised(columns: Floats) -> Floats:
    """Columns with mean 0 and, unless constant, deviation 1. A missing value becomes the mean."""
    present = ~np.isnan(columns)
    count = np.maximum(present.sum(axis=0), 1)
    centred = np.where(present, columns - np.nansum(columns, axis=0) / count, 0)
    deviation = np.sqrt((centred**2).sum(axis=0) / count)
    scaled: Floats = (centred / np.where(deviation > 1e-7, deviation, np.inf)).astype(np.float32)
    return scaled


def consensus(judges: Floats) -> Floats:
    """The first principal component of standardised judges, which gives the erratic ones little say."""
    if not judges.shape[1]:
        return np.zeros(len(judges))
    loadings = np.linalg.eigh(judges.T @ judges)[1][:, -1]
    return standardised(judges @ (loadings * np.copysign(1, loadings.sum())))


def membership(codes: Ints, count: int) -> sparse.csr_array:
    """Rows × groups, with a 1 for each row whose code is not −1."""
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), count))


def busiest(answered: Bools) -> Ints:
    """The places of the judges with the most answers, which get coefficients of their own."""
    return np.argsort(-answered.sum(axis=0), kind="stable")[:MOST_JUDGES]


def row_moments(values: Floats) -> tuple[Floats, Floats]:
    """Each row's mean, or NaN, and its standard deviation, or 0. NaN values are left out."""
    known, filled = (~np.isnan(values)).sum(axis=1), np.nan_to_num(values)
    mean = ratio(filled.sum(axis=1), known)
    variance = ratio(np.vecdot(filled, filled), known) - mean**2
    return mean, np.sqrt(np.nan_to_num(variance).clip(0))


def averaging(rows: sparse.csr_array) -> sparse.csr_array:
    """The rows, each scaled so that the sizes of its coefficients add up to 1."""
    scaled = sparse.csr_array(sparse.diags_array(np.nan_to_num(ratio(1, abs(rows).sum(axis=1)))) @ rows)
    scaled.eliminate_zeros()
    return scaled
