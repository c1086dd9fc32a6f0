"""Differential item functioning: items that change between two conditions by more than ability explains.

Each model has its own ability in each condition, so a condition that helps or hurts on all items alike is no
finding. Each item gets score tests, for a shift in difficulty and for a change in sharpness. Their variances
are summed over models, since a model's two answers to one item are far from independent, and where few models
bear on an item they lean on the pattern of all items.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, ratio
from judge_audit.measure.irt.discoveries import q_values
from judge_audit.measure.irt.marginal import fit_marginal
from judge_audit.measure.irt.numerics import inverse_2x2, logistic, times_2x2

FEWEST_MODELS = 10
"""An item is tested only where each condition has this many."""
_SHIFT_SHARE = 0.8  # of the error rate; the test of sharpness has the rest
_ROUNDS = 3
_POOLED_WEIGHT = 30  # models' worth


@dataclass(frozen=True)
class Invariance:
    """An entry per item, NaN where too few models took it."""

    shift: Floats
    """How much easier the item is in the second condition, in logits, at equal ability."""
    p_value: Floats


def check_invariance(scores: Floats, seen: Floats) -> Invariance:
    """Both arrays are 2 conditions × models × items. A model may be in one condition or in both.

    Abilities are refitted without the items that look shifted, which would else push the rest the other way.
    """
    testable = (seen.sum(axis=1) >= FEWEST_MODELS).all(axis=0)
    anchors = np.ones(len(testable), bool)
    for _ in range(_ROUNDS):
        shift, p_value = _score_tests(scores, seen, _matching_ability(scores, seen, anchors), anchors)
        p_value[~testable] = shift[~testable] = np.nan
        anchors = ~(q_values(p_value) < 0.15) | (np.argsort(np.argsort(p_value)) >= len(p_value) // 2)
    return Invariance(shift, p_value)


def _matching_ability(scores: Floats, seen: Floats, anchors: Bools) -> Floats:
    """For each cell, the ability that the anchors and the item itself give.

    Left without the item, error in the abilities would pass for a shift (Holland and Thayer 1988).
    """
    present = seen.any(axis=2)
    fit = fit_marginal((scores * seen)[present][:, anchors], seen[present][:, anchors])
    ability, variance = np.zeros((2, *present.shape, 1))
    ability[present, 0], variance[present, 0] = fit.ability, fit.ability_se**2
    p, slope, _ = _item_curves(scores, seen, ability)
    slope = np.clip(slope, -3, 3)
    own_pull: Floats = seen * variance * slope * (scores - p) / (1 + variance * slope**2 * p * (1 - p))
    matching: Floats = ability + own_pull * ~anchors
    return matching


def _score_tests(scores: Floats, seen: Floats, ability: Floats, anchors: Bools) -> tuple[Floats, Floats]:
    p, _, inverse = _item_curves(scores, seen, ability)
    residual, weight = seen * (scores - p), seen * p * (1 - p)
    informed = 2 * weight.sum(axis=(0, 1))  # a model at even odds in both conditions counts 1

    def test(covariate: Floats) -> tuple[Floats, Floats]:
        absorbed = times_2x2(inverse, _moments(weight * covariate, ability, 2))
        covariate = covariate - absorbed[0] - absorbed[1] * ability
        by_model, information = (covariate * residual).sum(axis=0), (weight * covariate**2).sum(axis=0)
        total, own, expected = by_model.sum(axis=0), (by_model**2).sum(axis=0), information.sum(axis=0)
        pooled = expected * own[anchors].sum() / (expected[anchors].sum() + 1e-9)
        variance = (informed * own + _POOLED_WEIGHT * pooled) / (informed + _POOLED_WEIGHT)
        return total / (expected + 0.1), 2 * special.ndtr(-np.abs(total) / np.sqrt(variance + 0.05))

    second = np.array([0.0, 1.0])[:, None, None]
    shift, p_shift = test(second)
    _, p_tilt = test(second * (ability - np.nan_to_num(ratio(*_moments(weight, ability, 2)[::-1]))))
    return shift, np.minimum(np.minimum(p_shift / _SHIFT_SHARE, p_tilt / (1 - _SHIFT_SHARE)), 1)


def _item_curves(scores: Floats, seen: Floats, ability: Floats) -> tuple[Floats, Floats, Floats]:
    """Each item's logistic regression on ability, all but unpenalised: fits, slope and inverse information."""
    items, ridge = np.zeros((2, scores.shape[2])), 0.02
    for _ in range(10):
        p = logistic(items[0] + items[1] * ability)
        inverse = inverse_2x2(_moments(seen * p * (1 - p), ability, 3) + ridge * np.array([[1], [0], [1]]))
        move = times_2x2(inverse, _moments(seen * (scores - p), ability, 2) - ridge * items)
        items += move / np.maximum(np.abs(move).max(axis=0) / 2, 1)
    return p, items[1], inverse


def _moments(values: Floats, ability: Floats, count: int) -> Floats:
    """Σ value × ability^k over conditions and models, for each k below `count`."""
    moments = []
    for _ in range(count):
        moments.append(values.sum(axis=(0, 1)))
        values = values * ability
    return np.array(moments)
