"""DualEval's joint model: graded answers and battles, explained by one set of abilities and items.

p = σ(sharpness × (ability − difficulty)) is the chance of a good answer, and model i beats model j with
chance σ(γ (p_i − p_j)). A pair of bad answers enters as two failures. `joint_marginal` fits it by default,
and `published` fits it as its authors do.
"""

from dataclasses import dataclass

import numpy as np

from judge_audit.measure.arrays import Floats, Ints, variances_of_gaps
from judge_audit.measure.irt.numerics import logistic

USUAL_LOG_GAMMA = float(np.log(4))
BOTH_BAD_WEIGHT = 0.2


@dataclass(frozen=True)
class StaticAnswers:
    model: Ints
    item: Ints
    score: Floats
    weight: Floats

    def __add__(self, other: "StaticAnswers") -> "StaticAnswers":
        return StaticAnswers(*map(np.append, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Battles:
    first: Ints
    second: Ints
    item: Ints
    probability: Floats
    """That the first model wins."""
    weight: Floats


@dataclass(frozen=True)
class JointFit:
    """A joint fit, whose values are in logits of a typical item."""

    static_ability: Floats
    arena_ability: Floats
    ability_se: Floats
    """The standard error of `ability`, about the mean of all models."""
    gap_se: Floats
    """Models × models: the standard error of the gap in `ability`. Battles tie two models' errors together."""
    sharpness: Floats
    difficulty: Floats
    gamma: float
    iterations: int

    @property
    def ability(self) -> Floats:
        return (self.static_ability + self.arena_ability) / 2

    def solves(self, model: Ints, item: Ints) -> Floats:
        return self._chance(self.static_ability[model], item)

    def beats(self, first: Ints, second: Ints, item: Ints) -> Floats:
        lead = self._chance(self.arena_ability[first], item) - self._chance(self.arena_ability[second], item)
        return logistic(self.gamma * lead)

    def _chance(self, ability: Floats, item: Ints) -> Floats:
        return logistic(self.sharpness[item] * (ability - self.difficulty[item]))


def ability_errors(sides: Floats, covariance: Floats, scatter: Floats) -> Floats:
    """The errors of the mean of one or two rows of abilities, given matrices over those and log γ.

    They treat the items as the sample (a sandwich), but are never below the model's own. Abilities are reported
    standardised, so doubt about the scale's zero and unit is left out. A few models cannot spare the unit.
    """
    count, models = sides.shape
    parts = []
    for ability in sides - sides.mean(axis=1, keepdims=True):
        unit = np.outer(ability, ability) / (ability @ ability + 1e-12) * (models >= 8)
        parts.append((np.eye(models) - 1 / models - unit) / count)
    contrast = np.hstack([*parts, np.zeros((models, 1))])
    bread = contrast @ covariance
    se: Floats = np.sqrt(np.maximum(np.vecdot(bread @ scatter, bread), np.vecdot(bread, contrast)))
    return se


def gap_errors(sides: Floats, covariance: Floats, scatter: Floats) -> Floats:
    """The errors of the gaps between those means. A gap's sign does not depend on the unit, so none is left out."""
    count, models = sides.shape
    mean = np.hstack([*[np.eye(models) / count] * count, np.zeros((models, 1))])
    bread = mean @ covariance
    by_items, by_model = variances_of_gaps(bread @ scatter @ bread.T), variances_of_gaps(bread @ mean.T)
    se: Floats = np.sqrt(np.maximum(by_items, by_model).clip(0))
    return se
