"""Is every judged pair in the pairs table?"""

from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.errors import listing
from judge_audit.report import Check, Finding, count


def check(compared: Comparisons) -> Check:
    unlisted, findings = sorted(compared.judgments.unlisted), []
    if unlisted:
        detail = f"Such as {listing(unlisted, 3)}. Their verdicts are left out."
        findings.append(Finding(f"The pairs table lacks {count(len(unlisted), 'judged pair')}.", detail, "warning"))
    return Check("The data", findings, {"unmatched_pairs": unlisted})
