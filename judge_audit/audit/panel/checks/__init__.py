"""The checks of a rating panel, one file each. To add one, write its file and give it a line here."""

from collections.abc import Callable

from judge_audit.audit.checks import unmatched_labels, weights
from judge_audit.audit.panel.checks import (
    agreement,
    blocks,
    confusion,
    coverage,
    drift,
    failures,
    groups,
    hard_cases,
    hardness,
    human_agreement,
    length_bias,
    offsets,
    picked_labels,
    predictor,
    raters,
    redundancy,
    scale,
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
    "blocks": blocks.check,
    "agreement": agreement.check,
    "human_agreement": human_agreement.check,
    "confusion": confusion.check,
    "weights": weights.check,
    "picked_labels": picked_labels.check,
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
    "hardness": hardness.check,
    "hard_cases": hard_cases.check,
    "predictor": predictor.check,
    "coverage": coverage.check,
}
"""Findings and sections come in this order. A name is also that of its findings, unless they have one."""
