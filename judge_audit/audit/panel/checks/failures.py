"""Which judges often gave no score?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding
from judge_audit.report.words import records


def check(panel: Panel) -> Check:
    return Check("The data", list(_findings(panel.measured(failures))))


def failures(panel: Panel) -> pd.DataFrame:
    """By judge: calls, failed calls, the commonest reason, and the share of judged units that it scored."""
    judgments = panel.judgments
    calls = judgments.rows[judgments.rows["panel"] == "llm"]
    failed = calls[calls["score"].isna()]
    reasons = failed.get("failure", pd.Series(index=failed.index, dtype="str")).fillna("no reason given")
    table = pd.DataFrame(
        {
            "calls": calls.groupby("rater").size().reindex(judgments.judges),
            "failed": failed.groupby("rater").size().reindex(judgments.judges, fill_value=0),
            "reason": reasons.groupby(failed["rater"])
            .agg(lambda texts: texts.mode().iloc[0])
            .reindex(judgments.judges),
            "coverage": judgments.answered.sum(0) / max(judgments.answered.any(axis=1).sum(), 1),
        }
    )
    return table.reset_index(names="judge").astype({"judge": "str"})


def _findings(calls: pd.DataFrame) -> Iterator[Finding]:
    if len(failing := calls[calls["failed"] > 0.02 * calls["calls"]]):
        shares = (f"{row.judge} on {row.failed / row.calls:.0%} ({row.reason})" for row in records(failing))
        detail = f"Calls failed for {listing(shares)}. A failed call is left out, and never counts as a score."
        yield Finding(f"Often gave no score: {listing(failing['judge'])}.", detail, "warning")
