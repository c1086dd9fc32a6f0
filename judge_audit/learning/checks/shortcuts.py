"""Would a rule on length, or on the words used, have done nearly as well?"""

from collections.abc import Iterator

import numpy as np

from judge_audit.audit.labels import LabelledUnits
from judge_audit.learning.examination import Examination
from judge_audit.learning.trial import LEARNED, LENGTH, WORDS, lengths_of
from judge_audit.report import Check, Finding

_MOST_OF_THE_WAY = 2 / 3


def check(exam: Examination) -> Check:
    return Check("Shortcuts", [*_findings(exam, LENGTH), *_findings(exam, WORDS)][:1])


def _findings(exam: Examination, shortcut: str) -> Iterator[Finding]:
    """The shortcut's own agreement must be surely above chance."""
    found = [
        (labels, own, other)
        for labels in exam.labels
        if (own := exam.row(labels, LEARNED)) and (other := exam.row(labels, shortcut))
        if other.agreement_low > 0 and other.agreement >= _MOST_OF_THE_WAY * own.agreement
    ]
    if not found:
        return
    figures = " ".join(
        f"Its agreement{exam.on(labels)} is {other.agreement:.2f}{_direction(exam, labels) * (shortcut == LENGTH)}, "
        f"against the learned judge's {own.agreement:z.2f}."
        for labels, own, other in found[:3]
    )
    is_ahead = all(other.agreement >= own.agreement for _, own, other in found)
    how_far = "as far as the learned judge" if is_ahead else "most of the way"
    if shortcut == LENGTH:
        risk = "The judge may mostly measure length. Do not tune a system to it, and label items where length misleads."
        yield Finding(f"Length alone gets {how_far}.", f"{figures} {risk}", "warning")
    else:
        risk = "The judge may mostly look for phrases, and be misled by responses that are worded in a new way."
        yield Finding(f"The response's words alone get {how_far}.", f"{figures} {risk}")


def _direction(exam: Examination, labels: LabelledUnits) -> str:
    if not labels.outcome.is_ordered:
        return ""
    sides = lengths_of(exam.study.shown)
    by_row = sides[:, 0] - sides[:, 1] if labels.outcome.has_sides else sides[:, 0]
    length = exam.by_unit(np.tile(by_row, (len(exam.study.tasks), 1)))[labels.unit]
    said = exam.scores(labels, LENGTH)
    known = ~np.isnan(length + said)
    return f", by favouring {'longer' if np.cov(length[known], said[known])[0, 1] > 0 else 'shorter'} responses"
