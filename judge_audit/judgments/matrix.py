"""The matrix of units × judges, with the humans' labels, weights and sources beside it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.errors import InputError
from judge_audit.judgments.draws import DRAWS, SELECTED
from judge_audit.judgments.outcomes import Outcome
from judge_audit.measure.arrays import Bools, Floats, Ints, codes_of, sums_by

MOST_CELLS = 400_000_000
FEW_UNMATCHED = 3
"""No gate passes where more labels than this are of units that no judge was asked about."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Judgments(ABC):
    """What judges and humans said of some units. A *unit* is an item on one dimension, or a pair.

    `RatingJudgments.of` builds it from ratings, and `PairJudgments.of` from verdicts. Each matrix is worked out
    when it is first read.
    """

    units: pd.DataFrame
    """item, dimension and `item_row`, which is a position in `items`. A pair is an item here."""
    items: pd.DataFrame
    """One row per item or pair, with its `source_id` and any texts."""
    outcomes: Mapping[str, Outcome]
    """Each dimension's outcome, in the sorted order of their names."""
    judges: list[str]
    unlisted: list[str]
    """The ids that were judged, but that the table of items or pairs lacks."""
    cross_validated: tuple[str, ...] = ()
    """The judges whose answers come from several fits, each without some of these labels."""
    set_aside: int = 0
    """How many units lost their labels to `as_sampled`."""

    def __post_init__(self) -> None:
        if len(self.units) * len(self.judges) > MOST_CELLS:
            raise InputError(
                f"{len(self.units):,} units × {len(self.judges):,} judges is over the limit of {MOST_CELLS:,} cells. "
                "If some of the judges are people, mark them as human."
            )

    @property
    @abstractmethod
    def value(self) -> Floats:
        """Units × judges: the answer as its outcome encodes it, over all runs and orders. NaN where there is none."""

    @abstractmethod
    def probabilities(self, dimension: str) -> Floats:
        """A dimension's units × judges × its outcome's labels. NaN where a judge gave no probabilities."""

    @property
    @abstractmethod
    def calls(self) -> Floats:
        """Units × judges: how many calls were made, whether or not they gave an answer."""

    @property
    @abstractmethod
    def cost(self) -> Floats:
        """Units × judges: what those calls cost. A call whose cost is not known counts as 1."""

    @property
    @abstractmethod
    def asked(self) -> Bools:
        """For each unit, whether any judge has a row about it."""

    @property
    @abstractmethod
    def votes(self) -> pd.DataFrame:
        """The trusted humans' answers: unit, annotator and value."""

    @property
    @abstractmethod
    def label(self) -> Floats:
        """Each unit's value by the humans, or NaN."""

    @property
    @abstractmethod
    def weight(self) -> Floats:
        """How many units each one's label stands for."""

    @property
    @abstractmethod
    def unanswered(self) -> Floats:
        """For each label, how many units like its own were asked about and got no answer."""

    @property
    @abstractmethod
    def draw(self) -> pd.Series | None:
        """Each unit's word in the `draw` column, if there is one."""

    @abstractmethod
    def without_labels(self, units: Bools) -> Self:
        """The same units, with no human's answer on these."""

    def as_sampled(self) -> Self:
        """Less the labels that are marked as picked on purpose, where no weights say what they stand for."""
        if self.draw is None or not self.draw.isin(DRAWS).all():  # such a column means something else
            return self
        is_labelled = ~np.isnan(self.label) & self.asked
        has_weights = sums_by(self.dimension, is_labelled & ~np.isclose(self.weight, 1)) > 0
        selected = is_labelled & (self.draw == SELECTED).to_numpy() & ~has_weights[self.dimension]
        return replace(self.without_labels(selected), set_aside=int(selected.sum())) if selected.any() else self

    @property
    def is_weighted(self) -> bool:
        """Whether some units count for more than others."""
        return bool(np.ptp(self.weight))

    @cached_property
    def answered(self) -> Bools:
        """Units × judges: whether there is an answer."""
        return ~np.isnan(self.value)

    @cached_property
    def item_row(self) -> Ints:
        return self.units["item_row"].to_numpy()

    @cached_property
    def dimension(self) -> Ints:
        """Each unit's dimension, as its place in `outcomes`."""
        return self.units["dimension"].cat.codes.to_numpy(int)

    @cached_property
    def source(self) -> Ints:
        """Each unit's source, as a number. Intervals resample whole sources, and splits keep them together."""
        return codes_of(self.items["source_id"])[self.item_row]

    @cached_property
    def scales(self) -> dict[str, tuple[float, float]]:
        return {dimension: outcome.scale for dimension, outcome in self.outcomes.items()}

    @cached_property
    def span(self) -> Floats:
        """The length of each unit's scale."""
        return np.array([float(high - low) for low, high in self.scales.values()])[self.dimension]

    @cached_property
    def is_ordered(self) -> Bools:
        """For each unit, whether its values have an order."""
        return np.array([outcome.is_ordered for outcome in self.outcomes.values()])[self.dimension]

    @cached_property
    def unmatched(self) -> pd.DataFrame:
        """The units that have a human label, but that no judge was asked about."""
        return self.units[~np.isnan(self.label) & ~self.asked]

    def positions(self, values: Floats) -> Floats:
        """Each unit's values, with any further axis, as shares of the way from their lowest to their highest."""
        low, high = np.array([outcome.ends for outcome in self.outcomes.values()], float)[self.dimension].T
        positions: Floats = ((values.T - low) / (high - low)).T
        return positions

    def consensus(self, votes: pd.DataFrame) -> Floats:
        """Each unit's value by these votes, or NaN."""
        return self._pooled(votes["value"].to_numpy(float), votes["unit"].to_numpy(int))

    def _pooled(self, values: Floats, unit: Ints) -> Floats:
        pooled = np.full(len(self.units), np.nan)
        for outcome, is_its in self.dimensions_by_outcome().items():
            own, wanted = is_its[self.dimension[unit]], is_its[self.dimension]
            pooled[wanted] = outcome.consensus(values[own], unit[own], len(pooled))[wanted]
        return pooled

    def dimensions_by_outcome(self) -> dict[Outcome, Bools]:
        """Thousands of dimensions may share a few outcomes, so work is done once for each of those."""
        outcomes = list(self.outcomes.values())
        return {outcome: np.array([other == outcome for other in outcomes]) for outcome in set(outcomes)}
