"""The joint model's penalised loss over abilities and items together, and its derivatives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.measure.arrays import Floats, sums_by
from judge_audit.measure.irt.joint import Battles, StaticAnswers
from judge_audit.measure.irt.numerics import Matrix, logistic, softplus, tally


@dataclass(frozen=True)
class Prior:
    """Normal priors, by their precisions. Log sharpness and difficulty are centred on 0."""

    mean: Floats
    precision: Floats
    """These two cover the abilities, followed by log γ."""
    log_sharpness: float
    difficulty: float


@dataclass(frozen=True)
class Point:
    shared: Floats
    """The abilities, then log γ."""
    log_sharpness: Floats
    difficulty: Floats


@dataclass(frozen=True)
class Evaluation:
    """The loss at a point, with each cell's logit and chance of a good answer, and each battle's logit."""

    point: Point
    loss: float
    logit: Floats
    p: Floats
    margin: Floats


@dataclass(frozen=True)
class Derivatives:
    """The gradient, and a positive definite Hessian.

    An item's coordinates are its log sharpness, and its logit at the ability where it is best measured.
    In log sharpness and difficulty, a sharp item lies in a narrow, curved valley, where Newton steps crawl.
    """

    shared_gradient: Floats
    item_gradient: Floats
    shared: Floats
    items: Floats
    """A 2 × 2 block per item, laid out as for `inverse_2x2`."""
    across: tuple[Matrix, Matrix]
    """Shared parameters × items, for each of an item's coordinates."""
    pulls: tuple[Floats, Floats]
    """What each cell adds to the gradient of its model's ability, and each item to that of log γ."""
    focus: Floats
    """Each cell's share in its item's best measured ability."""


class JointLoss:
    """Work is done per cell (a model on an item), since a cell may stand in many battles."""

    def __init__(self, answers: StaticAnswers, battles: Battles, prior: Prior, items: int) -> None:
        self.battles, self.prior, self.items = battles, prior, items
        self.observations = float(answers.weight.sum() + battles.weight.sum())
        size, count = len(prior.mean), len(battles.item)
        model = np.concatenate([answers.model, battles.first, battles.second])
        item = np.concatenate([answers.item, battles.item, battles.item]).astype(np.int64)
        cell, keys = pd.factorize(item * size + model, sort=True)
        self.item, self.model = np.divmod(keys, size)
        own, self.sides = cell[: len(answers.item)], cell[len(answers.item) :].reshape(2, -1)
        self.trials = sums_by(own, answers.weight, len(keys))
        self.successes = sums_by(own, answers.weight * answers.score, len(keys))
        signs = np.tile([1.0, -1.0], count), self.sides.T.ravel(), 2 * np.arange(count + 1)
        self.versus = sparse.csr_array(signs, shape=(count, len(keys)))
        self.fights = self.versus.T
        self.rows = np.append(self.model, np.full(items, size - 1))
        self.columns = np.append(self.item, np.arange(items))
        self.pair = battles.first * size + battles.second
        self.starts = np.flatnonzero(np.diff(self.item, prepend=-1))

    def evaluate(self, point: Point) -> Evaluation:
        battles, prior = self.battles, self.prior
        logit = np.exp(point.log_sharpness)[self.item] * (point.shared[self.model] - point.difficulty[self.item])
        p = logistic(logit)
        margin = np.exp(point.shared[-1]) * (self.versus @ p)
        apart = point.shared - prior.mean
        penalty = (
            apart @ prior.precision @ apart
            + prior.log_sharpness * point.log_sharpness @ point.log_sharpness
            + prior.difficulty * point.difficulty @ point.difficulty
        )
        graded = self.trials @ softplus(logit) - self.successes @ logit
        fought = battles.weight @ (softplus(margin) - battles.probability * margin)
        return Evaluation(point, float(graded + fought + penalty / 2), logit, p, margin)

    def item_losses(self, here: Evaluation) -> Floats:
        """The part of the loss that each item's own parameters move."""
        battles, point, prior = self.battles, here.point, self.prior
        graded = self.per_item(self.trials * softplus(here.logit) - self.successes * here.logit)
        fought = battles.weight * (softplus(here.margin) - battles.probability * here.margin)
        penalty = prior.log_sharpness * point.log_sharpness**2 + prior.difficulty * point.difficulty**2
        return graded + sums_by(battles.item, fought, self.items) + penalty / 2

    def derivatives(self, here: Evaluation) -> Derivatives:
        """Gauss–Newton, plus the second-order terms wherever they add curvature."""
        point, prior, size, p = here.point, self.prior, len(self.prior.mean), here.p
        gamma, sharpness = np.exp(point.shared[-1]), np.exp(point.log_sharpness)
        won = logistic(here.margin)
        residual = self.battles.weight * (won - self.battles.probability)
        weight = self.battles.weight * won * (1 - won)

        # By each cell's logit: the gradient, and the curvature apart from and with its battles.
        noise = p * (1 - p)
        rate = gamma * noise
        battle_p = gamma * (self.fights @ residual)
        battle_pull = noise * battle_p
        pull = self.trials * p - self.successes + battle_pull
        own = self.trials * noise + np.maximum(battle_pull * (1 - 2 * p), 0)
        whole = own + rate**2 * sum(sums_by(side, weight, len(p)) for side in self.sides)

        focus = (whole + 1e-12) / self.per_item(whole + 1e-12)[self.item]
        centre = self.per_item(focus * here.logit)
        lever = here.logit - centre[self.item]

        def curved(move: Floats | float) -> Floats:
            """The Hessian over cells' logits, times a move of them."""
            bent: Floats = own * move + rate * (self.fights @ (weight * (self.versus @ (rate * move))))
            return bent

        by_lever, by_level = curved(lever), curved(1.0)
        by_gamma = rate * (self.fights @ (weight * here.margin))
        slope = sharpness[self.item]

        item_gradient = np.array([self.per_item(pull * lever), self.per_item(pull)])
        blocks = np.array([self.per_item(lever * by_lever), self.per_item(by_lever), self.per_item(by_level)])
        blocks[0] += prior.log_sharpness + np.maximum(item_gradient[0], 0)
        moves = np.array([centre, -np.ones(self.items)]) / sharpness  # of the difficulty
        blocks += prior.difficulty * moves[[0, 0, 1]] * moves[[0, 1, 1]]
        item_gradient += prior.difficulty * point.difficulty * moves
        item_gradient[0] += prior.log_sharpness * point.log_sharpness

        reach = rate * slope
        half = -sums_by(self.pair, weight * reach[self.sides[0]] * reach[self.sides[1]], size**2).reshape(size, size)
        half[-1] = sums_by(self.model, by_gamma * slope, size)
        diagonal = sums_by(self.model, whole * slope**2, size)
        diagonal[-1] = weight @ here.margin**2
        gradient = sums_by(self.model, pull * slope, size) + prior.precision @ (point.shared - prior.mean)
        gradient[-1] += residual @ here.margin

        across = (
            self.table(by_lever * slope, self.per_item(by_gamma * lever)),
            self.table(by_level * slope, self.per_item(by_gamma)),
        )
        pulls = pull * slope, self.per_item(battle_p * p)
        shared = prior.precision + half + half.T + np.diag(diagonal)
        return Derivatives(gradient, item_gradient, shared, blocks, across, pulls, focus)

    def moved(self, point: Point, focus: Floats, shared: Floats, items: Floats) -> Point:
        """Take a step given in the coordinates of `Derivatives`."""
        ability, shift = (self.per_item(focus * values[self.model]) for values in (point.shared, shared))
        logit = np.exp(point.log_sharpness) * (ability + shift - point.difficulty) + items[1]
        log_sharpness = point.log_sharpness + items[0]
        return Point(point.shared + shared, log_sharpness, ability + shift - logit / np.exp(log_sharpness))

    def per_item(self, values: Floats) -> Floats:
        sums = np.zeros(self.items)
        sums[self.item[self.starts]] = np.add.reduceat(values, self.starts)
        return sums

    def table(self, of_cells: Floats, of_gamma: Floats) -> Matrix:
        """Lay values out as shared parameters × items."""
        return tally(self.rows, self.columns, np.append(of_cells, of_gamma), (len(self.prior.mean), self.items))
