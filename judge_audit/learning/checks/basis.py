"""What was learned from, what was left out, and what the heads read."""

from collections.abc import Iterator

import pandas as pd

from judge_audit.errors import listing
from judge_audit.judges.states import eighth_of, kind_of
from judge_audit.learning.examination import Examination
from judge_audit.learning.study import Study
from judge_audit.learning.tasks import MOST_LABELLED, MOST_TAUGHT, labelled_items
from judge_audit.learning.trial import LEARNED
from judge_audit.report import Check, Finding, Grid, count
from judge_audit.report.notes import selected_labels


def check(exam: Examination) -> Check:
    study, weights = exam.study, _weights(exam.study)
    held_out = study.lesson.rows_of(LEARNED, exam.answers[LEARNED])
    asked = f"After each response the backbone is asked: {study.read.backbone.question}"
    caption = "How much the heads rely on each thing that is read. Each chose without its own fold."
    return Check(
        "What it learned from",
        [*_findings(study), *selected_labels(exam.audited.judgments.set_aside, study.lesson.noun)],
        figures={"labels": study.labels, "teachers": study.teacher_names, "left_out": dict(study.left_out)},
        tables={"held_out": held_out},
        evidence=lambda: [*[asked] * (not study.read.is_of_embeddings), Grid(weights, caption)],
    )


def _findings(study: Study) -> Iterator[Finding]:
    if study.left_out:
        reasons = " ".join(f"{name} has {lack}." for name, lack in list(study.left_out.items())[:3])
        yield Finding(f"Not learned: {listing(study.left_out, 4)}.", reasons, "warning", "left_out")
    if len(unread := study.read.failures.dropna()):
        detail = f"No text is cut, so they are left out of learning and of every figure. The first: {unread.iloc[0]}."
        yield Finding(
            f"The backbone could not read {count(len(unread), study.lesson.noun)}.", detail, "warning", "unread"
        )
    if (labelled := int(labelled_items(study.lesson.judgments).sum())) > MOST_LABELLED:
        detail = f"Whole sources were drawn at random. Up to {MOST_TAUGHT:,} more are read for a teacher's scores."
        yield Finding(f"It learned from {MOST_LABELLED:,} of the {labelled:,} labelled {study.lesson.noun}s.", detail)


def _weights(study: Study) -> pd.DataFrame:
    """Kinds of array × depths: the weight of each in the heads, on average."""
    recipes = [head.terms[-1].recipe for heads in study.trial.heads for head in heads.values()]
    weights = pd.DataFrame([each.weights(study.read.kernels.by_name) for each in recipes]).fillna(0).mean()
    depths = [f"{eighth_of(name)}/8 of the way up" if "@" in name else "weight" for name in weights.index]
    table = pd.DataFrame({"read": weights.index.map(kind_of), "depth": depths, "weight": weights.to_numpy()})
    return table.pivot(index="read", columns="depth", values="weight").rename_axis(columns=None).reset_index()
