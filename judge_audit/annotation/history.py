"""How each unit came to be labelled, which is all that its weight depends on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.measure.ppi import sequential_weights
from judge_audit.systems.labels import HumanSample, no_votes

OPEN = 2**30


@dataclass(frozen=True)
class Draw:
    """One batch's new units, with the chance that each had."""

    units: Ints
    probability: Floats
    uniform: Ints
    """The units that a simple random draw from the whole pool reached, whether new or picked before."""
    worth: float
    """What one of these labels adds to an estimate, against a random label. It is fixed by the goal."""


@dataclass(frozen=True)
class History:
    """Arrays over the pool. Batches count from 1, and batch 0 holds labels that were a random sample."""

    joined: Ints
    """The first batch in which a unit was in the pool."""
    left: Ints
    """The last batch in which it could be drawn, or `OPEN`."""
    probability: Floats
    """Its chance in that batch, or NaN if it was not drawn."""
    uniform: Bools
    worth: tuple[float, ...] = (1.0,)

    @classmethod
    def empty(cls, units: int) -> Self:
        return cls(np.zeros(units, int), np.full(units, OPEN), np.full(units, np.nan), np.zeros(units, bool))

    @property
    def open(self) -> Bools:
        free: Bools = self.left == OPEN
        return free

    @property
    def drawn(self) -> Bools:
        return ~np.isnan(self.probability)

    def knowing(self, labelled: Bools) -> Self:
        """Close the open units that got a label some other way. From here on they stand for themselves."""
        return replace(self, left=np.where(self.open & labelled, len(self.worth) - 1, self.left))

    def sampled_at_random(self, labelled: Bools, share: Floats) -> Self:
        """Take the labels that the campaign starts with as its batch 0, each drawn with chance `share`."""
        probability = np.where(labelled, share, np.nan)
        return replace(self.knowing(labelled), probability=probability, uniform=labelled)

    def after(self, draw: Draw) -> Self:
        left, probability, uniform = self.left.copy(), self.probability.copy(), self.uniform.copy()
        left[draw.units], probability[draw.units] = len(self.worth), draw.probability
        uniform[draw.uniform] = True
        worth = (*self.worth, draw.worth)
        return replace(self, left=left, probability=probability, uniform=uniform, worth=worth)

    def weights(self, labelled: Bools) -> Floats:
        """How many units each label stands for. A batch's answers stand in for its skips and missing rows."""
        return np.where(labelled, np.nan_to_num(ratio(*self._as_drawn(labelled))), 0.0)

    def sample(self, labels: Floats, votes: pd.DataFrame | None = None) -> HumanSample:
        """The labels with their weights, and those of the tasks that went unanswered."""
        labelled = ~np.isnan(labels)
        as_drawn, answer_rate = self._as_drawn(labelled)
        unanswered = np.where(self.drawn & ~labelled & (answer_rate > 0), as_drawn, 0.0)
        return HumanSample(labels, self.weights(labelled), unanswered, no_votes() if votes is None else votes)

    def looks(self, labelled: Bools) -> tuple[float, ...]:
        """How many random labels the sample was worth, after each batch that added to it."""
        added = np.bincount(self.left[self.drawn & labelled], minlength=len(self.worth)) * self.worth
        return tuple(np.cumsum(added[added > 0]).tolist()) or (1.0,)

    def _as_drawn(self, labelled: Bools) -> tuple[Floats, Floats]:
        """Each unit's weight had every task been answered, and the share of its batch that was."""
        weights, answer_rate = np.zeros(len(labelled)), np.ones(len(labelled))
        batches = len(self.worth)
        for cohort in np.unique(self.joined):
            inside = self.joined == cohort
            left, drawn = np.minimum(self.left[inside], batches), self.drawn[inside]
            answered = np.bincount(left[drawn], labelled[inside][drawn], batches)
            rate = ratio(answered, np.bincount(left[drawn], minlength=batches))
            weights[inside] = sequential_weights(left, self.probability[inside], answered * self.worth)
            answer_rate[inside & self.drawn] = rate[left[drawn]]
        return weights, answer_rate
