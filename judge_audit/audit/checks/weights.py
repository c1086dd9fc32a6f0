"""Do some labels count for more than others?"""

from judge_audit.audit.checking import Audited
from judge_audit.report import Check
from judge_audit.report.notes import weighted_labels


def check(audited: Audited) -> Check:
    weighted = audited.judgments.is_weighted
    return Check("The data", [weighted_labels()] if weighted else [], {"weighted": weighted})
