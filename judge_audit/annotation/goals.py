"""What each goal wants from the next batch, and the draw that gives every unit a known chance of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.annotation.history import Draw, History
from judge_audit.annotation.material import Material
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Bools, Floats, ratio
from judge_audit.measure.sampling import inclusion_probabilities, pivotal_sample
from judge_audit.systems.forecast import Forecast, forecast
from judge_audit.systems.pool import MEAN, Pool
from judge_audit.systems.scores import human_means

UNIFORM_SHARES = {"hard": 0.1, "errors": 0.05, "estimate": 0, "rank": 0, "calibrate": 0.7, "random": 1}
"""Every goal, with the share of its batch that is by default a simple random sample."""
_FLOOR = 0.2


@dataclass(frozen=True)
class Situation:
    """All that is known when a batch is chosen."""

    pool: Pool
    labels: Floats
    history: History

    @cached_property
    def expected(self) -> Forecast:
        return forecast(self.pool, self.labels)


@dataclass(frozen=True)
class Aim:
    """A goal's wish: the units of highest `priority`, or else chances in proportion to it."""

    priority: Floats
    top: bool
    reason: Callable[[int], str]
    note: str = ""
    """What the user should know of how the goal went about it."""
    needs_overlap: bool = False


def draw(situation: Situation, aim: Aim, size: int, uniform_share: float, rng: np.random.Generator) -> Draw:
    """Draw `size` open units: first those aimed at, then a uniform share, which is every unit's floor."""
    history = situation.history
    free = rng.permutation(np.flatnonzero(history.open))
    size = min(size, len(free))
    aimed = size - max(math.ceil(round(uniform_share * size, 9)), min(aim.top, size))
    chance, taken = np.zeros(len(history.open)), ~history.open
    if aim.top:
        best = free[np.argsort(-aim.priority[free], kind="stable")[:aimed]]
        chance[best], taken[best] = 1, True
    elif aimed:
        pool = situation.pool
        free = free[np.lexsort((situation.expected.mean[free], pool.stratum[free]))]
        priority = aim.priority[free]
        chance[free] = inclusion_probabilities(priority + _FLOOR * priority.mean() + 1e-12, aimed)
        taken[free] = pivotal_sample(chance[free], [pool.stratum[free], pool.dimension[free]], rng)

    # The uniform draw runs over the whole pool. A unit picked before joins it at no cost.
    order = rng.permutation(np.flatnonzero(~history.uniform))
    uniform = order[np.cumsum(~taken[order]) - ~taken[order] < size - aimed]
    taken[uniform] = True
    units = np.flatnonzero(taken & history.open)
    floor = (size - aimed) / max(len(free) - aimed, 1)
    worth = (size - aimed) / max(size, 1) if aim.top else 1.0
    return Draw(units, chance[units] + (1 - chance[units]) * floor, uniform, worth)


def at_random(situation: Situation) -> Aim:
    return Aim(np.ones(len(situation.pool)), False, lambda unit: "spread evenly over the pool")


def far_off(pool: Pool, labels: Floats) -> Bools:
    """Where the panel is wrong, once any offset that its outcome forgives is removed."""
    wrong = np.zeros(len(pool), bool)
    for outcome, part in pool.by_dimension():
        judged, truth = outcome.value_at(pool.panel[part]), outcome.value_at(labels[part])
        wrong[part] = outcome.is_error(judged + outcome.offset(judged, truth), truth)
    return wrong


def for_errors(situation: Situation) -> Aim:
    """The units whose panel is most likely to be wrong."""
    pool, expected = situation.pool, situation.expected
    _need_judges(pool, "errors")
    best_guess = np.where(np.isnan(situation.labels), expected.mean, situation.labels)
    risk, doubt = np.zeros((2, len(pool)))
    for outcome, part in pool.by_dimension():
        judged = pool.filled_panel[part] + outcome.offset(pool.panel[part], best_guess[part])
        risk[part] = outcome.chance_of_error(judged, expected.mean[part], expected.concentration[part])
        doubt[part] = outcome.doubt(pool.filled_panel[part], pool.disagreement[part])
    priority = np.where(np.isnan(pool.panel), -1, np.where(expected.trained, risk, doubt))
    outcomes = list(pool.outcomes.values())

    def reason(unit: int) -> str:
        if not expected.trained[unit]:
            return "the judges disagree, or their score is unusual"
        error = outcomes[pool.dimension[unit]].describe_error(pool.filled_panel[unit], expected.mean[unit])
        return f"{risk[unit]:.0%} chance {error}"

    note = "Where labels are too few to learn the judges' errors from, it ranks by the judges' disagreement."
    return Aim(priority, True, reason, "" if expected.trained.all() else note)


def for_hard(situation: Situation, material: Material, votes: pd.DataFrame) -> Aim:
    """The likeliest human-easy, LLM-hard units or, until that can be learned, the most LLM-hard."""
    weights = situation.history.weights(~np.isnan(situation.labels))
    score, learned = material.hardness(votes, np.maximum(weights, 1e-9))
    if learned:
        chance = np.nan_to_num(score)
        return Aim(chance, True, lambda unit: f"{chance[unit]:.0%} chance that it is human-easy and LLM-hard")
    rank = pd.Series(score).rank(pct=True, method="max").fillna(0).to_numpy()
    note = (
        "Too few units have two human labels to learn what humans find easy, so this batch is ranked by LLM "
        "hardness alone. The units with `labels` = 2 are the planned overlap: give them to two people."
    )
    return Aim(rank, True, lambda unit: f"as hard for the judges as {rank[unit]:.0%} of units, or harder", note, True)


def for_estimate(situation: Situation) -> Aim:
    """Neyman allocation within each dimension: more labels where errors are large or a system is small."""
    pool, targets = situation.pool, situation.pool.targets
    cells = (targets.names["dimension"] != MEAN).to_numpy(float)
    priority = _doubt(situation) * np.sqrt(cells @ targets.members.power(2))
    priority = np.nan_to_num(ratio(priority, pool.mean_of(priority) * np.bincount(pool.dimension)[pool.dimension]))
    return Aim(priority, False, lambda unit: _sampled(situation, unit, "narrows the score of"))


def for_rank(situation: Situation) -> Aim:
    """Neyman allocation for the differences between systems, each weighted by how open its sign is."""
    pool, labels, targets = situation.pool, situation.labels, situation.pool.targets
    first, second = targets.rivals
    if not len(first):
        columns = "a `system` column in the items, or model_a and model_b in the pairs"
        raise InputError(f"The goal `rank` needs at least two systems. Name them with {columns}.")
    means = human_means(pool, labels, situation.history.weights(~np.isnan(labels)), situation.expected)
    gap = means.differences(first, second)
    urgency = np.nan_to_num(ratio(np.exp(-(ratio(gap.value, gap.se) ** 2) / 2), gap.se))
    contested = np.bincount(np.r_[first, second], np.r_[urgency, urgency], len(targets.names))
    priority = _doubt(situation) * np.sqrt(contested @ targets.members.power(2))
    return Aim(priority, False, lambda unit: _sampled(situation, unit, "helps to place"))


def for_calibration(situation: Situation) -> Aim:
    """The units that best show which judge to believe: the outcome is in doubt and the judges differ."""
    pool = situation.pool
    _need_judges(pool, "calibrate")
    priority = _doubt(situation) * (pool.disagreement + pool.disagreement.mean() / 2 + 1e-6)
    return Aim(priority * ~np.isnan(pool.panel), False, lambda unit: "shows which judges to believe")


AIMS = {
    "errors": for_errors,
    "estimate": for_estimate,
    "rank": for_rank,
    "calibrate": for_calibration,
    "random": at_random,
}


def _doubt(situation: Situation) -> Floats:
    """The expected size of each forecast's error.

    Before there are labels, errors are guessed to be small where the judges' score is near an end of the
    scale. That guess is kept mild, so that it costs little if the judges are useless.
    """
    pool, expected = situation.pool, situation.expected
    spread = np.sqrt(pool.filled_panel * (1 - pool.filled_panel))
    tilt = ratio(spread, pool.mean_of(spread)) - 1
    tilt = np.nan_to_num(tilt * ratio(0.25, np.maximum(np.sqrt(pool.mean_of(tilt**2)), 0.25)))
    return expected.spread * np.where(expected.trained, 1, np.maximum(1 + tilt, 0.6))


def _sampled(situation: Situation, unit: int, purpose: str) -> str:
    pool = situation.pool
    systems = pool.sides.indices[pool.sides.indptr[unit] : pool.sides.indptr[unit + 1]]
    names = " and ".join(pool.systems[system] for system in systems) or pool.units["dimension"].iloc[unit]
    return f"{purpose} {names}"


def _need_judges(pool: Pool, goal: str) -> None:
    if np.isnan(pool.panel).all():
        raise InputError(f"The goal `{goal}` needs the judges' scores or verdicts.")
