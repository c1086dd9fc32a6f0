"""One dimension of a router beside its baselines, on labelled units that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from judge_audit.measure.agreement import Moments, pull_on_correlation
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.shares import share
from judge_audit.report import count
from judge_audit.routing.cascade import Routed
from judge_audit.routing.certificate import count_for
from judge_audit.routing.frozen import AnyCascade, Cascade, DimensionRoute, Expert
from judge_audit.routing.labelled import LabelledEvidence
from judge_audit.routing.links import link_of
from judge_audit.routing.rating_training import strength

ROUTER = "router"
BEST = "best expert on dev"
_BANDS = 5


class Method(NamedTuple):
    """A way to decide every unit."""

    asks: str
    value: Floats
    score: Floats
    """What it expects the humans to give. For a single judge of pairs, it is the strength of its preference."""
    calls: Floats
    cost: Floats

    @classmethod
    def of(cls, test: LabelledEvidence, places: list[int]) -> Self:
        """A plain vote of these experts."""
        evidence = test.evidence
        asks = test.experts[places[0]].name if len(places) == 1 else f"all {count(len(places), 'expert')}"
        if test.outcome.thawed.has_sides:
            score = evidence.preference[places].sum(axis=0)
        else:
            score = link_of(test.outcome).expected(test.mean_position(places))
        return cls(asks, test.answers_of(places), score, evidence.calls[places].sum(0), evidence.cost[places].sum(0))


@dataclass(frozen=True, eq=False)
class RouteTrial:
    """The tables are those of `RouterEvaluation`."""

    route: DimensionRoute
    routed: Routed
    methods: pd.DataFrame
    selective: pd.DataFrame
    frontier: pd.DataFrame
    risk_coverage: pd.DataFrame
    calibration: pd.DataFrame

    @classmethod
    def of(cls, route: DimensionRoute, test: LabelledEvidence, more: Mapping[str, Method], seed: int) -> Self:
        """`more` holds any baselines beside the usual ones."""
        cascade = route.cascade
        lifted = cascade.model_copy(update={"threshold": 0.0})
        if not isinstance(lifted, Cascade):
            lifted = lifted.model_copy(update={"failure_threshold": None})
        routed, everything = test.replay(cascade), test.replay(lifted)
        asks = cascade.stages[0].expert if len(cascade.stages) == 1 else f"up to {len(cascade.stages)} experts"
        own = Method(asks, everything.value, everything.expected, everything.calls, everything.cost)
        methods = {ROUTER: own, **more, **_baselines(test)}
        curves = {ROUTER: test.in_full(lifted)[:2]}
        if test.outcome.thawed.has_sides:
            curves[BEST] = methods[BEST].value, np.abs(methods[BEST].score)
        boot = ClusterBootstrap(test.source, seed=seed)
        return cls(
            route=route,
            routed=routed,
            methods=_compare(methods, test, boot),
            selective=_selective(routed, route, test, boot),
            frontier=_frontier(lifted, test),
            risk_coverage=_risk_coverage(test, curves),
            calibration=_calibration(everything, test),
        )


def equally_priced(experts: list[Expert]) -> bool:
    """Whether a call costs the same for all, so that cost says nothing of strength."""
    return len({each.price for each in experts}) == 1 and not any(each.metered for each in experts)


def _baselines(test: LabelledEvidence) -> dict[str, Method]:
    """Each baseline's expert is picked by its dev record. The strongest is the dearest, where prices differ."""
    own = np.flatnonzero(test.is_own).tolist()
    experts = [test.experts[place] for place in own]
    best = max(experts, key=strength)
    dearest = best if equally_priced(experts) else max(experts, key=lambda each: (each.dev_cost, strength(each)))
    cheapest = max(experts, key=lambda each: (-each.dev_cost, strength(each)))
    alone = {name: Method.of(test, [test.places[each.name]]) for name, each in enumerate([best, cheapest, dearest])}
    return {BEST: alone[0], "vote": Method.of(test, own), "cheapest only": alone[1], "strongest only": alone[2]}


def _compare(methods: dict[str, Method], test: LabelledEvidence, boot: ClusterBootstrap) -> pd.DataFrame:
    """The router's lead is in correlation on a scale, and in accuracy elsewhere."""
    asks, values, scores, calls, costs = zip(*methods.values(), strict=True)
    outcome = test.outcome.thawed
    credit = test.credit(np.array(values)).T
    accuracy = share(credit, test.weight, test.source)
    table: dict[str, object] = {"method": list(methods), "asks": asks, **accuracy.columns("accuracy")}
    if outcome.is_graded:
        draws = Moments.of(boot, np.array(scores).T, test.label, test.weight).correlation
        pull = pull_on_correlation(test.label, test.weight)
        table |= boot.interval(draws).allowing_for(pull).within(-1, 1).columns("correlation")
    else:
        draws, pull = boot.means(credit, test.weight), ratio(test.weight @ test.weight, test.weight.sum() ** 2)
        recalled = zip(*(outcome.recalled(value, test.label) for value in values), strict=True)
        for name, found in zip(outcome.wording.recalls, recalled, strict=True):
            table[name] = boot.without_resamples().means(np.array(found).T, test.weight)[0]
    is_rival = np.arange(len(methods)) > 0
    table |= boot.interval(draws[:, :1] - draws).allowing_for(is_rival * pull).columns("router_lead")
    spent = {"calls": calls, "cost": costs}
    return pd.DataFrame(table | {name: np.average(each, axis=1, weights=test.weight) for name, each in spent.items()})


def _selective(routed: Routed, route: DimensionRoute, test: LabelledEvidence, boot: ClusterBootstrap) -> pd.DataFrame:
    """Coverage, error, calls and cost of the router as it is frozen, and on pass/fail what it passes."""
    wrong, counted, decided = count_for("error", test.outcome, routed.value, test.label)
    if route.certificate and route.certificate.ties_are_right:
        counted = decided
    shares = {
        "coverage": decided,
        "error": np.where(counted, wrong, np.nan),
        "strict disagreement": np.where(decided, wrong | (test.is_tie & (routed.value != test.label)), np.nan),
    }
    found = share(np.array(list(shares.values())).T, test.weight, test.source)
    rows = list(zip(shares, found.estimate, found.low, found.high, strict=True))
    found = boot.interval(boot.means(np.c_[routed.calls, routed.cost], test.weight))
    rows += zip(("calls", "cost"), found.estimate, found.low, found.high, strict=True)
    if test.outcome.has_failures:
        _, failure, passed = count_for("missed", test.outcome, routed.value, test.label)
        found = share(np.where([failure, test.label > 0.5], passed, np.nan).T, test.weight, test.source)
        rows += zip(("missed", "good passed"), found.estimate, found.low, found.high, strict=True)
    return pd.DataFrame(rows, columns=["measure", "estimate", "low", "high"])


def _frontier(cascade: AnyCascade, test: LabelledEvidence) -> pd.DataFrame:
    """The same experts, weights and order, stopping at one level of confidence throughout."""
    rows = []
    for confidence in (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0):
        odds = confidence / (1 - confidence) if confidence < 1 else math.inf
        if isinstance(cascade, Cascade):
            stop = (math.log(odds) / (cascade.slope or 1)) ** (1 / cascade.power)
        else:
            stop = math.log1p(odds)
        stages = tuple(stage.model_copy(update={"stop": stop}) for stage in cascade.stages)
        routed = test.replay(cascade.model_copy(update={"stages": stages}))
        rows.append((confidence, np.average(routed.cost, weights=test.weight), test.accuracy(routed.value)))
    return pd.DataFrame(rows, columns=["stop_at_confidence", "cost", "accuracy"], dtype=float)


def _risk_coverage(test: LabelledEvidence, scores: dict[str, tuple[Floats, Floats]]) -> pd.DataFrame:
    """Error among the surest units, as more are decided. Equal scores enter together."""
    curves = []
    for method, (value, sureness) in scores.items():
        bars = np.unique(np.quantile(sureness, np.linspace(0, 0.95, 39), method="lower"))[::-1]
        decided = (sureness >= bars[:, None]) & (sureness > 0)
        wrong = ratio(decided @ (test.weight * test.is_error(value)), decided @ (test.weight * ~test.is_tie))
        curves.append(
            pd.DataFrame({"method": method, "coverage": decided @ test.weight / test.weight.sum(), "error": wrong})
        )
    return pd.concat(curves, ignore_index=True).dropna()


def _calibration(routed: Routed, test: LabelledEvidence) -> pd.DataFrame:
    """What the router states against what the humans gave, as shares, in five bands of equal width."""
    outcome, low = test.outcome.thawed, 0.0
    known, stated, observed = routed.decided, routed.expected, (routed.value == test.label).astype(float)
    if outcome.has_sides:
        known, stated, observed, low = (
            routed.side != 0,
            np.abs(stated - 0.5) + 0.5,
            (1 + routed.side * test.label) / 2,
            0.5,
        )
    elif outcome.is_ordered:
        stated, observed = outcome.position(stated), outcome.position(test.label)
    band = np.minimum((stated[known] - low) / (1 - low) * _BANDS, _BANDS - 1).astype(int)
    mass, *sums = (np.bincount(band, (test.weight * values)[known], _BANDS) for values in (1, stated, observed))
    names = ("pairs", "confidence", "won") if outcome.has_sides else ("units", "stated", "observed")
    columns = np.bincount(band, minlength=_BANDS), *(ratio(each, mass) for each in sums)
    return pd.DataFrame(dict(zip(names, columns, strict=True))).dropna()
