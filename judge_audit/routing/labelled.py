"""Labelled pairs with every expert's evidence: what fitting, certifying and evaluating work on."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments import PREFERENCE, PairJudgments
from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.routing.cascade import Routed, Walk, contribution, running
from judge_audit.routing.evidence import Evidence, require_same_judges
from judge_audit.routing.frozen import Cascade, Expert, Stage
from judge_audit.routing.pairs import shapes


@dataclass(frozen=True, eq=False)
class LabelledPairs:
    """The last axis of each array runs over pairs."""

    experts: Sequence[Expert]
    table: Floats
    """The fields of `Evidence` × experts × pairs."""
    length_gap: Floats
    identical: Bools
    label: Floats
    """1 for a, −1 for b, 0 for a tie."""
    weight: Floats
    source: Ints
    uniform: Bools
    """Whether the label was drawn uniformly, and so may certify."""

    @classmethod
    def of(cls, judgments: PairJudgments, experts: Sequence[Expert]) -> Self:
        theirs = judgments.by([expert.setup for expert in experts])
        require_same_judges(theirs.rows, theirs.merged.judge, experts)
        length_gap, identical = shapes(judgments.items)
        return cls(
            experts=experts,
            table=np.array(Evidence.of(theirs.merged)),
            length_gap=length_gap,
            identical=identical,
            label=judgments.label,
            weight=judgments.weight,
            source=judgments.source,
            uniform=_uniform(judgments.items),
        )

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: Bools) -> Self:
        arrays = {name: value[..., rows] for name, value in vars(self).items() if name != "experts"}
        return dataclasses.replace(self, **arrays)

    @property
    def evidence(self) -> Evidence:
        return Evidence(*self.table)

    @property
    def dependable(self) -> Bools:
        """For each expert, whether it answers in full nearly as often as any does."""
        answers = (self.evidence.completeness == 1).mean(axis=1)
        return np.asarray(answers >= 0.85 * answers.max())

    @property
    def effective_weight(self) -> Floats:
        """The weights, scaled to add up to the effective number of labels."""
        scaled: Floats = self.weight * self.weight.sum() / (self.weight @ self.weight)
        return scaled

    @property
    def places(self) -> dict[str, int]:
        return {expert.name: place for place, expert in enumerate(self.experts)}

    def measured(self) -> Self:
        """A copy with each expert's accuracy and cost on these pairs filled in."""
        evidence = self.evidence
        asked = self.weight * (evidence.calls > 0)
        costs = np.nan_to_num(ratio((evidence.cost * asked).sum(axis=1), asked.sum(axis=1)))
        records = zip(self.experts, self.accuracy(evidence.preference).tolist(), costs.tolist(), strict=True)
        experts = [each.model_copy(update={"dev_accuracy": right, "dev_cost": cost}) for each, right, cost in records]
        return dataclasses.replace(self, experts=experts)

    def replay(self, cascade: Cascade) -> Routed:
        places, walk = self.places, Walk(cascade, self.length_gap, self.identical)
        return walk.run(lambda expert, rows: Evidence(*self.table[:, places[expert], rows]))

    def contributions(self, stages: Sequence[Stage]) -> Floats:
        """Stages × pairs: what each would add if it were asked."""
        places = self.places
        evidence = (Evidence(*self.table[:, places[stage.expert]]) for stage in stages)
        added = [contribution(*both, self.length_gap) for both in zip(stages, evidence, strict=True)]
        return np.where(self.identical, 0, added)

    def full_score(self, cascade: Cascade) -> Floats:
        """The score with every stage asked."""
        return running(cascade.head, self.contributions(cascade.stages))[-1, :]

    def is_error(self, score: Floats) -> Bools:
        """Where a score, or a side, is wrong."""
        return PREFERENCE.is_error(score, self.label)

    def accuracy(self, score: Floats) -> Floats:
        """The weighted share of right decisions, with neither side as half right and human ties left out."""
        lead = np.sum(np.sign(score) * self.label * self.weight, axis=-1)
        accuracy: Floats = np.clip(0.5 + lead / (2 * (float(self.weight @ np.abs(self.label)) or 1)), 0, 1)
        return accuracy


def with_labels(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that have a label, in the order of their ids."""
    if "label" not in pairs or pairs["label"].isna().all():
        raise InputError(
            f"The pairs need a label column of a, b or tie. Found: {listing(pairs.columns, 30)}. "
            f"Name yours with {option('columns', {'label': 'NAME'}, 'column')}."
        )
    return pairs[pairs["label"].notna()].sort_values("pair", ignore_index=True)


def _uniform(pairs: pd.DataFrame) -> Bools:
    """Go by the `draw` column. Without one, unequal weights show that labels were picked on purpose."""
    if "draw" not in pairs:
        return np.full(len(pairs), pairs["weight"].nunique() == 1)
    draw = pairs["draw"].astype("str").fillna("").str.strip().str.lower()
    if unknown := sorted(set(draw) - {"uniform", "selected", ""}):
        raise InputError(f"The pairs' draw column holds {listing(unknown)}. Write uniform or selected.")
    return (draw == "uniform").to_numpy(bool)
