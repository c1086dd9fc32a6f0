"""The experts' ratings of labelled units as one matrix, and the stages that a head's weights give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.measure.arrays import Bools, Floats, Ints, ratio
from judge_audit.routing.frozen import Expert, LinearInFacts, RatingCascade, RatingStage
from judge_audit.routing.labelled import LabelledEvidence
from judge_audit.routing.links import link_of
from judge_audit.routing.rating_evidence import rates_of
from judge_audit.routing.rating_score import features_of
from judge_audit.scoring import PanelHead
from judge_audit.scoring.panel import ALONE, OWN, Weighing

_VERDICTS_VARIANCE = 0.2
_LOG_ODDS_SPAN = (-4.0, 4.0)
"""The log-odds that count as much as a bare fail and a bare pass."""


@dataclass(frozen=True)
class _Columns:
    """One expert's part of the matrix."""

    expert: Expert
    ends: tuple[float, float]
    log_odds: bool
    positions: Floats
    """Signals × units, and NaN where it gave no answer."""

    @property
    def span(self) -> tuple[float, float]:
        """The feature at position 0, and the change up to position 1."""
        low, high = _LOG_ODDS_SPAN if self.log_odds else self.ends
        return low, (high - low) or 1.0


@dataclass(frozen=True, eq=False)
class RatingDesign:
    """Unless the labels do the weighing, it is a mean of the dimension's own experts, and reads no length."""

    dev: LabelledEvidence
    weighing: Weighing = "labels"

    def fit(self, weight: Floats) -> list[PanelHead]:
        """One head for each of the score's log-odds. A label with no weight is not read."""
        is_graded = self.dev.outcome.thawed.is_graded
        variance = PanelHead.judges_variance if is_graded else _VERDICTS_VARIANCE
        return [
            PanelHead(self._family(target), self.weighing, variance, is_graded).fit(self._X, y, weight, self.dev.source)
            for target, y in enumerate(self._targets)
        ]

    def log_odds(self, heads: Sequence[PanelHead], rows: Bools) -> Floats:
        return np.array([head.log_odds(self._X[rows]) for head in heads])

    def cascade(self, name: str, heads: Sequence[PanelHead]) -> RatingCascade:
        """It asks every expert, in no useful order."""
        weights, centre = np.array([head.weights_ for head in heads]), heads[0].centre_
        edges = np.cumsum([0, *(len(each.positions) for each in self._columns)])
        parts = [slice(*edges[at : at + 2]) for at in range(len(self._columns))]
        # A fitted weight counts by how far its ratings vary, since one on nearly constant ratings moves no score.
        pulls = np.abs(weights) * (np.maximum(self._X.std(axis=0), 1e-9) if self.weighing == "labels" else 1)
        sizes = np.array([pulls[:, part].sum() for part in parts])
        sizes = sizes if sizes.any() else np.ones(len(sizes))
        stages = [
            _stage(columns, weights[:, part], centre[part], share)
            for columns, part, share in zip(self._columns, parts, sizes / sizes.sum(), strict=True)
            if share
        ]
        length = None
        if len(self._length) and weights[:, -1].any():
            length = linear_in_facts(self._length, weights[:, -1:])
        base = tuple(head.intercept_ for head in heads)
        return RatingCascade(head=name, outcome=self.dev.outcome, stages=tuple(stages), base=base, length=length)

    @cached_property
    def _targets(self) -> Floats:
        return link_of(self.dev.outcome).targets(self.dev.label)

    @cached_property
    def _columns(self) -> list[_Columns]:
        places = np.flatnonzero(self.dev.is_own | (self.weighing == "labels")).tolist()
        return [_columns_of(self.dev.experts[place], self.dev.evidence.signals[:, place]) for place in places]

    @cached_property
    def _length(self) -> Floats:
        return self.dev.facts.values[: 1 if self.weighing == "labels" else 0]

    @cached_property
    def _names(self) -> list[tuple[str, int]]:
        """Each rating column's dimension, and its place among its expert's signals."""
        return [(each.expert.dimension, at) for each in self._columns for at in range(len(each.positions))]

    @cached_property
    def _groups(self) -> Ints:
        return pd.factorize(pd.Series(self._names))[0]

    @cached_property
    def _X(self) -> Floats:
        """A missing rating lies as far from its judge's mean as the other judges' of that dimension do from theirs."""
        positions = np.vstack([each.positions for each in self._columns])
        known = ~np.isnan(positions)
        mean = np.nan_to_num(ratio(np.nansum(positions, axis=1), known.sum(axis=1)), nan=0.5)[:, None]
        alike = (self._groups[:, None] == self._groups).astype(float)
        usual_gap = np.nan_to_num(ratio(alike @ np.nan_to_num(positions - mean), alike @ known))
        return np.vstack([np.where(known, positions, mean + usual_gap), self._length]).T

    def _family(self, target: int) -> Ints:
        is_own = [name == (self.dev.dimension, target) for name in self._names]
        return np.append(np.where(is_own, OWN, self._groups + 1), np.full(len(self._length), ALONE))


def linear_in_facts(facts: Floats, weights: Floats) -> LinearInFacts:
    """`facts` has no NaN."""
    low, high, centre = (tuple(each.tolist()) for each in (facts.min(axis=1), facts.max(axis=1), facts.mean(axis=1)))
    return LinearInFacts(low=low, high=high, centre=centre, weights=tuple(map(tuple, weights.tolist())))


def _columns_of(expert: Expert, signals: Floats) -> _Columns:
    rates = rates_of(expert)
    outcome = rates.outcome.thawed
    signals = signals[: 1 if outcome.is_ordered else len(outcome.classes)]
    ends = rates.ends if outcome.is_ordered else (0.0, 1.0)
    gives_chances = ends == (0, 1) and (rates.own_scale or rates.probabilities)
    log_odds = gives_chances and outcome.is_ordered and not outcome.is_graded
    low, width = _Columns(expert, ends, log_odds, signals).span
    return _Columns(expert, ends, log_odds, (features_of(signals, ends, log_odds) - low) / width)


def _stage(columns: _Columns, weights: Floats, centre: Floats, share: float) -> RatingStage:
    low, width = columns.span
    weights, centre = weights / width, low + width * centre
    extremes = features_of(np.array(columns.ends), columns.ends, columns.log_odds)
    corners = np.eye(len(centre)) if len(centre) > 1 else extremes[None]  # categories' shares add up to 1
    return RatingStage(
        expert=columns.expert.name,
        ends=columns.ends,
        log_odds=columns.log_odds,
        centre=tuple(centre.tolist()),
        weights=tuple(map(tuple, weights.tolist())),
        reach=float(np.abs(weights @ (corners - centre[:, None])).max()),
        share=share,
    )
