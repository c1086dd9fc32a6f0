"""Putting a judge that has a scale of its own on the humans' scale, without letting a label vouch for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from judge_audit.judgments import Outcome, RatingJudgments
from judge_audit.judgments.picking import PickedByVerdict
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.scoring import MatchedQuantiles, ScaleMap, Threshold, held_out_predictions

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Rescaled:
    judgments: RatingJudgments
    """A labelled unit's score comes from a mapping that was chosen without its source."""
    maps: Mapping[tuple[str, str], ScaleMap]
    """By pooled dimension and judge: the mapping that all the labels choose, for use on new units."""

    @classmethod
    def of(cls, given: RatingJudgments, pooled: pd.Series, bar: float, min_recall: float, seed: int) -> Self:
        if not given.own_scale.any():
            return cls(given, {})
        own = given.rows[given.own_scale]
        group_of_unit = pooled.to_numpy()[given.dimension]
        scores, maps = given.rows["score"].to_numpy(copy=True), {}
        for (group, judge), rows in own.groupby([group_of_unit[own["unit"]], "rater"]):
            unit = rows["unit"].to_numpy()
            outcome, values = given.outcomes[rows["dimension"].iloc[0]], given.value[:, given.judges.index(str(judge))]
            scored = np.unique(unit[~np.isnan(values[unit])])
            if not len(scored):
                continue
            labelled = scored[~np.isnan(given.label[scored])]
            if len(np.unique(given.source[labelled])) < 2:
                fitted = _end_to_end(values[scored], outcome)
                mapped = fitted(values)
            else:
                head = MatchedQuantiles() if outcome.is_graded else Threshold(bar, min_recall)
                data = values[labelled, None], given.label[labelled], _weights(given, labelled), given.source[labelled]
                fitted = head.fit(*data).map_
                mapped = fitted(values)
                mapped[labelled] = held_out_predictions(head, *data, folds=FOLDS, seed=seed)
            maps[str(group), str(judge)] = fitted
            scores[rows.index] = np.where(rows["score"].isna(), np.nan, mapped[unit])
        return cls(replace(given, rows=given.rows.assign(score=scores)), maps)


def _weights(given: RatingJudgments, labelled: Ints) -> Floats:
    weight = given.weight[labelled]
    picked = None if np.ptp(weight) else PickedByVerdict.find(given, labelled)
    return picked.weight if picked else weight


def _end_to_end(scores: Floats, outcome: Outcome) -> ScaleMap:
    """With no labels to go by, the judge's range stands for the humans'. Such a judge is not checked."""
    low, high = float(scores.min()), float(scores.max())
    return ScaleMap(scores=[low, high] if outcome.is_graded else [(low + high) / 2], values=list(outcome.ends))
