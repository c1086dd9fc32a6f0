"""What would more labels buy?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from judge_audit.learning.examination import Examination
from judge_audit.learning.trial import FOLDS, LEARNED
from judge_audit.measure.arrays import Floats
from judge_audit.report import Block, Check, Finding, with_interval

_QUESTION = "The learning curve"
_SHARES = (0.125, 0.25, 0.5)
_LEAST_LABELS = 12
LITTLE = 0.05
"""A gain in agreement that is not worth twice the labels."""


def check(exam: Examination) -> Check:
    table, gain = exam.measured(curve), exam.measured(gain_from_doubling)
    if gain is None:
        least = round(_LEAST_LABELS / _SHARES[1] * FOLDS / (FOLDS - 1))
        needs = {"what more labels would buy": f"It needs {least} labels."}
        return Check(_QUESTION, not_checked=needs if exam.labels else {}, objects={"curve": table})
    mean = table.groupby("labels")["agreement"].mean()
    points = ", ".join(f"{agreement:z.2f} from {labels:,}" for labels, agreement in mean.items())
    amount = f"little, at most {gain.high:.2f}," if gain.high < LITTLE else f"about {with_interval(*gain)}"
    finding = Finding(
        f"Twice as many labels would add {amount} to its agreement, if the curve keeps its shape.",
        f"Its {'mean ' * (len(exam.labels) > 1)}agreement is {points} labelled {exam.study.lesson.noun}s.",
    )
    figures = {f"gain_from_doubling{end}": value for end, value in zip(("", "_low", "_high"), gain, strict=True)}
    return Check(_QUESTION, [finding], figures, {"curve": table}, lambda: _evidence(table))


class Gain(NamedTuple):
    estimate: float
    low: float
    high: float


def curve(exam: Examination) -> pd.DataFrame:
    """The held-out agreement of heads that had fewer labels. `labels` is the mean number that one head had."""
    rows = [
        (labels.dimension, size, draws[place, 0])
        for place, labels in enumerate(exam.labels)
        for size, draws in exam.measured(_agreements).items()
    ]
    return pd.DataFrame(rows, columns=["dimension", "labels", "agreement"])


def _agreements(exam: Examination) -> dict[int, Floats]:
    """By the number of labels that a head had: dimensions × resamples."""
    trial, most = exam.study.trial, exam.study.labels * (FOLDS - 1) / FOLDS
    answers = {
        share: exam.by_unit(trial.with_fewer_labels(share)) for share in _SHARES if share * most >= _LEAST_LABELS
    }
    return {
        round(share * most): np.array([labels.agreement(each[labels.unit, None]).ravel() for labels in exam.labels])
        for share, each in (answers | {1.0: exam.answers[LEARNED]}).items()
    }


def gain_from_doubling(exam: Examination) -> Gain | None:
    """What the mean agreement lacks is taken to shrink with the root of the number of labels. None with too few.

    The interval counts the noise in the curve and, since it may bend, a quarter of the error of one agreement.
    """
    means = {size: pd.DataFrame(draws).mean().to_numpy() for size, draws in exam.measured(_agreements).items()}
    means = {size: draws for size, draws in means.items() if len(draws) and not np.isnan(draws).any()}
    if len(means) < 3:
        return None
    sizes, agreement = np.array(list(means), float), np.array(list(means.values()))
    shortfall = -np.polyfit(sizes**-0.5, agreement, 1)[0] * sizes[-1] ** -0.5
    gains = shortfall * (1 - 2**-0.5)
    doubt = 1.96 * np.hypot(gains[1:].std(), agreement[-1, 1:].std() / 4)
    room = 1 - agreement[-1, 0]
    estimate = np.clip(gains[0], 0, room * (1 - 2**-0.5))
    return Gain(float(estimate), float(max(estimate - doubt, 0)), float(min(estimate + doubt, room)))


def _evidence(table: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    series = {str(name): (rows["labels"], rows["agreement"]) for name, rows in table.groupby("dimension")}
    caption = "Agreement on held-out sources, by the number of labels that the heads learned from."
    yield plots.lines(dict(list(series.items())[:8]), caption, x="labels", y="kappa")
