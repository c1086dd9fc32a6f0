"""What would more labels buy?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.learning.examination import Examination
from judge_audit.learning.trial import FOLDS, LEARNED
from judge_audit.report import Block, Check, Finding

_QUESTION = "The learning curve"
_SHARES = (0.125, 0.25, 0.5)
_LEAST_LABELS = 12
WORTH_LABELLING = 0.01
"""The least gain in agreement for which more labels are advised."""


def check(exam: Examination) -> Check:
    table, gain = exam.measured(curve), gain_from_doubling(exam)
    if np.isnan(gain):
        least = round(_LEAST_LABELS / _SHARES[1] * FOLDS / (FOLDS - 1))
        needs = {"what more labels would buy": f"It needs {least} labels."}
        return Check(_QUESTION, not_checked=needs if exam.labels else {}, objects={"curve": table})
    mean = table.groupby("labels")["agreement"].mean()
    points = ", ".join(f"{agreement:z.2f} from {labels:,}" for labels, agreement in mean.items())
    headline = (
        f"Twice as many labels would add about {gain:.2f} to its agreement, if the curve keeps its shape."
        if gain >= WORTH_LABELLING
        else "More labels would add little, if the learning curve keeps its shape."
    )
    finding = Finding(
        headline, f"Its {'mean ' * (len(exam.labels) > 1)}agreement is {points} labelled {exam.study.lesson.noun}s."
    )
    return Check(_QUESTION, [finding], {"gain_from_doubling": gain}, {"curve": table}, lambda: _evidence(table))


def curve(exam: Examination) -> pd.DataFrame:
    """The held-out agreement of heads that had fewer labels. `labels` is the mean number that one head had."""
    trial, most = exam.study.trial, exam.study.labels * (FOLDS - 1) / FOLDS
    answers = {
        share: exam.by_unit(trial.with_fewer_labels(share)) for share in _SHARES if share * most >= _LEAST_LABELS
    }
    rows = [
        (labels.dimension, round(share * most), labels.agreement(each[labels.unit, None]).ravel()[0])
        for labels in exam.labels
        for share, each in (answers | {1.0: exam.answers[LEARNED]}).items()
    ]
    return pd.DataFrame(rows, columns=["dimension", "labels", "agreement"])


def gain_from_doubling(exam: Examination) -> float:
    """What the mean agreement lacks is taken to shrink with the root of the number of labels. NaN with too few."""
    mean = exam.measured(curve).groupby("labels")["agreement"].mean().dropna()
    if len(mean) < 3:
        return np.nan
    labels = mean.index.to_numpy(float)
    shortfall = -np.polyfit(labels**-0.5, mean.to_numpy(float), 1)[0] * labels[-1] ** -0.5
    return float(np.clip(shortfall, 0, 1 - mean.iloc[-1]) * (1 - 2**-0.5))


def _evidence(table: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    series = {str(name): (rows["labels"], rows["agreement"]) for name, rows in table.groupby("dimension")}
    caption = "Agreement on held-out sources, by the number of labels that the heads learned from."
    yield plots.lines(dict(list(series.items())[:8]), caption, x="labels", y="kappa")
