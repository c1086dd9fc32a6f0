"""Hard cases that are worth a person's time: the humans agree, and the judges, severity allowed for, miss them."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from judge_audit.audit.checklists import pooled_names
from judge_audit.audit.labels import without_severity
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Floats

Definition: TypeAlias = Literal["missed", "residual"]
"""What makes a unit human-easy and LLM-hard: the judges have missed it, or else the paper's residual hardness."""
MISSED = 0.5


@dataclass(frozen=True, eq=False)
class Misses:
    """Arrays have an entry for each unit, which is NaN where it lacks a human's label or a judge's score."""

    judgments: RatingJudgments
    humans_agree: Floats
    """1 unless two of the humans differ. A single label has none to differ from."""
    miss: Floats
    """How far the judges are from the humans, from 0 to 1."""

    @classmethod
    def of(cls, judgments: RatingJudgments) -> Self:
        extremes = judgments.human_ratings.groupby("unit")["score"].agg(["min", "max"])
        extremes = extremes.iloc[np.flatnonzero(judgments.answered[extremes.index].any(axis=1))]
        humans_agree, miss = np.full((2, len(judgments.units)), np.nan)
        for _, part in extremes.groupby(pooled_names(judgments).to_numpy()[judgments.dimension[extremes.index]]):
            unit = part.index.to_numpy()
            outcome, truth = judgments.outcomes[judgments.units["dimension"].iloc[unit[0]]], judgments.label[unit]
            humans_agree[unit] = outcome.are_alike(*part.to_numpy().T)
            miss[unit] = outcome.miss(
                without_severity(outcome, judgments.value[unit], truth, judgments.weight[unit]), truth
            )
        return cls(judgments, humans_agree, miss)

    @property
    def hard(self) -> Floats:
        """1 for a hard case, and 0 for another unit."""
        return self.humans_agree * (self.miss >= MISSED)

    def columns(self) -> pd.DataFrame:
        judges_miss = np.where(np.isnan(self.miss), np.nan, self.miss >= MISSED)
        flags = {"humans_agree": self.humans_agree, "judges_miss": judges_miss, "hard_case": self.hard}
        return pd.DataFrame(flags).astype("boolean")
