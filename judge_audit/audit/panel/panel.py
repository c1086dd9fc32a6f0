"""A rating panel under audit, with what several of its checks need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited
from judge_audit.audit.hardness import Hardness, residual_hardness
from judge_audit.audit.panel.labels import HumanLabels, compare_groups
from judge_audit.audit.slices import slices_of
from judge_audit.errors import listing
from judge_audit.judgments import RatingJudgments
from judge_audit.judgments.picking import PickedByVerdict
from judge_audit.measure.arrays import Floats
from judge_audit.measure.rasch import Method

EVERY_DIMENSION = "(all)"
MOST_ROWS = 30
"""A plot shows no more rows than this."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel(Audited):
    """The options are those of `audit_panel`, checked."""

    judgments: RatingJudgments
    min_recall: float
    own_systems: Mapping[str, Sequence[str]]
    prices: Floats
    subset: Sequence[str]
    method: Method | Literal["auto"]
    baseline: pd.DataFrame | None
    """The figures that an earlier audit tracked."""
    predictor: bool

    @cached_property
    def hardness(self) -> Hardness:
        """Each panel's Rasch fit, and its residuals."""
        return residual_hardness(self.judgments, self.method)

    @cached_property
    def slices(self) -> dict[str, pd.Series]:
        return slices_of(self.judgments.items)

    @cached_property
    def groups(self) -> tuple[list[HumanLabels], pd.DataFrame]:
        """Each group of humans' labels, and the agreement between every two groups."""
        return compare_groups(self.judgments, self.bar, self.seed)

    @cached_property
    def humans_are_split(self) -> bool:
        """Groups of humans disagree, and none was named as the reference."""
        return self.judgments.reference is None and bool(self.groups[1]["disagree"].any())

    @cached_property
    def references(self) -> list[HumanLabels]:
        """The labels to hold judges against: one set, or one for each group where the humans are split."""
        judgments = self.judgments
        if self.humans_are_split:
            return self.groups[0]
        name, ratings = judgments.reference or "humans", judgments.human_ratings
        return [HumanLabels.of(judgments, name, ratings, self.seed)] if len(ratings) else []

    @cached_property
    def dimensions(self) -> list[tuple[str, HumanLabels]]:
        """Each reference's labels on each dimension, after that dimension's name. Picked ones are weighted."""
        return [
            (
                name,
                replace(labels, weight=picked.weight) if (picked := self.picked.get((labels.name, name))) else labels,
            )
            for name, labels in self._as_labelled
        ]

    @cached_property
    def picked(self) -> dict[tuple[str, str], PickedByVerdict]:
        """Each reference and dimension whose labels were picked by a judge's verdict."""
        found = {
            (labels.name, name): PickedByVerdict.find(self.judgments, labels.unit)
            for name, labels in self._as_labelled
            if not np.ptp(labels.weight)
        }
        return {key: picked for key, picked in found.items() if picked}

    @cached_property
    def _as_labelled(self) -> list[tuple[str, HumanLabels]]:
        return [part for labels in self.references for part in labels.by_dimension()]

    def for_each_dimension(
        self, measure: Callable[[HumanLabels], pd.DataFrame], parts: Sequence[tuple[str, HumanLabels]] | None = None
    ) -> pd.DataFrame:
        """Stack a measure of the judges over references and dimensions, which become its first two columns."""
        if parts is None:
            parts = self.dimensions if self.judgments.judges else []
        tables = {(labels.name, name): table for name, labels in parts if len(table := measure(labels))}
        if not tables:
            return pd.DataFrame({"reference": [], "dimension": []}, dtype="str")
        return pd.concat(tables, names=["reference", "dimension"]).reset_index([0, 1]).reset_index(drop=True)

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table for the report, which names the reference only where there are several."""
        return table if self.humans_are_split else table.drop(columns="reference")

    def largest(self, table: pd.DataFrame, column: str) -> tuple[str, str]:
        """In words: the judges with the largest figures in a column, and the figures of the first two."""
        table = table.sort_values(column, key=abs, ascending=False)
        where = table["dimension"] + (" against " + table["reference"] if self.humans_are_split else "")
        figures = (table[column].map("{:+.2f} on ".format) + where).groupby(table["judge"], sort=False)
        of_first_two = " ".join(f"{judge}: {listing(own, 3)}." for judge, own in list(figures)[:2])
        return listing(table["judge"].unique(), 4), of_first_two
