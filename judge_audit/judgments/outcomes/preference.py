"""A preference between two responses."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from judge_audit.judgments.orders import signs
from judge_audit.judgments.outcomes.base import WRONG, Outcome, Wording, named_places
from judge_audit.measure.arrays import Bools, Floats, Ints, sums_by
from judge_audit.tables.schemas import SIDES, Column


@dataclass(frozen=True)
class Preference(Outcome):
    """1 where `response_a` is better, −1 where `response_b` is, and 0 for a tie. Exchanging them negates it.

    A decision is wrong when it names the worse response, so a tie on either side is no error.

    >>> PREFERENCE.is_error(PREFERENCE.encode(["a", "a", "tie"]), PREFERENCE.encode(["b", "tie", "b"])).tolist()
    [True, False, False]
    """

    name: ClassVar[str] = "preference"
    DIMENSION: ClassVar[str] = "preference"
    wording: ClassVar[Wording] = Wording(
        unit="pair",
        mean="win rate",
        means="Win rates, a tie counting half",
        format=".1%",
        error_format=".1%",
        error="take the wrong side",
        loss=WRONG.format("pairs"),
        loss_format=".1%",
        subject="response a wins",
        disagreements=("wrong side", "no side taken"),
    )
    answer: ClassVar[Column] = Column("label", required=True, choices=SIDES)
    has_sides: ClassVar[bool] = True

    @property
    def ends(self) -> tuple[float, float]:
        return -1, 1

    @property
    def scale(self) -> tuple[float, float]:
        return 0, 1

    @property
    def labels(self) -> tuple[str, ...]:
        return "A", "B", "tie"

    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        return decision * truth < 0

    def disagreement(self, decision: Floats, truth: Floats) -> Ints:
        return np.select([self.is_error(decision, truth), (decision == 0) & (np.abs(truth) == 1)], [0, 1], -1)

    def credit(self, decision: Floats, truth: Floats) -> Floats:
        """1 for naming the better response, 0 for the worse, a half for neither, and NaN on a human tie."""
        return np.where(truth == 0, np.nan, (1 + self.decide(decision) * truth) / 2)

    def question(self, dimension: str, criterion: str | None) -> str:
        return f"{criterion or 'Which response is better?'}\nAnswer A, B or tie."

    def encode(self, labels: ArrayLike | pd.Series) -> Floats:
        return signs(labels)

    def decode(self, values: Floats) -> NDArray[np.object_]:
        return named_places(("b", "tie", "a"), values + 1)

    def written(self, values: Floats) -> NDArray[np.object_]:
        return self.decode(values)

    def decide(self, values: Floats) -> Floats:
        sides: Floats = np.sign(values)
        return sides

    def allows(self, values: Floats) -> Bools:
        return np.isin(values, (-1, 0, 1))

    def mirrored(self, values: Floats, swapped: Bools) -> Floats:
        return np.where(swapped, -values, values) + 0.0  # a tie is 0, and never −0

    def consensus(self, votes: Floats, unit: Ints, units: int) -> Floats:
        """The side with more votes, unless most of the votes are ties."""
        mostly_ties = 2 * sums_by(unit, votes == 0, units) > np.bincount(unit, minlength=units)
        return np.where(mostly_ties, 0, self.decide(self.average(votes, unit, units)))

    def describe_error(self, judged: float, expected: float) -> str:
        return "that humans prefer the other response"


PREFERENCE = Preference()
