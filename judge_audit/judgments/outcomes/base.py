"""What every outcome can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from judge_audit.measure.arrays import Bools, Floats, Ints, means_by, ratio
from judge_audit.tables.schemas import Column
from judge_audit.tables.sheet import quoted

WRONG = "other {} that the fitted judges get wrong"


@dataclass(frozen=True)
class Wording:
    """How reports speak of an outcome."""

    unit: str = "unit"
    mean: str = "score"
    """What a system's mean is called."""
    means: str = "Mean scores"
    """The same, as a caption."""
    format: str = ".2f"
    error_format: str = ".3f"
    """The typical error of a mean is printed in this format."""
    error: str = "are far off"
    """What judges do when they err."""
    loss: str = "typical error of the fitted judges on other units"
    loss_format: str = ".3f"
    subject: str = "{dimension}"
    """What a mean is of, where no system is named."""
    disagreements: tuple[str, ...] = ("too high", "too low")
    """The ways in which a judge can differ from the humans, the worst first."""
    recalls: tuple[str, ...] = ()
    """The names of the shares that `Outcome.recalled` gives."""


class Outcome(ABC):
    """A kind of answer: its labels, how they are encoded, how to decide, what an error is, and its symmetry."""

    name: ClassVar[str] = "other"
    """What tables call it."""
    wording: ClassVar[Wording] = Wording()
    is_ordered: ClassVar[bool] = True
    """Whether one value is higher than another, so that means, offsets and correlations mean something."""
    is_graded: ClassVar[bool] = False
    """Whether an answer can be nearly right, and a judge can be severe by a constant that may be taken out."""
    answer: ClassVar[Column] = Column("score", "number", required=True)
    """The column in which a person gives this answer."""
    has_sides: ClassVar[bool] = False
    """Whether the order in which texts are shown can be exchanged, which `mirrored` undoes."""

    @property
    @abstractmethod
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest value."""

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The answers to choose from, or none where there are too many to list."""

    @property
    def least_error(self) -> float:
        """How far a wrong decision is from the truth, at the least."""
        low, high = self.ends
        return high - low

    @abstractmethod
    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        """Where a decision is wrong, given the humans' value. NaN on either side is no error."""

    @abstractmethod
    def question(self, dimension: str, criterion: str | None) -> str:
        """What to ask an annotator."""

    @property
    def scale(self) -> tuple[float, float]:
        """The range in which means are reported."""
        return self.ends

    @property
    def classes(self) -> tuple[str, ...]:
        """Where each answer's own recall counts: the names of the values 0, 1 and so on."""
        return ()

    @property
    def declared_classes(self) -> tuple[str, ...]:
        """The `classes` under which the reader encodes other ratings in the same way."""
        return ()

    def encode(self, labels: ArrayLike | pd.Series) -> Floats:
        """Labels as values, and NaN for a blank."""
        return np.asarray(labels, float)

    def decode(self, values: Floats) -> NDArray[np.object_]:
        """Decided values as labels, and None for NaN."""
        return np.array([None if np.isnan(value) else f"{value:g}" for value in values], object)

    def written(self, values: Floats) -> Floats | NDArray[np.object_]:
        """Values as a table shows them: under their names, where they have any, and else as numbers."""
        return values

    def decide(self, values: Floats) -> Floats:
        """The answer that a mean or an expected value stands for."""
        return np.clip(np.rint(values), *self.ends)

    def allows(self, values: Floats) -> Bools:
        """Whether a person could have given each value."""
        return np.isin(values, self.encode(pd.Series(self.labels)))

    def mirrored(self, values: Floats, swapped: Bools) -> Floats:
        """The values that hold once the sides of the `swapped` units are exchanged."""
        return values

    def average(self, values: Floats, group: Ints, groups: int) -> Floats:
        """One value for each group of answers, such as a judge's runs on a unit. An empty group has NaN."""
        return means_by(group, values, groups)

    def consensus(self, votes: Floats, unit: Ints, units: int) -> Floats:
        """Each unit's label, from its humans' votes."""
        return self.average(votes, unit, units)

    def class_shares(self, values: Floats) -> Floats:
        """Rows × classes: how much of each answer goes to each of the two ends."""
        upper = self.position(values)
        return np.stack([1 - upper, upper], axis=-1)

    def class_of(self, values: Floats) -> Floats:
        """The place in `classes` that a value stands for, or NaN where it leans to none."""
        return np.where(values == 0.5, np.nan, np.rint(values))

    def recall_words(self, place: int) -> tuple[str, str, str]:
        """What a judge does when it gives this class rightly, and the name of one such unit and of several."""
        name = quoted(self.classes[place])
        return "finds", f"{name} unit", f"{name} units"

    def recalled(self, decision: Floats, truth: Floats) -> list[Floats]:
        """For each of `wording.recalls`: 1 where a unit of that kind was found, 0 where not, and NaN on other units."""
        return []

    def disagreement(self, decision: Floats, truth: Floats) -> Ints:
        """How each decision differs from the humans', as a place in `wording.disagreements`, or −1."""
        return np.where(self.is_error(decision, truth), decision < truth, -1)

    def miss(self, decisions: Floats, truth: Floats) -> Floats:
        """From units × judges: how far the panel misses each unit. From a half up, it has missed it."""
        return ratio(self.is_error(decisions, truth[:, None]).sum(axis=1), (~np.isnan(decisions)).sum(axis=1))

    def are_alike(self, lowest: Floats, highest: Floats) -> Bools:
        """Whether people agree, given the two of their answers that lie furthest apart."""
        are_equal: Bools = lowest == highest
        return are_equal

    def position(self, values: Floats) -> Floats:
        low, high = self.ends
        return (values - low) / (high - low)

    def value_at(self, positions: Floats) -> Floats:
        low, high = self.ends
        return low + positions * (high - low)

    def offset(self, judged: Floats, truth: Floats) -> float:
        """The constant shift between judges and humans that is no error, since it can be subtracted."""
        return 0.0

    def chance_of_error(self, judged: Floats, expected: Floats, concentration: Floats) -> Floats:
        """The chance that the position `judged` is wrong, where the humans' has this mean and concentration."""
        return np.select([judged > 0.5, judged < 0.5], [1 - expected, expected], 0)

    def doubt(self, judged: Floats, disagreement: Floats) -> Floats:
        """With no labels to learn from: a score that is higher where the position `judged` is likelier wrong."""
        doubt: Floats = (disagreement + 0.5 - np.abs(judged - 0.5)) * (judged != 0.5)
        return doubt

    def describe_error(self, judged: float, expected: float) -> str:
        """How the humans may differ from the judges, given both positions. It follows "a 30% chance"."""
        return "that humans give another answer"

    def loss(self, forecast: Floats, truth: Floats) -> float:
        """How far forecast values are from the humans', as one figure."""
        return float(self.is_error(forecast, truth).mean())


def named_places(names: Sequence[str], places: Floats) -> NDArray[np.object_]:
    return np.take(np.array([*names, None], object), np.nan_to_num(places, nan=-1).astype(int))
