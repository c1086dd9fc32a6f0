"""The pool of a ratings table: items in dimensions."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.judgments import Outcome, PassFail, RatingJudgments
from judge_audit.judgments.outcomes import Wording
from judge_audit.judgments.slices import levels_of, slices_of
from judge_audit.measure.arrays import Floats, Ints, combine, means_by, ratio
from judge_audit.measure.text import text_features
from judge_audit.systems.pool import (
    Features,
    Pool,
    busiest,
    consensus,
    group_means,
    membership,
    row_moments,
    standardised,
)

TEXTS = ("source", "reference", "output")
MOST_TEXTS = 10_000
"""With more items than this, the forecast knows only the length of each text."""
_MOST_LEVELS = 80
"""The slices with the fewest levels are used, up to this many levels in all."""


@dataclass(frozen=True)
class ClassShare(PassFail):
    """Whether a unit is in one class. More of a class is neither better nor worse."""

    wording: ClassVar[Wording] = Wording(mean="share", means="Shares", format=".1%", error_format=".1%")
    is_ordered: ClassVar[bool] = False


@dataclass(frozen=True)
class RatedPool:
    """Works out the pool, whose units are those of the judgments in order of dimension, and once for each class."""

    judgments: RatingJudgments

    @cached_property
    def pool(self) -> Pool:
        judgments, origin = self.judgments, self.origin
        names = [name for name, _, _, _ in self._dimensions]
        by_judge = self.positions(self._values[origin], np.arange(len(origin)))
        own_means = pd.DataFrame(by_judge).groupby(self._dimension).mean().to_numpy()
        panel = row_moments(by_judge)[0]
        system, systems = pd.factorize(self.described["system"], sort=True)
        questions = pd.Series([question for _, _, question, _ in self._dimensions])
        units = {"item": judgments.units["item"].array[origin], "dimension": pd.Index(names)[self._dimension]}
        return Pool(
            units=pd.DataFrame(units).astype("str"),
            outcomes={name: outcome for name, outcome, _, _ in self._dimensions},
            dimension=self._dimension,
            source=judgments.source[origin],
            systems=list(systems),
            sides=membership(system[judgments.item_row[origin]], len(systems)),
            panel=panel,
            disagreement=row_moments(by_judge - own_means[self._dimension])[1],
            describe=lambda: self._features(panel, system),
            weight=self._sampling_weight[origin],
            partitions=[list(same.index) for _, same in questions.groupby(questions) if len(same) > 1],
        )

    @cached_property
    def origin(self) -> Ints:
        """Each of the pool's units, as a unit of the judgments."""
        return np.concatenate(self._units_by_dimension)

    @cached_property
    def described(self) -> pd.DataFrame:
        """The rated items, with every column that is used here."""
        return self.judgments.items.reindex(columns=["system", *TEXTS]).astype("str")

    def positions(self, values: Floats, unit: Ints) -> Floats:
        """Values about these units of the pool, with any further axis, as positions."""
        ends = [outcome.ends for _, outcome, _, _ in self._dimensions]
        low, high = np.array(ends, float)[self._dimension[unit]].T
        wanted = np.array([place for _, _, _, place in self._dimensions])[self._dimension[unit]]
        positions = (values.T - low) / (high - low)
        if (wanted >= 0).any():
            positions = np.where((wanted < 0) | np.isnan(positions), positions, wanted == values.T)
        transposed: Floats = positions.T
        return transposed

    @cached_property
    def _dimensions(self) -> list[tuple[str, Outcome, int, int]]:
        """The pool's dimensions: a name, an outcome, the judgments' dimension, and the class counted or −1."""
        found: list[tuple[str, Outcome, int, int]] = []
        for question, (name, outcome) in enumerate(self.judgments.outcomes.items()):
            if outcome.is_ordered:
                found.append((name, outcome, question, -1))
            else:
                found += [(f"{name}: {each}", ClassShare(), question, at) for at, each in enumerate(outcome.classes)]
        return found

    @cached_property
    def _units_by_dimension(self) -> list[Ints]:
        return [np.flatnonzero(self.judgments.dimension == question) for _, _, question, _ in self._dimensions]

    @cached_property
    def _dimension(self) -> Ints:
        return np.repeat(np.arange(len(self._dimensions)), list(map(len, self._units_by_dimension)))

    @cached_property
    def _values(self) -> Floats:
        """The judges' values. One whose own scale goes past its dimension's is laid over it, end to end."""
        judgments = self.judgments
        if not judgments.own_scale.any():
            return judgments.value
        position, by_dimension = judgments.positions(judgments.value), judgments.dimension
        grouped = pd.DataFrame(position).groupby(by_dimension)
        least, most = (extreme.to_numpy()[by_dimension] for extreme in (grouped.min(), grouped.max()))
        position = np.where((least < 0) | (most > 1), ratio(position - least, most - least), position)
        low, high = np.array([outcome.ends for outcome in judgments.outcomes.values()], float)[by_dimension].T
        values: Floats = (low + position.T * (high - low)).T
        return values

    @cached_property
    def _sampling_weight(self) -> Floats:
        """A weight on the judges' rows says that the pool is itself a sample."""
        rows = self.judgments.rows
        judged = (rows["panel"] == "llm").to_numpy()
        weight = means_by(rows["unit"].to_numpy()[judged], rows["weight"].to_numpy()[judged], len(self.judgments.units))
        return np.nan_to_num(weight, nan=1)

    def _features(self, panel: Floats, system: Ints) -> list[Features]:
        judgments, origin = self.judgments, self.origin
        item, source = judgments.item_row[origin], judgments.source[origin]
        values = self._values[:, busiest(judgments.answered)][origin]
        by_judge = self.positions(values, np.arange(len(origin))).astype(np.float32)
        parts = [self._dimension == index for index in range(len(self._dimensions))]
        judges = [standardised(by_judge[part]) for part in parts]
        profile = np.zeros((len(judgments.items), len(parts)), np.float32)
        for index, part in enumerate(parts):
            profile[item[part], index] = consensus(judges[index])
        typical_of_system = np.column_stack([group_means(column, system + 1, 0) for column in profile.T])
        wording, slices = self._wording(), self._slices(system)

        features: list[Features] = []
        for index, part in enumerate(parts):
            items, own = item[part], profile[item[part], index]
            among_peers = own - group_means(own, source[part], 0)[source[part]]
            features.append(
                [
                    np.column_stack([own, standardised(panel[part])]),
                    judges[index],
                    np.delete(profile[items], index, axis=1),
                    standardised(typical_of_system[system[items] + 1]),
                    standardised(among_peers)[:, None],
                    standardised(wording[items]).clip(-3, 3),
                    *(levels[items] for levels in slices),
                ]
            )
        return features

    def _wording(self) -> Floats:
        outputs, sources, references = (self.described[name].fillna("") for name in ("output", "source", "reference"))
        if len(outputs) <= MOST_TEXTS:
            return text_features(outputs.tolist(), sources.tolist(), references.tolist())
        lengths: Floats = np.log1p([outputs.str.len(), sources.str.len()]).T
        return lengths

    def _slices(self, system: Ints) -> list[sparse.csr_array]:
        """Items × levels, for each slice and for each slice within each system."""
        items = self.judgments.items.drop(columns="system", errors="ignore")
        is_unlabelled = np.bincount(self.judgments.item_row[self.judgments.votes["unit"]], minlength=len(items)) == 0
        if is_unlabelled.any():  # what is filled in only beside a label was written with it, and gives it away
            items = items.loc[:, items[is_unlabelled].notna().any()]
        codes = []
        for _, names, level in levels_of(slices_of(items), np.arange(len(items))):
            crossed = combine(system + 1, level)[0]
            codes += [level, crossed] if crossed.max() >= max(len(names), len(np.unique(system))) else [level]
        slices = sorted((membership(code, code.max() + 1) for code in codes), key=lambda each: each.shape[1])
        return slices[: np.count_nonzero(np.cumsum([each.shape[1] for each in slices]) <= _MOST_LEVELS)]
