"""The checks of a rating panel, one file each. To add one, write its file and give it a line here.

`statuses.py` is no check. It gathers the figures of several into the table of findings, which others read.
"""

from collections.abc import Callable

from judge_audit.audit.checks import cases, comparison, unmatched_labels, weak_slices, weights
from judge_audit.audit.panel.checks import (
    agreement,
    answer,
    blocks,
    checklist,
    confusion,
    coverage,
    drift,
    failures,
    groups,
    hard_cases,
    hardness,
    human_agreement,
    length_bias,
    lowest_scores,
    next_step,
    offsets,
    picked_labels,
    predictor,
    raters,
    redundancy,
    reversed_scale,
    scale,
    scored_judges,
    scores,
    self_preference,
    slices,
    styles,
)
from judge_audit.audit.panel.panel import Panel
from judge_audit.report import Check

CHECKS: dict[str, Callable[[Panel], Check]] = {
    "unmatched_labels": unmatched_labels.check,
    "scores": scores.check,
    "groups": groups.check,
    "answer": answer.check,
    "reversed_scale": reversed_scale.check,
    "picked_labels": picked_labels.check,
    "comparison": lambda panel: comparison.check(panel, panel.measured(answer.ranking)),
    "checklist": checklist.check,
    "weak_slices": lambda panel: weak_slices.check(panel, panel.measured(answer.ranking)),
    "cases": lambda panel: cases.check(panel, panel.measured(answer.ranking)),
    "scored_judges": scored_judges.check,
    "next_step": next_step.check,
    "blocks": blocks.check,
    "confusion": confusion.check,
    "agreement": agreement.check,
    "human_agreement": human_agreement.check,
    "lowest_scores": lowest_scores.check,
    "weights": weights.check,
    "failures": failures.check,
    "drift": drift.check,
    "raters": raters.check,
    "offsets": offsets.check,
    "slices": slices.check,
    "scale": scale.check,
    "length_bias": length_bias.check,
    "self_preference": self_preference.check,
    "styles": styles.check,
    "redundancy": redundancy.check,
    "hard_cases": hard_cases.check,
    "predictor": predictor.check,
    "hardness": hardness.check,
    "coverage": coverage.check,
}
"""Findings and sections come in this order. A name is also that of its findings, unless they have one."""
