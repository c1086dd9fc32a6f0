"""Answers that are classes: pass and fail, or named categories."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from judge_audit.judgments.outcomes.base import WRONG, Outcome, Wording, named_places
from judge_audit.measure.arrays import Bools, Floats, Ints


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
        loss=WRONG.format("units"),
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
        failing, passing = self.names
        answers = f"{passing} or {failing}" if self.declared_classes else "1 if it passes, and 0 if it fails"
        return "\n".join(filter(None, [f"Rate {dimension}: answer {answers}.", criterion]))

    def allows(self, values: Floats) -> Bools:
        return (values >= 0) & (values <= 1)  # a person may give partial credit

    def written(self, values: Floats) -> Floats | NDArray[np.object_]:
        if not self.declared_classes:
            return values
        return np.where(np.isin(values, (0, 1)), named_places(self.names, values.clip(0, 1)), values)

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
        loss=WRONG.format("units"),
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
        return named_places(self.names, values)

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
