"""What should the user do next?"""

from judge_audit.audit.commands import Given
from judge_audit.audit.rule import FIRST_LABELS
from judge_audit.errors import option
from judge_audit.learning.checks.curve import LITTLE, gain_from_doubling
from judge_audit.learning.checks.use import advice_by_dimension
from judge_audit.learning.examination import Examination
from judge_audit.learning.tasks import labelled_items
from judge_audit.report import Check, NextStep

JUDGE_FILE = "judge.json"
MODEL = f"--model {JUDGE_FILE}"
"""How a command names the learned judge, until its path and its server are known."""


def check(exam: Examination) -> Check:
    return Check("", [exam.study.lesson.given.next_step(lambda given: _next_step(exam, given))])


def _next_step(exam: Examination, given: Given) -> NextStep:
    study, lesson = exam.study, exam.study.lesson
    advised = exam.measured(advice_by_dimension)
    if any(each.advice == "use" for each in advised):
        detail = "Where it learned from an item's source, a head that never saw that source answers."
        return NextStep(f"Next: have it judge your {lesson.noun}s.", detail, command=lesson.judging(given, MODEL))
    behind = min((-each.rival.lead for each in advised if each.rival), default=0)
    gain = exam.measured(gain_from_doubling)
    if gain and gain.high < max(LITTLE, behind / 3):  # the curve's whole rise is about three doublings'
        detail = (
            f"More labels would add too little. {option('model')} names the backbone, and {option('teacher')} a "
            "strong judge whose scores of unlabelled items it learns from too. Where the labels turn on facts or "
            "reasoning, no small backbone will do: keep your judge, and correct its figures with `estimate`."
        )
        return NextStep("Next: learn again on a larger backbone, or with a teacher.", detail)
    more, unlabelled = max(study.labels, FIRST_LABELS // 2), int((~labelled_items(lesson.judgments)).sum())
    can_be_asked = lesson.judgments.is_ordered.all()  # a campaign takes no categories
    command = lesson.choosing(given, MODEL, more) if unlabelled >= more and can_be_asked else ""
    return NextStep(
        f"Next: label {more:,} more {lesson.noun}s, and learn again.", "Only the new ones are read.", command=command
    )
