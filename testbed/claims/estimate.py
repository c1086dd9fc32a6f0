"""What `estimate` claims. `experiments.estimate_coverage` tries it on public data too, and in campaigns."""

import pkgutil
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

import judge_audit as ja
from judge_audit import systems
from testbed.claims.ledger import Case, Covered, Said
from testbed.system_trials import battles, pass_fail, tables_of
from testbed.worlds import HUMAN_NOISE, World

CHECKS = [each.name.removeprefix("check_") for each in pkgutil.iter_modules(systems.__path__) if "check_" in each.name]
DESCRIBING = ["basis"]


def of_ratings(rng, systems=2, rate=0.8, gap=0.0, prompts=300, labels=100, caught=0.7, **design):
    """All systems are alike, but for the first, which leads by `gap`. The judge's errors cancel if it `caught` all."""
    rates = {f"s{number}": rate + gap * (number == 0) for number in range(systems)}
    ratings, items, _ = pass_fail(rates, prompts, rng, labels, caught, kept=1 if caught == 1 else 0.9, **design)
    found = ja.estimate_systems(ratings, items, compare=[("s1", "s0")])
    for row in found.scores[found.scores["system"].isin(rates)].dropna(subset="low").itertuples():
        yield Covered("scores", "a system's pass rate", row.low <= rates[row.system] <= row.high)
    yield Said("order", "a system is ahead", (found.differences["order"] == "ahead").any(), gap > 0)
    row = next(found.comparisons.itertuples())
    yield Covered("comparison", "the difference", row.low <= -gap <= row.high)
    yield Said("comparison", "the gate fails", bool(found.gate_faults()), gap > 0, 0.025)
    is_flagged = any(each.check == "judges_bias" and each.tone == "warning" for each in found.findings())
    yield Said(
        "scores", "the judge is biased", is_flagged, abs((1 - rate) * (1 - caught) - 0.1 * rate) > 1e-9 and caught < 1
    )


def in_a_world(rng, **design):
    """Systems that are all alike, under the audit's designs."""
    world = World(**design)
    ratings, items = world.ratings(rng)
    is_hidden = (ratings["panel"] == "human") & (ratings["item"] % 3 > 0) & (not world.weighted)
    found = ja.estimate_systems(ratings[~is_hidden], items.drop(columns="output"))
    yield Said("order", "a system is ahead", (found.differences["order"] == "ahead").any(), False)
    for row in found.scores.dropna(subset="low").itertuples():
        yield Covered("scores", f"a mean, on {world.outcome}", row.low <= _true_mean(world, row.dimension) <= row.high)


@cache
def _true_mean(world, dimension):
    scores = world.score(np.hypot(1, HUMAN_NOISE) * special.ndtri(np.linspace(0, 1, 100_001)[1:-1]))
    return np.mean(scores == dimension.partition(": ")[2]) if world.outcome == "classes" else scores.mean()


def without_labels_of_its_own(rng, lenders, spread):
    """How many failures the judge catches, and how many passes it keeps, vary between systems by `spread` logits."""
    worlds = []
    for number in range(lenders + 1):
        rate, caught, kept = special.expit(rng.normal([1.2, 0.8, 2.2], [0.6, spread, spread]))
        worlds.append(pass_fail({f"s{number}": rate}, 400, rng, 200 // lenders * (number < lenders), caught, kept)[2])
    world = pd.concat(worlds, ignore_index=True)
    scores = ja.estimate_systems(tables_of(world), world[["item", "system"]]).scores.set_index("system")
    row = scores.loc[f"s{lenders}"]
    yield Covered("scores", "a borrowed pass rate", row["low"] <= rate <= row["high"])


def of_pairs(rng, models=2, gap=0.0, size=400, votes=200, **design):
    strengths = {f"m{number}": gap * (number == 0) for number in range(models)}
    verdicts, pairs = battles(strengths, size, rng, votes, **design)
    found = ja.estimate_systems(verdicts=verdicts, pairs=pairs)
    yield Said("leaderboard", "a model is ahead", (found.differences["order"] == "ahead").any(), gap > 0)
    has_length = any("length" in each.check for each in found.findings())
    yield Said("leaderboard", "length wins votes", has_length, bool(design.get("length_effect")))
    board = found.leaderboard
    ratings = board["system"].map(strengths) * 400 / np.log(10)
    truth = ratings - ratings.mean() + board["rating"].mean()
    for is_held in (board["rating_low"] <= truth) & (truth <= board["rating_high"]):
        yield Covered("leaderboard", "a model's rating", is_held)


CASES = [
    Case(of_ratings, {"prompts": 100}),
    Case(of_ratings, {"prompts": 1000, "labels": 25}),
    Case(of_ratings, {"prompts": 1000, "rate": 0.97}),
    Case(of_ratings, {"prompts": 1000, "rate": 0.99, "labels": 25}),
    Case(of_ratings, {"prompts": 30, "labels": 60, "repeats": 8, "caught": 0.6}, quick=3),
    Case(of_ratings, {"systems": 40, "prompts": 100, "labels": 20, "caught": 0.6}, cost=2),
    Case(of_ratings, {"systems": 200, "prompts": 50, "labels": 10, "caught": 0.6}, cost=10),
    Case(of_ratings, {"prompts": 5000, "labels": 2500, "caught": 0.6}, cost=2),
    Case(of_ratings, {"rate": 0.5, "gap": 0.2, "prompts": 500, "labels": 200, "caught": 0.4}, quick=2, cost=2),
    *(Case(without_labels_of_its_own, {"lenders": lenders, "spread": 0.7}) for lenders in (1, 3, 8)),
    Case(in_a_world, {"labels": 200, "weighted": True, "failed": 0.1, "noise": 0.6}, quick=1),
    Case(in_a_world, {"labels": 300, "criteria": 20, "failures": 0.05}, cost=4),
    Case(in_a_world, {"outcome": "scale", "labels": 300, "per_source": 10, "humans": 3, "judges": 4, "noise": 0.8}),
    Case(in_a_world, {"outcome": "scale", "labels": 150, "failures": 0.002, "noise": 0.8}),
    Case(in_a_world, {"outcome": "classes", "labels": 450, "failures": 0.05, "noise": 0.6}),
    Case(in_a_world, {"outcome": "scale", "labels": 150, "failures": 0.00001}),
    Case(of_pairs, quick=2),
    Case(of_pairs, {"votes": 50, "gap": 3.5}),
    Case(of_pairs, {"models": 6, "size": 1000, "prompts": 50}),
    Case(of_pairs, {"models": 30, "size": 3000, "votes": 600}, cost=4),
    Case(of_pairs, {"models": 4, "gap": 1.0, "size": 1000, "votes": 400}, quick=1, cost=2),
    Case(of_pairs, {"size": 1000, "votes": 600, "length_effect": 2.0}, quick=1, cost=2),
]
