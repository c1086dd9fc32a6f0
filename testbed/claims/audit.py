"""What `audit` claims."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.audit.baseline import Baseline
from judge_audit.audit.panel import checks
from judge_audit.audit.panel.checks.human_agreement import MARGIN
from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.recall import MIN_RECALL
from judge_audit.audit.rule import BAR
from judge_audit.judgments import RatingJudgments
from judge_audit.report import named
from testbed import audits
from testbed.claims.ledger import Case, Covered, Said
from testbed.worlds import World, absent_faults, true_agreement

CHECKS = list(checks.CHECKS)
DESCRIBING = [
    "cases",
    "confusion",
    "coverage",
    "hard_cases",
    "lowest_scores",
    "next_step",
    "predictor",
    "scale",
    "scored_judges",
    "slices",
    "weights",
]
FLAGS = {
    "unmatched": ("unmatched_labels", "match nothing"),
    "unlisted": ("scores", "The items table lacks"),
    "split": ("groups", "The humans are split"),
    "reversed": ("reversed_scale", "seems reversed"),
    "picked": ("picked_labels", "weighted by a judge's verdict"),
    "criterion": ("checklist", "does clearly worse"),
    "slice": ("weak_slices", "errs more"),
    "blocks": ("blocks", "disconnected blocks"),
    "fails": ("failures", "Often gave no score"),
    "erratic": ("raters", "Misfitting"),
    "offset": ("offsets", "need an offset"),
    "length": ("length_bias", "Length bias"),
    "own": ("self_preference", "Self-preference"),
    "narrow": ("styles", "Little of the scale"),
    "halo": ("styles", "Halo effect"),
}
"""By fault: the check that should find it, and words of its headline."""


def panel_of(world, rng, **options):
    ratings, items = world.ratings(rng)
    judgments = RatingJudgments.read(ratings, items, scale="1-5" if world.outcome == "scale" else None, own_scales=True)
    return Panel.of(judgments, own_systems={name: ["s0"] for name in judgments.judges}, predictor=False, **options)


def says(panel, check, words, all_checks=checks.CHECKS):
    return any(words in each.headline for each in named(check, panel.measured(all_checks[check]).findings))


def is_good(panel, check, all_checks=checks.CHECKS):
    return panel.measured(all_checks[check]).findings[0].tone == "good"


def on_the_rule(panel, world):
    """Passes, fails and intervals. The judges are all alike."""
    own, of_a_human = true_agreement(replace(world, labels=0, judges=0, humans=0, failed=0, weighted=False))
    statuses = panel.measured(pooled_statuses)
    if not panel.min_recall or world.noise == World.noise:  # otherwise its recalls decide
        level = 0.05 * statuses["dimension"].nunique()
        yield Said("answer", "keep a judge", is_good(panel, "answer"), own > BAR, level)
        for row in statuses.itertuples():
            yield Said("agreement", "a judge passes", row.status == "pass", own > BAR, 0.025)
            yield Said("agreement", "a judge fails", row.status == "fail", own < BAR, 0.025)
    for row in statuses.dropna(subset="agreement_low").itertuples():
        yield Covered("agreement", "agreement", row.agreement_low <= own <= row.agreement_high)
    if world.judges > 1:
        are_compared = statuses.groupby("dimension")["tied_for_best"].transform("any")
        for is_tied in statuses["tied_for_best"][are_compared]:
            yield Said("agreement", "a judge is not tied for best", not is_tied, False)
    if world.humans > 1:
        yield Said("agreement", "the humans agree too little", (statuses["needs"] == "agreeing humans").any(), False)
        yield Said(
            "human_agreement",
            "as good as a human",
            says(panel, "human_agreement", "As good"),
            own > of_a_human - MARGIN,
        )


def faultless(rng, **design):
    world = World(**design)
    panel = panel_of(world, rng)
    flags = {fault: says(panel, *FLAGS[fault]) for fault in absent_faults(world, FLAGS)}
    yield from (Said(*FLAGS[fault], is_made, False) for fault, is_made in flags.items())
    yield Said("report", "any flag", any(flags.values()), False, 0.1)
    yield from on_the_rule(panel, world)
    if world.judges == 2:
        yield Said("comparison", "one of two is better", says(panel, "comparison", "is better"), False)
    if world.judges > 2 and world.outcome != "classes":
        yield from _subset(panel, world)


def _subset(panel, world):
    """Equal judges with independent errors: the mean of more is better, by what the Spearman–Brown formula gives."""
    redundancy = panel.measured(checks.CHECKS["redundancy"])
    if redundancy.figures["panel_size"].empty:
        return
    row = redundancy.figures["panel_size"].iloc[0]
    large = replace(world, labels=20_000, criteria=1, humans=1, weighted=False, failed=0).ratings(
        np.random.default_rng(0)
    )[0]
    scores = large.pivot(index="item", columns="rater", values="score")
    fits = (
        scores.iloc[:, 1 : 1 + size].mean(axis=1).corr(scores.iloc[:, 0]) for size in (world.judges, row["subset_size"])
    )
    loss = np.subtract(*fits) if row["subset_size"] < world.judges else 1
    is_made = any("as well (" in each.detail for each in redundancy.findings)
    yield Said("redundancy", "a subset does nearly as well", is_made, loss < 0.05)


def planted(rng, fault, **design):
    is_made = says(panel_of(World(fault=fault, **design), rng), *FLAGS[fault])
    yield Said(*FLAGS[fault], is_made, True)
    yield Said("report", "any flag", is_made, True, 0.1)


def at_the_bar(rng, **design):
    yield from on_the_rule(panel_of(world := World(**design), rng, min_recall=0), world)


def unrelated_humans(rng, **design):
    ratings, _ = World(humans=2, fault="split", noise=1.0, **design).ratings(rng)
    statuses = Panel.of(RatingJudgments.read(ratings.drop(columns="rater_group"))).measured(pooled_statuses)
    yield Said("agreement", "the humans agree too little", (statuses["needs"] == "agreeing humans").any(), True)


def guessing(rng, **design):
    yield Said(*FLAGS["reversed"], says(panel_of(World(noise=50, **design), rng), *FLAGS["reversed"]), False)


def one_of_two(rng, **design):
    panel = panel_of(World(judges=2, fault="erratic", **design), rng)
    yield Said("comparison", "one of two is better", says(panel, "comparison", "judge 1 is better"), True)
    is_tied = panel.measured(pooled_statuses).set_index("judge")["tied_for_best"]
    yield Said("agreement", "a judge is not tied for best", not is_tied["judge 0"], True)


def with_the_labels_asked_for(rng, **design):
    world = World(**design)
    ratings, _ = replace(world, labels=13 * world.labels).ratings(rng)

    def row_with(labels):
        judgments = RatingJudgments.read(
            ratings[ratings["item"] < labels], scale="1-5" if world.outcome == "scale" else None
        )
        return next(Panel.of(judgments).measured(pooled_statuses).itertuples())

    first = row_with(world.labels)
    if first.status == "inconclusive" and not pd.isna(first.more_labels):
        later = row_with(world.labels + first.more_labels)
        bars = {"agreement": BAR, "failures_caught": MIN_RECALL, "passes_kept": MIN_RECALL}
        is_open = [name for name, bar in bars.items() if getattr(first, f"{name}_low") <= bar]
        if all((getattr(later, name) - bars[name]) / (getattr(first, name) - bars[name]) >= 1 for name in is_open):
            is_settled = later.status in ("pass", "fail")
            yield Covered("agreement", "more labels settle it, if its figures stay", is_settled, 0.8)


def on_other_items(rng, fault="", **design):
    """The baseline was audited on other items."""
    tracked = checks.CHECKS["drift"](panel_of(World(**design), rng)).figures["tracked"]
    earlier = checks.CHECKS["comparison"](panel_of(World(**design), rng)).objects["labelled_scores"][:0]
    panel = panel_of(World(fault=fault, **design), rng, baseline=Baseline(tracked, earlier))
    yield Said("drift", "drift", says(panel, "drift", "Drift since"), bool(fault))


def intervals(rng, trial, **design):
    """The trials of `testbed.audits`, for designs that have a truth of their own."""
    for name, result in getattr(audits, trial)(rng, **design).items():
        if name == "a good judge fails":
            yield Said("agreement", "a judge fails", result, False, 0.025)
        elif name == "flagged" and trial == "two_panels":
            yield Said("hardness", "different cases are hard", result, bool(design.get("apart")))
        elif name == "flagged":
            yield Said("comparison", "a change", result, "caught" in design)
        elif not np.isnan(result):
            yield Covered("comparison" if name == "change" else "agreement", name.replace("kappa", "agreement"), result)


SCALE, CLASSES = {"outcome": "scale"}, {"outcome": "classes"}
CASES = [
    Case(faultless, {}, quick=2),
    Case(faultless, {"labels": 50}),
    Case(faultless, {"labels": 300, "failures": 0.05}),
    Case(faultless, {"labels": 60, "failures": 0.02, "humans": 2}),
    Case(faultless, {"labels": 300, "per_source": 10, "judges": 2}, quick=1),
    Case(faultless, {"labels": 200, "weighted": True, "failed": 0.1}),
    Case(faultless, {"labels": 5000, "humans": 2}, cost=4),
    Case(faultless, {"labels": 100, "judges": 12, "humans": 3, "failures": 0.1}, cost=2),
    Case(faultless, {"labels": 2000, "noise": 1.0, "spread": 0.6}, cost=2),
    Case(faultless, {"labels": 30, "criteria": 100, "systems": 2}, cost=4),
    Case(faultless, {"labels": 10, "criteria": 1000, "systems": 2}, cost=10),
    Case(faultless, CLASSES | {"labels": 100, "failures": 0.05, "humans": 2}),
    Case(faultless, CLASSES | {"labels": 40, "failures": 0.02, "judges": 4}),
    Case(faultless, {"labels": 100, "failures": 0.02, "criteria": 5, "judges": 4}, cost=2),
    Case(faultless, SCALE | {"labels": 40, "failures": 0.00001, "humans": 2}),
    Case(faultless, SCALE | {"labels": 50, "failures": 0.00001, "criteria": 3, "judges": 4}, cost=2),
    Case(faultless, SCALE | {"labels": 50, "criteria": 2, "judges": 6}, quick=1, cost=2),
    Case(faultless, SCALE | {"labels": 100, "criteria": 4, "judges": 8, "humans": 3, "failures": 0.01}, cost=4),
    Case(faultless, SCALE | {"labels": 300, "per_source": 10, "systems": 30, "weighted": True}),
    Case(faultless, SCALE | {"labels": 2000, "noise": 1.0, "spread": 0.6, "judges": 3}, cost=4),
    Case(faultless, SCALE | {"labels": 100, "noise": 1.5, "judges": 6}, quick=1, cost=2),
    Case(at_the_bar, {"noise": 1.17}),
    Case(at_the_bar, SCALE | {"noise": 1.85, "judges": 12, "labels": 100}, quick=2),
    Case(at_the_bar, SCALE | {"noise": 1.85, "per_source": 10, "labels": 300}),
    Case(at_the_bar, SCALE | {"noise": 0.4, "judges": 12, "humans": 2}, quick=1),
    Case(at_the_bar, SCALE | {"noise": 0.1, "humans": 2}, quick=1),
    Case(at_the_bar, {"noise": 0.6, "labels": 100, "failures": 0.04, "judges": 8}),
    Case(at_the_bar, {"noise": 4}, quick=1),
    Case(at_the_bar, {"noise": 4, "labels": 60, "humans": 2}),
    Case(at_the_bar, {"noise": 4, "failures": 0.03, "humans": 2}),
    Case(unrelated_humans, {"labels": 60}, cost=4),
    Case(unrelated_humans, {"labels": 400}, quick=1, cost=4),
    Case(guessing, {"labels": 50, "judges": 4}),
    Case(guessing, SCALE | {"labels": 100, "per_source": 10}),
    *(
        Case(planted, {"fault": each}, quick=1, cost=4)
        for each in ("unmatched", "unlisted", "reversed", "picked", "fails")
    ),
    Case(planted, {"fault": "reversed", "labels": 30, "noise": 0.6}, cost=4),
    Case(planted, {"fault": "slice", "labels": 300}, quick=2, cost=4),
    Case(planted, {"fault": "split", "humans": 2}, quick=1, cost=4),
    Case(planted, {"fault": "blocks", "judges": 4}, quick=1, cost=4),
    Case(planted, {"fault": "criterion", "criteria": 12, "labels": 60}, quick=2, cost=4),
    *(Case(planted, {"fault": each}, cost=4) for each in ("length", "own")),
    *(Case(planted, SCALE | {"fault": each}, quick=1, cost=4) for each in ("length", "own", "offset", "narrow")),
    Case(planted, SCALE | {"fault": "erratic", "judges": 5}, quick=1, cost=4),
    Case(planted, SCALE | {"fault": "halo", "criteria": 3}, quick=1, cost=4),
    *(Case(with_the_labels_asked_for, {"labels": 100, "noise": noise}) for noise in (0.15, 0.3, 0.5, 0.9)),
    *(Case(with_the_labels_asked_for, SCALE | {"labels": 60, "noise": noise}) for noise in (1.2, 1.6, 2.5)),
    Case(one_of_two, {}, quick=1, cost=4),
    Case(on_other_items, {"labels": 100}, quick=1, cost=2),
    Case(on_other_items, SCALE | {"labels": 200, "per_source": 10, "judges": 3}, cost=4),
    Case(on_other_items, SCALE | {"fault": "offset"}, quick=1, cost=4),
    Case(intervals, {"trial": "on_a_scale", "labels": 30}),
    Case(intervals, {"trial": "on_a_scale", "labels": 400, "aimed": 0.9}),
    Case(intervals, {"trial": "picked_by_verdict"}, cost=2),
    Case(intervals, {"trial": "against_noisy_humans", "units": 300, "noise": 2.0}),
    Case(intervals, {"trial": "with_a_threshold", "labels": 50}, cost=2),
    Case(intervals, {"trial": "with_a_threshold", "labels": 200, "failures": 0.05, "gap": 3.0}, cost=2),
    Case(intervals, {"trial": "with_a_threshold", "labels": 300, "per_source": 10}, cost=2),
    Case(intervals, {"trial": "in_classes", "labels": 50}),
    Case(intervals, {"trial": "changed_judge", "labels": 100}, quick=1),
    Case(intervals, {"trial": "changed_judge", "labels": 200, "failures": 0.04, "alike": 0}),
    Case(intervals, {"trial": "changed_judge", "labels": 200, "failures": 0.04, "alike": 0, "caught": (0.3, 0.9)}),
    Case(intervals, {"trial": "changed_judge", "labels": 500, "per_source": 10}),
    Case(intervals, {"trial": "changed_judge", "labels": 1000, "caught": (0.65, 0.8)}, quick=2, cost=4),
    Case(intervals, {"trial": "two_panels", "humans": 2, "judges": 2}, quick=1, cost=2),
    Case(intervals, {"trial": "two_panels", "humans": 3, "judges": 3, "mean": 4}, cost=2),
    Case(intervals, {"trial": "two_panels", "humans": 3, "judges": 6, "apart": 1.0}, quick=1, cost=4),
]
