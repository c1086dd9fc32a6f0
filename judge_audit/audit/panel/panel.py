"""A rating panel under audit, with what several of its checks need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited, reasons_in
from judge_audit.audit.checklists import pooled_names
from judge_audit.audit.hardness import Hardness, residual_hardness
from judge_audit.audit.hardness.missed import Definition, Misses
from judge_audit.audit.labels import LabelledUnits
from judge_audit.audit.panel.groups import compare_groups, largest_groups
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.rescaling import Rescaled
from judge_audit.audit.recall import MIN_RECALL
from judge_audit.audit.rule import BAR, LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.judgments import RatingJudgments
from judge_audit.judgments.picking import PickedByVerdict
from judge_audit.judgments.slices import slices_of
from judge_audit.measure.arrays import Floats
from judge_audit.measure.rasch import Method
from judge_audit.scoring import ScaleMap

MOST_ROWS = 30
"""A plot shows no more rows than this."""
_CRITERIA_AT_ONCE = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel(Audited):
    """The options are those of `audit_panel`, checked."""

    judgments: RatingJudgments
    """Every judge is on the humans' scale here."""
    as_given: RatingJudgments
    maps: Mapping[tuple[str, str], ScaleMap]
    """By pooled dimension and judge: how a scale of its own is put on the humans'."""
    pooled: pd.Series
    """By dimension: its own name, or that of its checklist."""
    min_recall: float = MIN_RECALL
    own_systems: Mapping[str, Sequence[str]] = field(default_factory=dict)
    prices: Floats | None = None
    subset: Sequence[str] = ()
    method: Method | Literal["auto"] = "auto"
    predictor: bool = True
    hard_cases: Definition = "missed"

    @classmethod
    def of(
        cls, as_given: RatingJudgments, bar: float = BAR, min_recall: float = MIN_RECALL, seed: int = 0, **options: Any
    ) -> Self:
        """Keep the labels that are a sample, find the checklists, and put every judge on the humans' scale."""
        as_given = as_given.as_sampled()
        pooled = pooled_names(as_given)
        rescaled = Rescaled.of(as_given, pooled, bar, min_recall, seed)
        return cls(
            judgments=rescaled.judgments,
            as_given=as_given,
            maps=rescaled.maps,
            pooled=pooled,
            unmatched=as_given.unmatched,
            bar=bar,
            min_recall=min_recall,
            seed=seed,
            **options,
        )

    @cached_property
    def hardness(self) -> Hardness:
        """Each panel's Rasch fit, and its residuals."""
        return residual_hardness(self.judgments, self.method)

    @cached_property
    def misses(self) -> Misses:
        return Misses.of(self.judgments)

    @cached_property
    def slices(self) -> dict[str, pd.Series]:
        return slices_of(self.judgments.items)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The agreement between every two groups of humans."""
        return compare_groups(self.judgments, largest_groups(self.judgments), self.bar, self.seed)

    @cached_property
    def humans_are_split(self) -> bool:
        return self.judgments.reference is None and bool(self.groups["disagree"].any())

    @cached_property
    def references(self) -> dict[str, pd.DataFrame]:
        """The ratings to hold judges against: one set, or one for each group where the humans are split."""
        if self.humans_are_split:
            return largest_groups(self.judgments)
        ratings = self.judgments.human_ratings
        return {self.judgments.reference or "humans": ratings} if len(ratings) else {}

    @cached_property
    def labels(self) -> list[HumanLabels]:
        """Each reference's labels on each dimension, or on a whole checklist. Picked ones are weighted."""
        return [
            replace(labels, weight=picked.weight) if (picked := self.picked.get(_key(labels))) else labels
            for labels in self._as_labelled
        ]

    @cached_property
    def criteria(self) -> list[HumanLabels]:
        """The labels of checklists again, with a level for each criterion."""
        return [part for labels in self.labels if self.is_checklist(labels.dimension) for part in _by_criterion(labels)]

    def is_checklist(self, name: str) -> bool:
        return name not in self.judgments.outcomes

    def title_of(self, name: str) -> str:
        """A dimension or a checklist, as a sentence names it."""
        return f"the {(self.pooled == name).sum():,} criteria" if self.is_checklist(name) else name

    def on(self, reference: str, dimension: str) -> str:
        where = f" on {self.title_of(dimension)}" * (self.pooled.nunique() > 1 or dimension not in self.pooled.array)
        return where + f" (against {reference})" * self.humans_are_split

    @cached_property
    def picked(self) -> dict[tuple[str, str], PickedByVerdict]:
        """Each reference and dimension whose labels were picked by a judge's verdict."""
        unweighted = [labels for labels in self._as_labelled if not np.ptp(labels.weight)]
        found = {_key(labels): PickedByVerdict.find(self.as_given, labels.unit) for labels in unweighted}
        return {key: picked for key, picked in found.items() if picked}

    @cached_property
    def _as_labelled(self) -> list[HumanLabels]:
        name_of_unit = self.pooled.to_numpy()[self.judgments.dimension]
        return [
            HumanLabels.of(self.judgments, reference, str(name), rows, self.seed)
            for reference, ratings in self.references.items()
            for name, rows in ratings.groupby(name_of_unit[ratings["unit"]])
        ]

    def for_each_dimension(
        self, measure: Callable[[HumanLabels], pd.DataFrame], parts: Sequence[HumanLabels] | None = None
    ) -> pd.DataFrame:
        """Stack a measure of the judges over references and dimensions, which become its first two columns."""
        if parts is None:
            parts = self.labels if self.judgments.judges else []
        tables = {(*_key(labels), place): table for place, labels in enumerate(parts) if len(table := measure(labels))}
        if not tables:
            return pd.DataFrame({"reference": [], "dimension": []}, dtype="str")
        return pd.concat(tables, names=["reference", "dimension", "part"]).reset_index([0, 1]).reset_index(drop=True)

    def for_each_criterion_too(self, measure: Callable[[HumanLabels], pd.DataFrame]) -> pd.DataFrame:
        """The same, with rows for each criterion of a checklist as well. The measure's table has a `level`.

        A mapped judge's estimates are held out, but the user gets the mapping that all the labels chose. So its
        intervals are widened to hold that mapping's too.
        """
        parts = [*self.labels, *self.criteria]
        table = self.for_each_dimension(measure, parts)
        if self.maps and len(bounds := table.columns[table.columns.str.endswith(("_low", "_high"))]):
            other = self.for_each_dimension(measure, [self._under_final_maps(labels) for labels in parts])
            for name in bounds:
                table[name] = (np.fmin if name.endswith("_low") else np.fmax)(table[name], other[name])
        return table.assign(dimension=table.pop("level")) if len(table) else table

    def _under_final_maps(self, labels: HumanLabels) -> HumanLabels:
        scores = self.as_given.value[labels.unit]
        for place, judge in enumerate(self.judgments.judges):
            if mapping := self.maps.get((labels.dimension, judge)):
                scores[:, place] = mapping(scores[:, place])
        return replace(labels, judge_scores=scores)

    def on_scales(self, measure: Callable[[HumanLabels], pd.DataFrame]) -> pd.DataFrame:
        """`for_each_dimension`, but for those whose classes have no order."""
        ordered = [labels for labels in self.labels if labels.outcome.is_ordered and self.judgments.judges]
        return self.for_each_dimension(measure, ordered)

    def largest(self, table: pd.DataFrame, column: str) -> tuple[str, str]:
        """In words: the judges with the largest figures in a column, and the figures of the first two."""
        table = table.sort_values(column, key=abs, ascending=False)
        where = table["dimension"].map(self.title_of) + (
            " against " + table["reference"] if self.humans_are_split else ""
        )
        figures = (table[column].map("{:+.2f} on ".format) + where).groupby(table["judge"], sort=False)
        of_first_two = " ".join(f"{judge}: {listing(own, 3)}." for judge, own in list(figures)[:2])
        return listing(table["judge"].unique(), 4), of_first_two

    def scores_as_given(self, labels: LabelledUnits) -> Floats:
        return self.as_given.value[labels.unit]

    def explanations(self) -> pd.DataFrame:
        rows = self.judgments.rows
        judge = pd.Index(self.judgments.judges).get_indexer(rows["rater"].cat.categories)[rows["rater"].cat.codes]
        is_trusted = (rows["rater_group"] == self.judgments.reference) | (self.judgments.reference is None)
        table = pd.DataFrame({"unit": rows["unit"], "judge": judge, "explanation": reasons_in(rows)})
        return table[rows["score"].notna() & ((judge >= 0) | is_trusted)]

    def described(self, labels: LabelledUnits) -> pd.DataFrame:
        items = self.judgments.items.drop(columns=["item", "source_id", "history"], errors="ignore")
        return items.iloc[self.judgments.item_row[labels.unit]]


def _key(labels: HumanLabels) -> tuple[str, str]:
    return labels.reference, labels.dimension


def _by_criterion(labels: HumanLabels) -> Iterator[HumanLabels]:
    """Some criteria at a time, to bound the memory. Those with too few labels for an interval are not resampled."""
    judgments = labels.judgments
    criterion, names = judgments.dimension[labels.unit], np.array(list(judgments.outcomes), object)
    size = np.bincount(criterion)
    for chosen, resamples in ((size >= LEAST_UNITS, 1000), ((size > 0) & (size < LEAST_UNITS), 0)):
        criteria = np.flatnonzero(chosen)
        for start in range(0, len(criteria), _CRITERIA_AT_ONCE):
            some = criteria[start : start + _CRITERIA_AT_ONCE]
            kept = np.isin(criterion, some)
            ratings = labels.ratings[kept[labels.place]]
            part = HumanLabels.of(judgments, labels.reference, labels.dimension, ratings, labels.seed, resamples)
            level = some.searchsorted(criterion[kept])
            yield replace(part, weight=labels.weight[kept], level=level, level_names=names[some].tolist())
