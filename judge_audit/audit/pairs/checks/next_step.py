"""What should the user run next?"""

import shlex
from functools import partial

import numpy as np
import pandas as pd

from judge_audit.audit.commands import ENOUGH_TO_LEARN, Given, learn_instead
from judge_audit.audit.pairs.checks.accuracy import accuracy, ranking
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.rule import FIRST_LABELS, LEAST_UNITS, is_worth_labelling
from judge_audit.report import Check, NextStep
from judge_audit.report.words import records
from judge_audit.tables.schemas import LEARNED


def check(compared: Comparisons) -> Check:
    return Check("Accuracy", [compared.given.next_step(partial(_next_step, compared))])


def _next_step(compared: Comparisons, given: Given) -> NextStep:
    verdicts, pairs = given.judged_paths, given.described_as("pairs")
    ranked = [place for labels in compared.labels for place in compared.measured(ranking)(labels)]
    if not ranked:
        return _label_more(compared, given, FIRST_LABELS)
    best = next(records(compared.measured(accuracy).loc[ranked[:1]]))
    if is_worth_labelling(best, best.labelled):
        return _label_more(compared, given, FIRST_LABELS if pd.isna(best.more_labels) else int(best.more_labels))
    if best.status == "pass":
        command = given.command("route fit", verdicts, pairs, "--max-error 0.1 --out router.json")
        return NextStep("Next: find which pairs can be left to judges, with a bound on their error.", command=command)
    old = compared.names[ranked[0]]
    if best.labelled >= ENOUGH_TO_LEARN and best.protocol != LEARNED:
        return learn_instead(given, old, pairs, given.judged_as("verdicts"))
    new = "revised" + old.removeprefix(str(best.backbone))
    return NextStep(
        f"Next: read the mistakes of {old} in cases.csv, revise it, and see whether that helped.",
        "Save the revised judge's verdicts on the same pairs in revised.csv, under the backbone name `revised`.",
        command=given.command(
            "audit-pairs",
            verdicts,
            "revised.csv",
            pairs,
            f"--compare {shlex.quote(f'{new}={old}')} --out audit-revised",
        ),
    )


def _label_more(compared: Comparisons, given: Given, labels: int) -> NextStep:
    verdicts, pairs = given.judged_paths, given.described_as("pairs")
    if (unlabelled := int(np.isnan(compared.judgments.label).sum())) < LEAST_UNITS:
        headline = f"Next: judge and label about {labels:,} more pairs, from new sources, and audit again."
        return NextStep(headline, command=given.command("audit-pairs", verdicts, pairs, "--out audit"))
    budget = min(labels, unlabelled)
    command = given.command(
        "annotate select", pairs, f"{given.judged_as('verdicts')} --goal calibrate --budget {budget} --campaign labels"
    )
    return NextStep(f"Next: have a person label {budget:,} of the judged pairs.", command=command)
