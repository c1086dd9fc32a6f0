"""Noticing labels that were picked by a judge's verdict, such as 150 of its passes and 150 of its failures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from judge_audit.judgments.matrix import Judgments
from judge_audit.measure.arrays import Bools, Floats, Ints, ratio, sums_by

_CLEAR = 4.0
"""Standard errors. Every judge is tried on every dimension, and a random sample should hardly ever be weighted."""
_FEWEST_UNITS = 20
_MOST_VERDICTS = 20
_CUTS = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True, eq=False)
class PickedByVerdict:
    """The judge whose verdicts differ most clearly between the labelled units and all that it judged."""

    judge: str
    scores: tuple[float, float]
    """The lowest and the highest value of the verdict that was picked most out of proportion."""
    in_pool: float
    in_labels: float
    """That verdict's share of all the judged units, and of the labelled ones."""
    weight: Floats
    """For each labelled unit: its verdict's share of the pool, over its share of the labels."""
    unseen: float
    """The share of the pool whose verdicts no labelled unit has. No weights can speak for that part."""

    @classmethod
    def find(cls, judgments: Judgments, labelled: Ints, among: Bools | bool = True) -> Self | None:
        """`labelled` lists units with one outcome. None where they could be a random sample of their dimensions.

        `among` marks the units that could have been picked.
        """
        pool = np.flatnonzero(np.isin(judgments.dimension, judgments.dimension[labelled]) & among)
        if min(len(labelled), len(pool) - len(labelled)) < _FEWEST_UNITS:
            return None
        is_labelled, clearest, found = np.isin(pool, labelled), _CLEAR, None
        for judge, scores in zip(judgments.judges, judgments.value[pool].T, strict=True):
            judged = ~np.isnan(scores)
            picked, source = is_labelled[judged], judgments.source[pool[judged]]
            if min(picked.sum(), (~picked).sum()) < _FEWEST_UNITS:
                continue
            verdict = numbered_verdicts(scores[judged])
            gaps = [_standard_errors_apart(verdict == each, picked, source) for each in range(verdict.max() + 1)]
            if max(gaps) > clearest:
                in_pool, in_labels = (np.bincount(v, minlength=len(gaps)) / len(v) for v in (verdict, verdict[picked]))
                weight = np.ones(len(judgments.units))
                weight[pool[judged]] = ratio(in_pool, in_labels)[verdict]
                most = int(np.argmax(in_labels - in_pool))
                its_scores = scores[judged][verdict == most]
                shares = float(in_pool[most]), float(in_labels[most])
                unseen = float(in_pool[in_labels == 0].sum())
                clearest = max(gaps)
                found = cls(judge, (its_scores.min(), its_scores.max()), *shares, weight[labelled], unseen)
        return found


def numbered_verdicts(scores: Floats) -> Ints:
    """Number a judge's distinct scores. Many are cut into fifths, and at a half, where people cut a probability."""
    distinct, verdict = np.unique(scores, return_inverse=True)
    if len(distinct) <= _MOST_VERDICTS:
        return verdict
    part = np.digitize(scores, np.union1d(np.quantile(scores, _CUTS), 0.5))
    return np.unique(part, return_inverse=True)[1]


def _standard_errors_apart(has_verdict: Bools, picked: Bools, source: Ints) -> float:
    """How far the picked units' share of a verdict is from the pool's, had they been drawn a source at a time."""
    surplus = has_verdict - has_verdict.mean()
    by_source = sums_by(source[picked], surplus[picked])
    variance = max(by_source @ by_source, picked.sum() * has_verdict.var()) * (1 - picked.mean())
    return float(abs(by_source.sum()) / np.sqrt(variance)) if variance else 0.0
