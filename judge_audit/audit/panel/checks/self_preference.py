"""Does a judge favour its own model's outputs, beyond what humans do?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from judge_audit.audit.panel.bias import NEEDS_LABELS, bias_evidence, bias_findings, excess_in, is_clear
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import option
from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools, Floats
from judge_audit.measure.bootstrap import Interval
from judge_audit.report import Check


def check(panel: Panel) -> Check:
    table = panel.on_scales(lambda labels: _self_preference(labels, panel.own_systems))
    caption = "The judge's error on its own systems, less its error on the others."
    needs = f"{NEEDS_LABELS}, and each judge's own systems ({option('own_systems', flag='own')})."
    return Check(
        "Bias",
        list(bias_findings(panel, table, "Self-preference", "Points given to its own outputs")),
        figures={"self_preference": table},
        evidence=lambda: bias_evidence(panel, table, "Self-preference", caption),
        not_checked={} if len(table) else {"self-preference": needs},
    )


def _self_preference(labels: HumanLabels, own_systems: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A judge's error on its own systems' outputs, less its error on the others, for one dimension's labels."""
    if not own_systems:
        return pd.DataFrame()
    judgments = labels.judgments
    system = judgments.items["system"].iloc[judgments.item_row[labels.unit]]
    own = np.stack([system.isin(systems) for systems in own_systems.values()], 1)
    scores = labels.judge_scores[:, [judgments.judges.index(judge) for judge in own_systems]]
    error: Floats = np.where(system.notna().to_numpy()[:, None], scores - labels.truth[:, None], np.nan)
    excess = excess_in(Moments.of(labels.boot, error, own.astype(float), labels.weight), labels)
    is_beyond_quality = _at_equal_labels(labels, error, own).low > 0
    table = pd.DataFrame({"judge": list(own_systems), "own_units": (own & ~np.isnan(error)).sum(0)})
    table = table.assign(
        **excess.columns("excess"), biased=is_clear(excess, labels) & (excess.estimate > 0) & is_beyond_quality
    )
    return table[(table["own_units"] >= LEAST_UNITS / 2) & table["excess"].notna()]


def _at_equal_labels(labels: HumanLabels, error: Floats, own: Bools) -> Interval:
    """The same among units that the humans score alike. A noisy judge overrates every poor system, its own too."""
    with_label = Moments.of(labels.boot, own.astype(float), labels.truth, labels.weight).slope[0]
    unforeseen: Floats = own - np.outer(labels.truth, np.nan_to_num(with_label))
    return labels.boot.interval(Moments.of(labels.boot, error, unforeseen, labels.weight).slope)
