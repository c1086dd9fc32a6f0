"""What every strategy of active evaluation keeps, and random sampling, which keeps nothing more."""

from abc import ABC, abstractmethod

import numpy as np

from judge_audit.measure.arrays import Bools, Floats, Ints


class Belief(ABC):
    """A running estimate of each model's mean score over all items, and a rule for what to ask next."""

    def __init__(self, models: int, items: int) -> None:
        self.unanswered = np.ones((models, items), np.float32)
        self.total = np.zeros(models)

    def observe(self, models: Ints, items: Ints, scores: Floats) -> None:
        """Take one new score from each of these models."""
        self.unanswered[models, items] = 0
        self.total[models] += scores
        self._update(models, items, scores)

    def observe_all(self, models: Ints, items: Ints, scores: Floats) -> None:
        """Take any number of new scores from each model, in this order."""
        order = np.argsort(models, kind="stable")
        turn = (np.arange(len(models)) - np.searchsorted(models[order], models[order]))[np.argsort(order)]
        for step in range(turn.max(initial=-1) + 1):
            self.observe(models[turn == step], items[turn == step], scores[turn == step])

    def choose(self, askable: Bools) -> tuple[Ints, Ints]:
        """The models that have an askable item, and the best one for each."""
        models = np.flatnonzero(askable.any(axis=1))
        return models, np.where(askable, self.gains(askable), -np.inf).argmax(axis=1)[models]

    @abstractmethod
    def _update(self, models: Ints, items: Ints, scores: Floats) -> None: ...

    @abstractmethod
    def gains(self, askable: Bools) -> Floats:
        """The worth of each item, either to each model or to all."""

    @abstractmethod
    def expected(self, models: Ints, items: Ints) -> Floats:
        """The expected score in each of these cells."""

    @abstractmethod
    def estimate(self) -> tuple[Floats, Floats]:
        """Each model's mean score over all items, and its standard error."""


class RandomSample(Belief):
    """All models take the items in one random order, and each is scored by its plain mean."""

    def __init__(self, models: int, items: int, rng: np.random.Generator) -> None:
        super().__init__(models, items)
        self.priority = rng.random(items)
        self.count = np.zeros(models)

    def _update(self, models: Ints, items: Ints, scores: Floats) -> None:
        self.count[models] += 1

    def gains(self, askable: Bools) -> Floats:
        return self.priority

    def expected(self, models: Ints, items: Ints) -> Floats:
        return self.estimate()[0][models]

    def estimate(self) -> tuple[Floats, Floats]:
        mean = np.divide(self.total, self.count, out=np.full_like(self.total, 0.5), where=self.count > 0)
        share = (self.total + 2) / (self.count + 4)  # Agresti and Coull (1998)
        left = 1 - self.count / len(self.priority)
        return mean, np.sqrt(share * (1 - share) / np.maximum(self.count, 1) * left)
