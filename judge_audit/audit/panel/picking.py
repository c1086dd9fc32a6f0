"""Noticing labels that were picked by a judge's verdict, such as 150 of its passes and 150 of its failures."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.arrays import Bools, Ints, sums_by

_CLEAR = 4.0
"""Standard errors. Every judge is tried on every dimension, and a random sample should hardly ever be weighted."""


@dataclass(frozen=True)
class PickedByVerdict:
    """The judge whose verdicts differ most clearly between the labelled units and all that it judged."""

    judge: str
    passes_in_pool: float
    passes_in_labels: float

    @classmethod
    def find(cls, labels: HumanLabels) -> Self | None:
        """None where one dimension's labels could be a random sample, or have weights already."""
        judgments = labels.judgments
        if not labels.outcome.classes or np.ptp(labels.weight):
            return None
        pool = np.flatnonzero(judgments.dimension == judgments.dimension[labels.unit[0]])
        labelled, clearest, found = np.isin(pool, labels.unit), _CLEAR, None
        for judge, scores in zip(judgments.judges, judgments.value[pool].T, strict=True):
            judged = ~np.isnan(scores)
            passed, picked = scores[judged] > 0.5, labelled[judged]
            if min(picked.sum(), (~picked).sum()) < LEAST_UNITS or not np.ptp(passed[picked].astype(int)):
                continue
            if (gap := _standard_errors_apart(passed, picked, judgments.source[pool[judged]])) > clearest:
                clearest, found = gap, cls(judge, float(passed.mean()), float(passed[picked].mean()))
        return found

    def weighted(self, labels: HumanLabels) -> HumanLabels:
        """The labels, each standing for as many units as share its verdict."""
        scores = labels.judge_scores[:, labels.judgments.judges.index(self.judge)]
        of_a_pass = self.passes_in_pool / self.passes_in_labels
        of_a_failure = (1 - self.passes_in_pool) / (1 - self.passes_in_labels)
        return replace(labels, weight=np.select([scores > 0.5, scores <= 0.5], [of_a_pass, of_a_failure], 1.0))


def _standard_errors_apart(passed: Bools, picked: Bools, source: Ints) -> float:
    """How far the picked units' pass rate is from the pool's, had they been drawn at random a source at a time."""
    surplus = passed - passed.mean()
    by_source = sums_by(source[picked], surplus[picked])
    variance = max(by_source @ by_source, picked.sum() * passed.var()) * (1 - picked.mean())
    return float(abs(by_source.sum()) / np.sqrt(variance))
