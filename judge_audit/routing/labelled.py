"""Labelled pairs with every expert's evidence: what fitting, certifying and evaluating work on."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Bools, Floats, Ints, codes_of, ratio
from judge_audit.measure.orders import signs
from judge_audit.routing.cascade import Outcome, Walk, contribution, running
from judge_audit.routing.evidence import Evidence, gather
from judge_audit.routing.frozen import Cascade, Expert, Stage
from judge_audit.routing.pairs import shapes
from judge_audit.routing.recorded import positions


@dataclass(frozen=True, eq=False)
class Labelled:
    """The last axis of each array runs over pairs."""

    experts: Sequence[Expert]
    table: Floats
    length_gap: Floats
    identical: Bools
    label: Floats
    """1 for a, −1 for b, 0 for a tie."""
    weight: Floats
    source: Ints
    uniform: Bools
    """Whether the label was drawn uniformly, and so may certify."""

    @classmethod
    def of(
        cls, pairs: pd.DataFrame, verdicts: pd.DataFrame, experts: Sequence[Expert], needed: Sequence[Expert] = ()
    ) -> Self:
        table = gather(verdicts, positions(verdicts["pair"], pairs["pair"]), len(pairs), experts, needed)
        label, weight = signs(pairs["label"]), pairs["weight"].to_numpy()
        return cls(experts, table, *shapes(pairs), label, weight, codes_of(pairs["source_id"]), _uniform(pairs))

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
        answers = (self.evidence.answered == 1).mean(axis=1)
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
        """With each expert's accuracy and cost on these pairs filled in."""
        evidence = self.evidence
        asked = self.weight * (evidence.calls > 0)
        costs = np.nan_to_num(ratio((evidence.cost * asked).sum(axis=1), asked.sum(axis=1)))
        records = zip(self.experts, self.accuracy(evidence.preference).tolist(), costs.tolist(), strict=True)
        experts = [each.model_copy(update={"dev_accuracy": right, "dev_cost": cost}) for each, right, cost in records]
        return dataclasses.replace(self, experts=experts)

    def replay(self, cascade: Cascade) -> Outcome:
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

    def credit(self, score: Floats) -> Floats:
        """1 for naming the better response, 0 for the worse, a half for neither, and NaN on a human tie."""
        return np.where(self.label == 0, np.nan, (1 + np.sign(score) * self.label) / 2)

    def accuracy(self, score: Floats) -> Floats:
        """The weighted mean of `credit`, or a half where humans tied every pair."""
        lead = np.sum(np.sign(score) * self.label * self.weight, axis=-1)
        accuracy: Floats = np.clip(0.5 + lead / (2 * (float(self.weight @ np.abs(self.label)) or 1)), 0, 1)
        return accuracy


def with_labels(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that have a label, in the order of their ids."""
    if "label" not in pairs or pairs["label"].isna().all():
        raise InputError(
            f"The pairs need a label column of a, b or tie. Found: {listing(pairs.columns, 30)}. "
            "Name yours with --column label=NAME."
        )
    return pairs[pairs["label"].notna()].sort_values("pair", ignore_index=True)


def with_verdicts(pairs: pd.DataFrame, verdicts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pairs that some judge was asked about, and their verdicts."""
    position = positions(verdicts["pair"], pairs["pair"])
    if not (position >= 0).any():
        raise InputError(
            f"No labelled pair has a verdict. Pairs have ids such as {listing(pairs['pair'], 3)}, and the "
            f"verdicts {listing(verdicts['pair'].unique(), 3) or 'have no rows'}."
        )
    asked = np.bincount(position + 1, minlength=len(pairs) + 1)[1:] > 0
    return pairs[asked].reset_index(drop=True), verdicts[position >= 0]


def _uniform(pairs: pd.DataFrame) -> Bools:
    """Go by the `draw` column. Without one, unequal weights show that labels were picked on purpose."""
    if "draw" not in pairs:
        return np.full(len(pairs), pairs["weight"].nunique() == 1)
    draw = pairs["draw"].astype("str").fillna("").str.strip().str.lower()
    if unknown := sorted(set(draw) - {"uniform", "selected", ""}):
        raise InputError(f"The pairs' draw column holds {listing(unknown)}. Write uniform or selected.")
    return (draw == "uniform").to_numpy(bool)
