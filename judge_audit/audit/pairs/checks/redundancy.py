"""Do the backbones make the same errors?"""

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.measure.agreement import correlations, effective_count
from judge_audit.report import Check, Finding, Grid


def check(compared: Comparisons) -> Check:
    best = compared.best_protocols
    names = best["backbone"].tolist()
    table = pd.DataFrame(correlations(compared.correct[:, best.index], compared.judgments.weight), names, names)
    effective, shared = effective_count(table.to_numpy())
    figures = {"effective_backbones": effective, "error_correlations": table.to_dict()}
    if np.isnan(shared):
        return Check("Correlated errors", figures=figures, objects={"error_correlations": table})
    finding = Finding(
        f"The {len(table)} backbones amount to {effective:.1f} independent judges.",
        f"Their errors correlate at {shared:.2f}. The higher that is, the less a vote can add.",
    )
    shown = table.iloc[:12, :12].reset_index(names="", allow_duplicates=True)
    evidence = [Grid(shown, "The correlation of errors, between the backbones' best protocols.")]
    return Check(
        "Correlated errors", [finding], figures, evidence=lambda: evidence, objects={"error_correlations": table}
    )
