"""What a campaign claims, and what the other commands claim from its exported labels."""

import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

import judge_audit as ja
from judge_audit.annotation.loading import read_material
from judge_audit.annotation.people import refuse_copies
from judge_audit.annotation.simulation import Simulation
from judge_audit.systems.wording import leading
from testbed.claims.ledger import Case, Covered, Said
from testbed.system_trials import campaign_scores, pass_fail
from testbed.worlds import World, true_agreement

CHECKS, DESCRIBING = ["estimate", "labels", "import"], []


def looked_at_after_each_batch(rng, goal, systems=2, rate=0.8, gap=0.0, prompts=500, batch=50, looks=4, precision=0.1):
    """All systems are alike, but for the first, which leads by `gap`. Labelling stops once there are enough labels."""
    rates = {f"s{number}": rate + gap * (number == 0) for number in range(systems)}
    ratings, items, _ = pass_fail(rates, prompts, rng, prompts)
    orders = set()
    for look in Simulation.of(read_material(ratings, items, None, None, None, None)).play(goal, [batch] * looks, rng):
        scores = campaign_scores(look, precision=precision)
        orders |= set(scores.differences["order"])
        if is_enough := not leading(scores.differences if goal == "rank" else scores.table)["labels_needed"].max():
            break
    yield Said("estimate", "a system is ahead, at any look", "ahead" in orders, gap > 0)
    if systems == 2:
        yield Said("estimate", "two systems are level, at any look", "level" in orders, gap < precision)
    for row in scores.table[scores.table["system"].isin(rates)].dropna(subset="low").itertuples():
        truth = rates[row.system]
        yield Covered("estimate", "a pass rate, where labelling stops", row.anytime_low <= truth <= row.anytime_high)
        if is_enough and goal == "estimate":
            yield Covered(
                "estimate", "enough labels: the error is within the precision", abs(row.estimate - truth) <= precision
            )


def exported(rng, goal, budget=200, skipped=0.0, **design):
    """An annotator skips this share of the failures. The judge is near the bar."""
    world = World(labels=2000, systems=2, noise=0.6, **design)
    ratings, items = world.ratings(rng)
    judged, labels = (ratings[ratings["panel"] == panel] for panel in ("llm", "human"))
    with tempfile.TemporaryDirectory() as folder:
        seed = int(rng.integers(10**6))
        batch = ja.select_items(judged, items=items, goal=goal, budget=budget, campaign=folder, seed=seed)
        answers = batch.key.merge(labels.astype({"item": "str"}))[["task", "score"]]
        skips = (answers["score"] == 0) & (rng.random(len(answers)) < skipped)
        ja.import_labels(folder, answers[~skips], annotator="simulated")
        tables = [judged, ja.export_labels(folder)]
    row = next(ja.estimate_systems(tables, items).scores.tail(1).itertuples())
    yield Covered("labels", "`estimate` on the export", row.low <= world.pass_rate <= row.high)
    if not skipped:
        own = true_agreement(replace(world, labels=0))[0]
        for row in ja.audit_panel(tables, predictor=False).statuses.dropna(subset="agreement_low").itertuples():
            yield Covered("labels", "`audit` on the export", row.agreement_low <= own <= row.agreement_high)


def second_annotator(rng, tasks, failures=0.3, is_copy=False):
    """Two good annotators, with a kappa of 0.7."""
    first, others = (1.0 * (rng.random(tasks) > failures) for _ in range(2))
    second = np.where(is_copy | (rng.random(tasks) < 0.7), first, others)
    stored, added = (
        pd.DataFrame({"task": range(tasks), "annotator": name, "value": value})
        for name, value in (("ana", first), ("ben", second))
    )
    try:
        refuse_copies(added, added, stored)
        is_refused = False
    except ja.InputError:
        is_refused = True
    yield Said("import", "a file is a copy", is_refused, is_copy, 0.01)


_LOOKS = looked_at_after_each_batch
CASES = [
    Case(_LOOKS, {"goal": "rank", "prompts": 100}, quick=2),
    Case(_LOOKS, {"goal": "rank", "gap": 0.11, "prompts": 1000, "batch": 100, "looks": 8}, quick=1, cost=2),
    Case(_LOOKS, {"goal": "rank", "prompts": 1000, "batch": 150, "looks": 8}, quick=1, cost=2),
    Case(_LOOKS, {"goal": "rank", "systems": 20, "prompts": 200, "batch": 200, "looks": 3}, cost=2),
    Case(_LOOKS, {"goal": "estimate", "rate": 0.96, "prompts": 1000, "batch": 40, "looks": 8}, cost=2),
    Case(_LOOKS, {"goal": "estimate", "rate": 0.6, "prompts": 1000, "batch": 80, "looks": 8}, cost=2),
    Case(_LOOKS, {"goal": "estimate", "rate": 0.99, "batch": 30, "precision": 0.03}),
    Case(_LOOKS, {"goal": "errors"}),
    Case(exported, {"goal": "estimate", "skipped": 0.6}, quick=1, cost=2),
    *(Case(exported, {"goal": goal}, cost=2) for goal in ("estimate", "errors", "calibrate")),
    Case(exported, {"goal": "estimate", "failures": 0.05, "per_source": 10}, cost=2),
    *(Case(second_annotator, {"tasks": tasks}, quick=5) for tasks in (20, 40, 200)),
    Case(second_annotator, {"tasks": 100, "failures": 0.1}),
    Case(second_annotator, {"tasks": 100, "is_copy": True}, quick=1, cost=4),
]
