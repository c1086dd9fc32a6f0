"""Outcomes: what kind of answer a judgment is. Code in higher packages asks the outcome, and never which it is.

A *label* is an answer as people write it, and a *value* is the same answer as a number. A *position* is a value
as a share of the way from the lowest to the highest.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from judge_audit.judgments.orders import signs
from judge_audit.measure.arrays import Bools, Floats, Ints, means_by, ratio, sums_by
from judge_audit.tables.classes import ClassNames
from judge_audit.tables.schemas import SIDES, Column
from judge_audit.tables.sheet import quoted

_MOST_LABELS = 11
_WRONG = "other {} that the fitted judges get wrong"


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


@dataclass(frozen=True)
class OrderedScale(Outcome):
    """Scores from worst to best. A decision is wrong once it is a quarter of the scale away: one point of 1-5.

    >>> OrderedScale(1, 5).is_error(np.array([4.0, 4.0]), np.array([3.5, 3.0])).tolist()
    [False, True]
    """

    name: ClassVar[str] = "scale"
    is_graded: ClassVar[bool] = True
    wording: ClassVar[Wording] = Wording(recalls=("lowest_caught",))
    FAR: ClassVar[float] = 0.25

    low: float
    high: float

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def labels(self) -> tuple[str, ...]:
        if self.high - self.low >= _MOST_LABELS or self.low % 1 or self.high % 1:
            return ()
        return tuple(map(str, range(int(self.low), int(self.high) + 1)))

    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        return np.abs(decision - truth) >= self.FAR * (self.high - self.low)

    def question(self, dimension: str, criterion: str | None) -> str:
        return _rating_question(dimension, criterion, *self.ends)

    def decide(self, values: Floats) -> Floats:
        return np.clip(values, *self.ends)

    def allows(self, values: Floats) -> Bools:
        return (self.low <= values) & (values <= self.high)

    def recalled(self, decision: Floats, truth: Floats) -> list[Floats]:
        """The lowest third is low, and is caught at the middle or below: on 1-5, a 1 or 2 is caught by a 3."""
        counts = (self.position(truth) <= 1 / 3 + 1e-9) & ~np.isnan(decision)
        return [np.where(counts, self.position(decision) <= 0.5, np.nan)]

    def miss(self, decisions: Floats, truth: Floats) -> Floats:
        mean = ratio(np.nansum(decisions, axis=1), (~np.isnan(decisions)).sum(axis=1))
        distance: Floats = np.abs(mean - truth) / (self.high - self.low)
        return (distance / (2 * self.FAR)).round(9).clip(0, 1)

    def are_alike(self, lowest: Floats, highest: Floats) -> Bools:
        return highest - lowest <= self.FAR * (self.high - self.low)

    def offset(self, judged: Floats, truth: Floats) -> float:
        gaps = truth - judged
        return float(np.nanmean(gaps)) if np.isfinite(gaps).any() else 0.0

    def chance_of_error(self, judged: Floats, expected: Floats, concentration: Floats) -> Floats:
        mean = np.clip(expected, 1e-3, 1 - 1e-3)
        bounds = np.clip([judged - self.FAR, judged + self.FAR], 0, 1)
        below, within = special.betainc(concentration * mean, concentration * (1 - mean), bounds)
        chance: Floats = below + 1 - within
        return chance

    def doubt(self, judged: Floats, disagreement: Floats) -> Floats:
        unusual = judged - judged.mean()
        chance: Floats = 2 * special.ndtr(-self.FAR / np.hypot(disagreement + 0.02, unusual / 2))
        return chance

    def describe_error(self, judged: float, expected: float) -> str:
        judges, humans = self.value_at(np.array([judged, expected]))
        return f"of a large error: judges say {judges:.1f}, humans likely {humans:.1f}"

    def loss(self, forecast: Floats, truth: Floats) -> float:
        return float(np.sqrt(np.mean((forecast - truth) ** 2)))


@dataclass(frozen=True)
class PassFail(Outcome):
    """1 for a pass and 0 for a failure. A decision is wrong when the humans lean the other way.

    >>> PassFail().is_error(np.array([0.9, 0.9, 0.9]), np.array([0.0, 0.5, 1.0])).tolist()
    [True, False, False]
    """

    name: ClassVar[str] = "pass/fail"
    wording: ClassVar[Wording] = Wording(
        mean="pass rate",
        means="Pass rates",
        format=".1%",
        error_format=".1%",
        error="give the wrong verdict",
        loss=_WRONG.format("units"),
        loss_format=".1%",
        disagreements=("missed failure", "false alarm"),
        recalls=("failures_caught", "passes_kept"),
    )

    names: tuple[str, ...] = field(default=("fail", "pass"), repr=False)
    """What the user calls a failure and a pass."""

    @property
    def ends(self) -> tuple[float, float]:
        return 0, 1

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    @property
    def declared_classes(self) -> tuple[str, ...]:
        return () if self == PassFail() else self.names[::-1]

    @property
    def labels(self) -> tuple[str, ...]:
        return "0", "1"

    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        return (decision - 0.5) * (truth - 0.5) < 0

    def question(self, dimension: str, criterion: str | None) -> str:
        return _rating_question(dimension, criterion, *self.ends)

    def allows(self, values: Floats) -> Bools:
        return (values >= 0) & (values <= 1)  # a person may give partial credit

    def written(self, values: Floats) -> Floats | NDArray[np.object_]:
        if not self.declared_classes:
            return values
        return np.where(np.isin(values, (0, 1)), _named(self.names, values.clip(0, 1)), values)

    def recalled(self, decision: Floats, truth: Floats) -> list[Floats]:
        said, label = self.class_of(decision), self.class_of(truth)
        return [np.where((label == each) & ~np.isnan(said), said == each, np.nan) for each in (0, 1)]

    def recall_words(self, place: int) -> tuple[str, str, str]:
        return ("keeps", "pass", "passes") if place else ("catches", "failure", "failures")

    def describe_error(self, judged: float, expected: float) -> str:
        return f"that humans {'fail' if judged > 0.5 else 'pass'} it"


@dataclass(frozen=True)
class Categories(Outcome):
    """Named classes in no order. A value is a class's place in `names`, and only equality means anything.

    >>> topics = Categories(("billing", "delivery", "other"))
    >>> votes = topics.encode(["billing", "other", "other"])
    >>> topics.decode(topics.consensus(votes, np.zeros(3, int), 1)).tolist()
    ['other']
    """

    name: ClassVar[str] = "categories"
    wording: ClassVar[Wording] = Wording(
        error="name the wrong class",
        loss=_WRONG.format("units"),
        loss_format=".1%",
        disagreements=("wrong class",),
    )

    is_ordered: ClassVar[bool] = False

    names: tuple[str, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    @property
    def ends(self) -> tuple[float, float]:
        return 0, len(self.names) - 1

    @property
    def declared_classes(self) -> tuple[str, ...]:
        """Of two declared classes the first is encoded as 1."""
        return self.names[::-1] if len(self.names) == 2 else self.names

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.names)

    def is_error(self, decision: Floats, truth: Floats) -> Bools:
        return np.abs(decision - truth) > 0

    def question(self, dimension: str, criterion: str | None) -> str:
        return f"{criterion or f'Which {dimension} is it?'}\nAnswer one of: {', '.join(self.names)}."

    def encode(self, labels: ArrayLike | pd.Series) -> Floats:
        place = pd.Index(self.names).get_indexer(pd.Index(pd.Series(labels)))
        return np.where(place < 0, np.nan, place)

    def decode(self, values: Floats) -> NDArray[np.object_]:
        return _named(self.names, values)

    def written(self, values: Floats) -> NDArray[np.object_]:
        return self.decode(values)

    def class_shares(self, values: Floats) -> Floats:
        return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == np.arange(len(self.names)))

    def disagreement(self, decision: Floats, truth: Floats) -> Ints:
        return np.where(self.is_error(decision, truth), 0, -1)

    def average(self, values: Floats, group: Ints, groups: int) -> Floats:
        """The commonest class, or NaN where several are equally common."""
        counts = np.zeros((groups, len(self.names)))
        np.add.at(counts, (group, values.astype(int)), 1)
        is_clear = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) == 1
        return np.where(is_clear, counts.argmax(axis=1), np.nan)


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
        loss=_WRONG.format("pairs"),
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
        return _named(("b", "tie", "a"), values + 1)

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


def rating_outcome(ends: tuple[float, float], only_ends: bool, classes: ClassNames | None = None) -> Outcome:
    """The outcome of a dimension that is scored between these ends. `only_ends` says that no score lies between."""
    if classes:
        return PassFail(classes.names) if classes.is_pass_fail else Categories(classes.names)
    return PassFail() if ends == (0, 1) and only_ends else OrderedScale(*ends)


def _rating_question(dimension: str, criterion: str | None, low: float, high: float) -> str:
    return "\n".join(filter(None, [f"Rate {dimension} from {low:g} (worst) to {high:g} (best).", criterion]))


def _named(names: Sequence[str], places: Floats) -> NDArray[np.object_]:
    return np.take(np.array([*names, None], object), np.nan_to_num(places, nan=-1).astype(int))
