"""Campaigns played out in memory, on labels that are known but hidden."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from judge_audit.annotation.goals import AIMS, UNIFORM_SHARES, Aim, Situation, draw, far_off, for_hard
from judge_audit.annotation.history import History
from judge_audit.annotation.material import Material
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.systems.pool import MEAN


@dataclass(frozen=True)
class Simulation:
    """A pool in which every unit has a hidden label. Picking a unit reveals all of its humans' labels."""

    material: Material

    @classmethod
    def of(cls, material: Material) -> Self:
        """Keep the units that have a label."""
        labelled = ~np.isnan(material.truth(material.votes))
        if labelled.sum() < 20:
            raise InputError(f"A replay needs human labels on at least 20 units, and {labelled.sum()} have one.")
        return cls(material if labelled.all() else material.only(labelled))

    @cached_property
    def truth(self) -> Floats:
        return self.material.truth(self.material.votes)

    @cached_property
    def true_means(self) -> Floats:
        """Each target's value, as a distance from the middle of its scale."""
        means: Floats = self.material.pool.targets.members @ (self.truth - 0.5)
        return means

    @cached_property
    def start(self) -> Situation:
        pool = self.material.pool
        return Situation(pool, np.full(len(pool), np.nan), History.empty(len(pool)))

    def play(
        self, goal: str, batches: Sequence[int], rng: np.random.Generator, start: Situation | None = None
    ) -> Iterator[Situation]:
        """Yield the situation after each batch has been picked and labelled."""
        situation = start or self.start
        for size in batches:
            drawn = draw(situation, self._aim(goal, situation), size, UNIFORM_SHARES[goal], rng)
            labels = situation.labels.copy()
            labels[drawn.units] = self.truth[drawn.units]
            situation = Situation(situation.pool, labels, situation.history.after(drawn))
            yield situation

    def measure(self, goal: str) -> Callable[[Situation], float]:
        """How well a situation serves the goal."""
        if goal in ("errors", "hard"):
            wanted = self.material.truly_hard() if goal == "hard" else far_off(self.material.pool, self.truth)
            if not np.nansum(wanted):
                raise InputError("No unit is known to be of that kind.")
            return lambda situation: float(np.nan_to_num(wanted)[situation.history.drawn].mean())
        if goal == "calibrate":
            return self._forecast_error
        return lambda situation: self.loss(goal, self.powered(situation))

    def loss(self, goal: str, means: Floats) -> float:
        """The share of pairs of systems in the wrong order, or else the root mean squared error."""
        targets = self.material.pool.targets
        if goal == "rank":
            first, second = targets.rivals
            true, found = (np.sign((values[first] - values[second]).round(9)) for values in (self.true_means, means))
            return float(np.mean(np.abs(true) * (1 - true * found) / 2))
        errors = (means - self.true_means) * targets.names["span"].to_numpy()
        return float(np.sqrt(np.mean(errors[targets.names["dimension"] != MEAN] ** 2)))

    def powered(self, situation: Situation) -> Floats:
        return situation.means.values(situation.pool.targets.members)

    def plain(self, situation: Situation) -> Floats:
        """The labels' plain means. A system with no label gets its dimension's."""
        pool, known = situation.pool, ~np.isnan(situation.labels)
        members, centred = pool.targets.members, situation.labels - 0.5
        means = ratio(members @ np.nan_to_num(centred), abs(members) @ known)
        return np.where(np.isnan(means), members @ np.nan_to_num(pool.mean_of(centred)), means)

    def _forecast_error(self, situation: Situation) -> float:
        """On the units still unlabelled: the share of pairs decided wrongly, or the error in points."""
        pool, mean, hidden = situation.pool, situation.expected.mean, situation.history.open
        outcome = pool.outcome
        if len(set(pool.outcomes.values())) > 1:  # all are in points of their own scales
            return float(np.sqrt(np.mean(((mean - self.truth) * pool.span)[hidden] ** 2)))
        return outcome.loss(outcome.value_at(mean[hidden]), outcome.value_at(self.truth[hidden]))

    def _aim(self, goal: str, situation: Situation) -> Aim:
        if goal != "hard":
            return AIMS[goal](situation)
        if situation is self.start:
            return self._first_hard_aim
        votes = self.material.votes
        return for_hard(situation, self.material, votes[situation.history.drawn[votes["unit"]]])

    @cached_property
    def _first_hard_aim(self) -> Aim:
        return for_hard(self.start, self.material, self.material.votes[:0])
