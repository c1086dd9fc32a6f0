"""What should the user run next?"""

import shlex
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.audit.commands import ENOUGH_TO_LEARN, Given, learn_instead
from judge_audit.audit.panel.checks.answer import choices
from judge_audit.audit.panel.checks.length_bias import length_biases
from judge_audit.audit.panel.checks.offsets import large_offsets
from judge_audit.audit.panel.checks.reversed_scale import reversed_scales
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import FIRST_LABELS, LEAST_UNITS, is_worth_labelling
from judge_audit.report import Check, NextStep
from judge_audit.report.words import records
from judge_audit.tables.schemas import LEARNED


def check(panel: Panel) -> Check:
    return Check(
        "Agreement with humans", [panel.given.next_step(partial(_next_step, panel))] if panel.judgments.judges else []
    )


def _next_step(panel: Panel, given: Given) -> NextStep:
    chosen = panel.measured(choices)
    tables = given.judged_paths, given.described_as("items")
    again = given.command("audit", *tables, "--out audit")
    if panel.humans_are_split:
        most_consistent = max(
            panel.references, key=lambda name: chosen["agreement"][chosen["reference"] == name].mean()
        )
        return NextStep(
            "Next: name the humans to trust, as in", command=f"{again} --reference {shlex.quote(most_consistent)}"
        )
    if chosen.empty:
        return _label_more(panel, given, FIRST_LABELS)
    row = next(records(chosen))
    if row.status == "pass" and (biases := _biases(panel, chosen)):
        return _fit_scorer(given, f"take out {biases}")
    if row.status == "pass":
        return NextStep(
            "Next: score your systems, with the judges' bias corrected by your labels.",
            "To leave items to judges in production, with a bound on their mistakes, use `route fit`.",
            command=given.command("estimate", *tables, "--out estimate"),
        )
    turned = panel.measured(reversed_scales)
    if row.judge in set(turned["judge"][~turned["is_mapped"]]):
        return NextStep(f"Next: for {row.judge}, turn its scores around, and audit it again.", command=again)
    if is_worth_labelling(row, row.units):
        return _label_more(panel, given, FIRST_LABELS if pd.isna(row.more_labels) else int(row.more_labels))
    if row.needs == "agreeing humans":
        return NextStep("Next: settle the rubric where the humans differ, label again, and audit again.", command=again)
    if gain := _gain_from_fitting(panel, chosen, row):
        return _fit_scorer(given, gain, f"If it is no better, read {row.judge}'s mistakes in cases.csv, and revise it.")
    if row.units >= ENOUGH_TO_LEARN and "output" in panel.judgments.items and not _is_learned(panel, row.judge):
        return learn_instead(given, row.judge, *tables)
    versus = f"--compare {shlex.quote(f'revised={row.judge}')}"
    return NextStep(
        f"Next: read {row.judge}'s mistakes in cases.csv, revise it, and see whether that helped.",
        "Save the revised judge's scores of the same items in revised.csv, under the rater name `revised`.",
        command=given.command("audit", tables[0], "revised.csv", tables[1], versus, "--out audit-revised"),
    )


def _is_learned(panel: Panel, judge: str) -> bool:
    rows = panel.judgments.rows
    return bool((rows["protocol"][rows["rater"] == judge] == LEARNED).any())


def _biases(panel: Panel, chosen: pd.DataFrame) -> str:
    """In words, the faults of the chosen judges that a fitted scorer does not have."""
    by_length = panel.measured(length_biases)
    found = {
        "the offset": large_offsets(panel),
        "the length bias": by_length[by_length["biased"]] if len(by_length) else by_length,
    }
    key = ["reference", "dimension", "judge"]
    return " and ".join(name for name, rows in found.items() if len(rows) and len(rows.merge(chosen, on=key)))


def _gain_from_fitting(panel: Panel, chosen: pd.DataFrame, row: Any) -> str:
    """What a scorer could do for judges that have not passed. One judge's bare verdicts leave nothing to fit."""
    judgments = panel.judgments
    if row.units < LEAST_UNITS:
        return ""
    if biases := _biases(panel, chosen):
        return f"take out {biases}"
    if len(judgments.judges) > 1:
        return "combine the judges"
    is_scored = bool(panel.maps) or ("expected" in judgments.rows and judgments.rows["expected"].notna().any())
    return "set the judge's threshold" if is_scored and pd.notna(row.failures_caught) else ""


def _fit_scorer(given: Given, purpose: str, otherwise: str = "") -> NextStep:
    return NextStep(
        f"Next: fit a scorer to your labels, to {purpose}.",
        f"It says how it does on sources that it has not seen. {otherwise}".strip(),
        command=given.command("route fit", given.judged_paths, given.described_as("items"), "--out router.json"),
    )


def _label_more(panel: Panel, given: Given, labels: int) -> NextStep:
    """A campaign draws from the judged units that have no label, where there are enough of them."""
    judgments = panel.judgments
    tables = given.judged_paths, given.described_as("items")
    unlabelled = int((judgments.answered.any(axis=1) & np.isnan(judgments.label)).sum())
    if unlabelled < LEAST_UNITS or not judgments.is_ordered.all() or panel.maps:
        headline = (
            f"Next: label about {labels:,} more judged units, picked at random from new sources, and audit again."
        )
        return NextStep(headline, command=given.command("audit", *tables, "--out audit"))
    budget = min(labels, unlabelled)
    were_drawn_at_random = bool(panel.labels) and not panel.picked and not judgments.is_weighted
    options = f"--goal random --budget {budget} --campaign labels", "--known-at-random" * were_drawn_at_random
    command = given.command("annotate select", *tables, *options)
    return NextStep(f"Next: have a person label {budget:,} of the judged units.", command=command)
