"""Does a judge reward length, beyond what humans do?"""

import numpy as np
import pandas as pd

from judge_audit.audit.panel.bias import NEEDS_LABELS, bias_evidence, bias_findings, excess_in, is_clear
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools
from judge_audit.report import Check


def check(panel: Panel) -> Check:
    table = panel.measured(length_biases)
    caption = "Points per doubling of the output's length. Excess is the judge's less the humans'."
    return Check(
        "Bias",
        list(bias_findings(panel, table, "Length bias", "Points per doubling of length")),
        figures={"length_bias": table},
        evidence=lambda: bias_evidence(panel, table, "Length", caption),
        not_checked={} if len(table) else {"length bias": f"{NEEDS_LABELS}, and their output texts in an items table."},
    )


def length_biases(panel: Panel) -> pd.DataFrame:
    return panel.on_scales(_length_bias)


def _length_bias(labels: HumanLabels) -> pd.DataFrame:
    """Points per doubling of the output's length in characters, for one dimension's labels."""
    judgments, boot = labels.judgments, labels.boot
    if "output" not in judgments.items:
        return pd.DataFrame()
    length = judgments.items["output"].str.len().to_numpy(float)[judgments.item_row[labels.unit]]
    doublings = np.log2(np.maximum(length, 1))
    error = Moments.of(boot, labels.judge_scores - labels.truth[:, None], doublings, labels.weight)
    own = Moments.of(boot, labels.judge_scores, doublings, labels.weight).slope[0]
    excess = excess_in(error, labels)
    # A judge that only ignores length, where humans reward it, has a sloping error but no bias of its own.
    biased = is_clear(excess, labels) & (own / np.where(excess.estimate == 0, np.inf, excess.estimate) > 0.5)
    table = pd.DataFrame({"judge": judgments.judges, "judge_slope": own, "human_slope": own - excess.estimate})
    table = table.assign(**excess.columns("excess"), biased=biased)
    enough: Bools = error.rows[0] >= LEAST_UNITS
    return table[enough].dropna(subset="judge_slope")
