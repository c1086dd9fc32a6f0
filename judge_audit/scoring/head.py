"""The interface of a head: something fitted to labels that turns features, such as judges' outputs, into a score."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from judge_audit.measure.arrays import Floats, Ints
from judge_audit.measure.splits import grouped_folds


@dataclass(frozen=True)
class TrainingSet:
    """Rows × features, with each row's label, weight and group."""

    X: Floats
    y: Floats
    weight: Floats
    groups: Ints


class Head(ABC):
    """A subclass supplies `learn` and `predict`."""

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None, groups: Ints | None = None) -> Self:
        """Fit the head, and return it.

        Args:
            X: Rows × features.
            y: Each row's label.
            sample_weight: How many rows each one stands for. The default is 1.
            groups: Rows of one group, such as a source, are never split. By default each row is its own.
        """
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self.learn(TrainingSet(X, y, weight, np.arange(len(y)) if groups is None else groups))
        return self

    @abstractmethod
    def learn(self, data: TrainingSet) -> None:
        """Set the fitted attributes, whose names end in an underscore."""

    @abstractmethod
    def predict(self, X: Floats) -> Floats:
        """Each row's score."""


class LinearHead(Head):
    """A weighted sum of the features, with no intercept. Negating the features negates the score."""

    weights_: Floats

    def predict(self, X: Floats) -> Floats:
        return X @ self.weights_


def held_out_predictions(
    head: Head, X: Floats, y: Floats, sample_weight: Floats, groups: Ints, *, folds: int = 5, seed: int = 0
) -> Floats:
    """Each row's score from a copy of the head that was fitted without the row's group."""
    predictions = np.zeros(len(y))
    for train, test in grouped_folds(groups, folds, seed):
        if train.any():
            predictions[test] = copy(head).fit(X[train], y[train], sample_weight[train], groups[train]).predict(X[test])
    return predictions
