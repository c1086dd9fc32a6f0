"""Do some labels count for more than others, or for nothing?"""

from judge_audit.audit.checking import Audited
from judge_audit.report import Check
from judge_audit.report.notes import selected_labels, weighted_labels


def check(audited: Audited) -> Check:
    judgments = audited.judgments
    findings = selected_labels(judgments.set_aside, next(iter(judgments.outcomes.values())).wording.unit)
    if judgments.is_weighted:
        findings.append(weighted_labels())
    return Check("The data", findings, {"weighted": judgments.is_weighted})
