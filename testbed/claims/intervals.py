"""Every interval in the tables of an audit and of a router's evaluation. The truth is the figure on a huge sample."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import judge_audit as ja
from judge_audit.audit.pairs import checks as pair_checks
from judge_audit.audit.panel import checks as panel_checks
from testbed.claims.audit import CLASSES, SCALE, panel_of
from testbed.claims.audit_pairs import compared_in
from testbed.claims.ledger import Case, Covered
from testbed.worlds import World

CHECKS, DESCRIBING = [], []
_HUGE = 40_000
_KEYS = [
    "reference",
    "dimension",
    "judge",
    "slice",
    "level",
    "label",
    "backbone",
    "protocol",
    "subset",
    "method",
    "measure",
]
_OF_A_CHOICE = ["comparisons", "panel_size"]
"""Tables about judges that the sample itself picked. Other cases try them."""


def audited(world, rng):
    """The tables, by check and name."""
    if world.outcome == "pairs":
        audit, checks = compared_in(*world.pairs(rng)), pair_checks.CHECKS
    else:
        audit, checks = panel_of(world, rng), panel_checks.CHECKS
    for name, check in checks.items():
        found = audit.measured(check)
        figures = found.figures.get("hardness", found.figures)
        for title, table in {**figures, **found.tables, "judges": found.columns}.items():
            if isinstance(table, pd.DataFrame) and title not in _OF_A_CHOICE:
                yield (name, title), table


def evaluated(world, rng):
    router = _router(replace(world, labels=600))
    judged, units = _with_texts(world, rng)
    recorded = {"verdicts" if world.outcome == "pairs" else "ratings": judged}
    trial = ja.evaluate_router(router, units, **recorded).trials[0]
    yield ("route evaluate", "methods"), trial.methods
    for row in trial.selective.itertuples():
        figures = {row.measure: row.estimate, f"{row.measure}_low": row.low, f"{row.measure}_high": row.high}
        yield ("route evaluate", row.measure), pd.DataFrame([figures])


@cache
def _router(world):
    judged, units = _with_texts(world, np.random.default_rng(1))
    return ja.fit_router(judged, **{"pairs" if world.outcome == "pairs" else "items": units}, max_error=0.2)


def _with_texts(world, rng):
    """Each source gets a text of its own, or a router would know the unit from its dev set."""
    judged, units = world.pairs(rng) if world.outcome == "pairs" else world.ratings(rng)
    texts = f"Request {rng.integers(10**9)}-" + units["source_id"].astype("str")
    return judged, units.assign(**{"prompt" if world.outcome == "pairs" else "source": texts})


@cache
def _truths(tables_of, world):
    return dict(tables_of(replace(world, labels=_HUGE), np.random.default_rng(0)))


def _covered(tables_of, world, rng):
    truths = _truths(tables_of, replace(world, labels=0))
    for key, table in tables_of(world, rng):
        names = [name for name in table if f"{name}_low" in table and key in truths]
        ids = [name for name in _KEYS if name in table]
        for name in names:
            truth = truths[key][[*ids, name]].rename(columns={name: "truth"})
            rows = table.merge(truth, how="inner" if ids else "cross").dropna(subset=["truth", f"{name}_low"])
            for held in rows["truth"].between(rows[f"{name}_low"] - 1e-9, rows[f"{name}_high"] + 1e-9):
                yield Covered(key[0], name, held)


def of_an_audit(rng, **design):
    yield from _covered(audited, World(**design), rng)


def of_a_subset(rng, **design):
    """The truth is what the very subset that the report names loses on new items."""
    world = World(**design)
    sizes = panel_of(world, rng).measured(panel_checks.CHECKS["redundancy"]).figures["panel_size"]
    scores = _scores_by_rater(replace(world, labels=_HUGE, criteria=1, weighted=False))
    humans, judges = scores.filter(like="human").mean(axis=1), scores.filter(like="judge")
    for row in sizes.itertuples():
        if row.subset_size < row.judges:
            named = judges[row.subset.split(", ")]
            difference = named.mean(axis=1).corr(humans) - judges.mean(axis=1).corr(humans)
            yield Covered("redundancy", "difference", row.difference_low <= difference <= row.difference_high)


@cache
def _scores_by_rater(world):
    return world.ratings(np.random.default_rng(0))[0].pivot(index="item", columns="rater", values="score")


def between_groups(rng, **design):
    yield from _covered(_of_groups, World(**design), rng)


def _of_groups(world, rng):
    table = panel_of(world, rng).groups
    yield ("groups", "groups"), table.rename(columns={"low": "between_low", "high": "between_high"})


def of_an_evaluation(rng, **design):
    yield from _covered(evaluated, World(**design), rng)


PAIRS = {"outcome": "pairs"}
CASES = [
    Case(of_an_audit, {"labels": 100, "failures": 0.08, "judges": 2, "humans": 2}, quick=1, cost=2),
    Case(of_an_audit, {"labels": 300, "per_source": 10, "weighted": True, "noise": 0.6}, cost=2),
    Case(of_an_audit, CLASSES | {"labels": 100, "failures": 0.05, "humans": 2}, cost=2),
    Case(of_an_audit, SCALE | {"labels": 50, "judges": 3, "humans": 2, "noise": 0.6}, cost=2),
    Case(of_an_audit, SCALE | {"labels": 200, "per_source": 10, "failures": 0.002, "humans": 2}, cost=2),
    Case(of_an_audit, SCALE | {"labels": 300, "judges": 3, "humans": 3, "criteria": 2, "noise": 0.6}, cost=4),
    Case(of_an_audit, PAIRS | {"labels": 100, "judges": 2}, cost=2),
    Case(of_an_audit, PAIRS | {"labels": 300, "per_source": 10, "noise": 1.0, "fault": "position"}, cost=2),
    Case(of_a_subset, {"labels": 100, "failures": 0.08, "judges": 4}),
    Case(of_a_subset, {"labels": 300, "per_source": 10, "weighted": True, "judges": 6, "noise": 0.5}),
    Case(of_a_subset, {"labels": 100, "failures": 0.04, "criteria": 3, "judges": 4}, cost=2),
    Case(of_a_subset, SCALE | {"labels": 50, "judges": 8, "noise": 0.6}),
    Case(of_a_subset, SCALE | {"labels": 100, "judges": 3, "noise": 0.6, "fault": "erratic"}, quick=5),
    Case(of_a_subset, SCALE | {"labels": 1000, "judges": 12, "humans": 3, "noise": 0.4}, cost=2),
    Case(between_groups, {"labels": 50, "humans": 2}, quick=5),
    Case(between_groups, {"labels": 100, "failures": 0.05, "humans": 2}),
    Case(between_groups, {"labels": 100, "failures": 0.08, "humans": 2, "fault": "split"}),
    Case(between_groups, {"labels": 300, "per_source": 10, "weighted": True, "humans": 4}),
    Case(between_groups, CLASSES | {"labels": 50, "failures": 0.05, "humans": 2}),
    Case(between_groups, SCALE | {"labels": 50, "failures": 0.002, "humans": 3, "criteria": 2}),
    Case(of_an_evaluation, {"labels": 60, "failures": 0.05, "judges": 3}, quick=20),
    Case(of_an_evaluation, {"labels": 300, "per_source": 10, "weighted": True, "judges": 2, "noise": 0.8}),
    Case(of_an_evaluation, CLASSES | {"labels": 100, "judges": 2, "noise": 0.5}),
    Case(of_an_evaluation, SCALE | {"labels": 50, "judges": 3, "noise": 0.6}),
    Case(of_an_evaluation, PAIRS | {"labels": 50, "judges": 2}),
]
