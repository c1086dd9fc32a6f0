"""The checks of pairwise judges, one file each. To add one, write its file and give it a line here."""

from collections.abc import Callable

from judge_audit.audit.checks import cases, comparison, unmatched_labels, weak_slices, weights
from judge_audit.audit.pairs.checks import (
    accuracy,
    calibration,
    failures,
    length_bias,
    next_step,
    position_bias,
    protocols,
    redundancy,
    self_preference,
    subsets,
    systems,
    unlisted_pairs,
    votes,
)
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.report import Check

CHECKS: dict[str, Callable[[Comparisons], Check]] = {
    "unmatched_labels": unmatched_labels.check,
    "unlisted_pairs": unlisted_pairs.check,
    "accuracy": accuracy.check,
    "comparison": lambda compared: comparison.check(compared, compared.measured(accuracy.ranking)),
    "weak_slices": lambda compared: weak_slices.check(compared, compared.measured(accuracy.ranking)),
    "cases": lambda compared: cases.check(compared, compared.measured(accuracy.ranking)),
    "next_step": next_step.check,
    "failures": failures.check,
    "votes": votes.check,
    "subsets": subsets.check,
    "weights": weights.check,
    "protocols": protocols.check,
    "position_bias": position_bias.check,
    "length_bias": length_bias.check,
    "self_preference": self_preference.check,
    "calibration": calibration.check,
    "redundancy": redundancy.check,
    "systems": systems.check,
}
"""Findings and sections come in this order. A name is also that of its findings, unless they have one."""
