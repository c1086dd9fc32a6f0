"""What `audit-pairs` claims."""

from dataclasses import replace

from judge_audit.audit.pairs import checks
from judge_audit.audit.pairs.checks.accuracy import accuracy
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.rule import BAR
from judge_audit.judgments import PairJudgments
from judge_audit.tables import read_pairs, read_verdicts
from testbed.claims import audit
from testbed.claims.ledger import Case, Covered, Said
from testbed.worlds import World, absent_faults, true_agreement

CHECKS = list(checks.CHECKS)
DESCRIBING = ["cases", "next_step", "redundancy", "subsets", "votes", "weights"]
FLAGS = [
    ("unmatched", "unmatched_labels", "match nothing"),
    ("unlisted", "unlisted_pairs", "The pairs table lacks"),
    ("reversed", "accuracy", "Worse than chance"),
    ("reversed", "systems", "order differs"),
    ("slice", "weak_slices", "errs more"),
    ("fails", "failures", "no verdict"),
    ("position", "position_bias", "Position bias"),
    ("length", "length_bias", "Length bias"),
    ("own", "self_preference", "Self-preference"),
    ("erratic", "calibration", "Overconfidence"),
]
"""Each fault, the check that should find it, and words of its headline."""
_DEPENDS = "protocols", "depends on the backbone"


def compared_in(verdicts, pairs):
    judgments = PairJudgments.of(read_verdicts(verdicts), read_pairs(pairs))
    own = {setup.backbone: ["s0"] for setup in judgments.setups}
    return Comparisons(judgments=judgments.only(judgments.asked), unmatched=judgments.unmatched, own_systems=own)


def says(compared, check, words):
    return audit.says(compared, check, words, checks.CHECKS)


def faultless(rng, **design):
    world = World("pairs", **design)
    compared, own = compared_in(*world.pairs(rng)), true_agreement(replace(world, labels=0, judges=0))[0]
    flags = {
        (check, words): says(compared, check, words) for fault, check, words in FLAGS if absent_faults(world, [fault])
    }
    yield from (Said(*flag, is_made, False) for flag, is_made in flags.items())
    yield Said("report", "any flag", any(flags.values()), False, 0.1)
    yield Said("accuracy", "keep a judge", audit.is_good(compared, "accuracy", checks.CHECKS), own > BAR)
    for row in compared.measured(accuracy).itertuples():
        yield Said("accuracy", "a judge fails", row.status == "fail", own < BAR, 0.025)
        if world.judges > 1:
            yield Said("accuracy", "a judge is not tied for best", not row.tied_for_best, False)
        yield Covered("accuracy", "agreement", row.agreement_low <= own <= row.agreement_high)
        yield Covered("accuracy", "accuracy", row.accuracy_low <= (1 + own) / 2 <= row.accuracy_high)
    if world.judges == 2:
        yield Said("comparison", "one of two is better", says(compared, "comparison", "is better"), False)
    if world.judges > 2:
        yield Said(*_DEPENDS, says(compared, *_DEPENDS), False)


def planted(rng, fault, **design):
    compared = compared_in(*World("pairs", fault=fault, judges=1 + (fault == "erratic"), **design).pairs(rng))
    for check, words in (flag for each, *flag in FLAGS if each == fault):
        yield Said(check, words, says(compared, check, words), True)
        yield Said("report", "any flag", says(compared, check, words), True, 0.1)
    if fault == "erratic":
        is_tied = compared.measured(accuracy)["tied_for_best"]
        yield Said("accuracy", "a judge is not tied for best", not is_tied.all(), True)
        yield Said("comparison", "one of two is better", says(compared, "comparison", "(stepwise) is better"), True)


def each_with_its_own_protocol(rng):
    verdicts, pairs = World("pairs", judges=4).pairs(rng)
    is_poor = (verdicts["backbone"] == "judge 0") == (verdicts["protocol"] == "direct")
    verdicts = verdicts.drop(columns="p_a")
    verdicts.loc[is_poor, "verdict"] = rng.choice(["a", "b"], is_poor.sum())
    yield Said(*_DEPENDS, says(compared_in(verdicts, pairs), *_DEPENDS), True)


CASES = [
    Case(faultless, {}, quick=3),
    Case(faultless, {"labels": 50, "judges": 2}, quick=2),
    Case(faultless, {"labels": 50, "noise": 0.01, "judges": 8}),
    Case(faultless, {"labels": 300, "per_source": 10, "failed": 0.1}),
    Case(faultless, {"labels": 150, "judges": 16, "systems": 2}, quick=1, cost=2),
    Case(faultless, {"labels": 200, "judges": 16, "noise": 1.62}, quick=1, cost=2),
    Case(faultless, {"labels": 200, "judges": 16, "noise": 100}, quick=1, cost=2),
    Case(faultless, {"labels": 5000, "noise": 1.2, "spread": 0.6}, cost=4),
    Case(faultless, {"labels": 5000, "systems": 200}, cost=4),
    *(
        Case(planted, {"fault": fault, "labels": 400, "spread": 0.7 * (fault == "reversed")}, quick=1, cost=4)
        for fault in dict.fromkeys(each[0] for each in FLAGS)
    ),
    Case(each_with_its_own_protocol, quick=1, cost=4),
]
