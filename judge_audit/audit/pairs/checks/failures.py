"""Which judges often gave no verdict?"""

import pandas as pd

from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.report import Check, Finding


def check(compared: Comparisons) -> Check:
    table, findings = compared.measured(failures), []
    if len(failing := table["failed"][table["failed"] > 0.02]):
        who, figures = compared.furthest(failing, ".0%")
        detail = f"{figures}. A failed call never counts as a tie."
        findings.append(Finding(f"Calls often gave no verdict: {who}.", detail, "warning"))
    return Check("The data", findings, columns=table)


def failures(compared: Comparisons) -> pd.DataFrame:
    """Each judge's calls, and the share of them that failed."""
    merged = compared.judgments.merged
    calls = merged.rows.sum(axis=1)
    return compared.table({"calls": calls.astype(int), "failed": merged.failures.sum(axis=1) / calls})
