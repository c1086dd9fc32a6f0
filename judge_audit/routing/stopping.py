"""Learning whom to ask first, and when to stop.

Stopping early loses the accuracy that the remaining experts would have added. That loss is read from the
full head's own probabilities, which is far steadier than counting labels, and so needs no labels at all.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from judge_audit.errors import InputError, option
from judge_audit.measure.arrays import Floats
from judge_audit.routing.cascade import final_size, running
from judge_audit.routing.frozen import Cascade, Stage
from judge_audit.routing.labelled import LabelledPairs
from judge_audit.scoring import symmetric_slope

_RATES, _LOWERED = np.array(list(itertools.product(np.geomspace(1e-3, 30, 30), (1, 0.75, 0.5, 0.25)))).T
"""Rates for trading accuracy against the cost of asking everyone. The best stops at each are also tried
lowered, since costs jump from one rate to the next."""
_MOST_PAIRS = 3000
TOLERANCE = 0.005


@dataclass(frozen=True)
class Goal:
    """The cheapest cascade that loses at most `tolerance` of accuracy, or the best within `budget`."""

    tolerance: float | None = 0.0
    """None is the default for a router with prices."""
    budget: float | None = None


@dataclass(frozen=True)
class _Plan:
    loss: float
    cost: float
    order: tuple[int, ...]
    stops: Floats
    """The size of the score at which each stage stops."""


def arrange(head: str, stages: Sequence[Stage], slope: float, dev: LabelledPairs, goal: Goal) -> Cascade:
    """Put the stages in order and set their stops. `slope` turns the full head's score into log-odds."""
    dev = dev[np.random.default_rng(0).permutation(len(dev)) < _MOST_PAIRS]
    added, places = dev.contributions(stages), dev.places
    price = np.array([dev.experts[places[stage.expert]].dev_cost for stage in stages])
    reach, share = np.array([stage.reach for stage in stages]), dev.weight / dev.weight.sum()
    rates = _RATES / (price.sum() or 1) if goal != Goal() else _RATES[:0]
    plans = [
        plan
        for order in _orders(reach, price)
        for plan in _plans(head, order, added, reach, price, share, slope, rates)
    ]
    plan = _best(plans, TOLERANCE if goal.tolerance is None else goal.tolerance, goal.budget)
    kept = plan.order[: int(np.argmax(plan.stops == 0)) + 1]
    scores = running(head, added[list(kept)])
    expected_label = np.tanh(slope * scores[-1] / 2)
    slopes = np.array([symmetric_slope(so_far, expected_label, share * len(dev)) for so_far in scores])
    gains = slopes / slopes[-1]
    stops = [*(gains * plan.stops[: len(kept)])[:-1], np.inf]
    chosen = [
        stages[place].model_copy(update={"gain": float(gain), "stop": float(stop)})
        for place, gain, stop in zip(kept, gains, stops, strict=True)
    ]
    return Cascade(head=head, stages=tuple(chosen), slope=slope)


def _orders(reach: Floats, price: Floats) -> list[tuple[int, ...]]:
    """Every order of a few experts. For more: by reach for the price, with each likely opener moved first."""
    if len(reach) <= 4:
        return list(itertools.permutations(range(len(reach))))
    cheap = price + 1e-9 * (price.max() or 1)
    orders = [np.argsort(key, kind="stable").tolist() for key in (-reach / cheap, -reach, cheap - 1e-9 * reach)]
    openers = {place for order in orders for place in order[:2]}
    orders += [[first, *(place for place in orders[0] if place != first)] for first in openers]
    return sorted(set(map(tuple, orders)))


def _plans(
    head: str,
    order: tuple[int, ...],
    added: Floats,
    reach: Floats,
    price: Floats,
    share: Floats,
    slope: float,
    rates: Floats,
) -> Iterator[_Plan]:
    """By backward induction, the best stops at each rate, after the plan that stops only when settled."""
    added, reach, price = added[list(order)], reach[list(order)], price[list(order)]
    scores = running(head, added)
    final = np.tanh(slope * scores[-1] / 2)
    loss, cost = np.zeros((2, len(rates) + 1, len(share)))
    stops = np.full((len(rates) + 1, len(order)), np.inf)
    stops[:, -1] = 0
    for at in reversed(range(len(order) - 1)):
        size, lost = np.abs(scores[at]), _lost(scores[at], final)
        settled = final_size(head, size, reach[at + 1 :].tolist())[0] > 0
        cost = (cost + price[at + 1]) * ~settled
        saving = (loss[1:] + rates[:, None] * cost[1:] - lost) * share
        stops[1:, at] = _best_bar(size, saving) * _LOWERED[: len(rates)]
        stopped = size >= stops[:, at, None]
        loss, cost = np.where(stopped, lost, loss), cost * ~stopped
    for each_loss, each_cost, bars in zip(loss @ share, cost @ share + price[0], stops, strict=True):
        yield _Plan(each_loss, each_cost, order, bars)


def _lost(score: Floats, final: Floats) -> Floats:
    """The accuracy lost by deciding on `score`, where `final` is the label that the full head expects."""
    lost: Floats = (np.abs(final) - np.sign(score) * final) / 2
    return lost


def _best_bar(size: Floats, saving: Floats) -> Floats:
    """For each row of savings, the bar on `size` above which they add up to the most."""
    descending = np.argsort(-size, kind="stable")
    ranked = size[descending]
    last = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))
    bars = np.concatenate([[np.inf], (ranked[last[:-1]] + ranked[last[1:]]) / 2, [0]])
    saved = np.pad(saving[:, descending].cumsum(axis=1)[:, last], ((0, 0), (1, 0)))
    best: Floats = bars[saved.argmax(axis=1)]
    return best


def _best(plans: Sequence[_Plan], tolerance: float, budget: float | None) -> _Plan:
    if budget is None:
        return min((plan for plan in plans if plan.loss <= tolerance), key=lambda p: (p.cost, p.loss))
    if affordable := [plan for plan in plans if plan.cost <= budget * (1 + 1e-9)]:
        return min(affordable, key=lambda plan: (plan.loss, plan.cost))
    least = min(plan.cost for plan in plans)
    raise InputError(f"The cheapest useful expert costs {least:.4g} a pair. Raise {option('budget')} to that or more.")
