"""The units that a predictor learns from, and fitting it to them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.hardness.missed import MISSED, Misses
from judge_audit.audit.predictor import features
from judge_audit.audit.predictor.additive import Learner
from judge_audit.audit.predictor.models import MissModel, ResidualModel
from judge_audit.audit.predictor.stored import Predictor
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.agreement import ranks
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.splits import grouped_split
from judge_audit.scoring import ScaleMap

LEAST_CASES = 15
LEAST_SOURCES = 10
MOST_UNITS = 12_000
MOST_DIMENSIONS = 50


@dataclass(frozen=True, eq=False, kw_only=True)
class Examples(ABC):
    """Units that are known to be hard cases or not. Beyond `MOST_UNITS`, those of a random sample of sources."""

    judgments: RatingJudgments
    unit: Ints
    target: Floats
    """1 for a human-easy, LLM-hard unit."""

    @cached_property
    def dimensions(self) -> list[str]:
        return sorted(self.judgments.units["dimension"].iloc[self.unit].unique())

    @cached_property
    def dimension(self) -> Ints:
        return pd.Index(self.dimensions).get_indexer(pd.Index(self.judgments.units["dimension"].iloc[self.unit]))

    @cached_property
    def cluster(self) -> Ints:
        return self.judgments.source[self.unit]

    @cached_property
    def weight(self) -> Floats:
        return self.judgments.weight[self.unit]

    @cached_property
    def text(self) -> pd.DataFrame:
        return features.from_text(self.judgments.items, self.judgments.item_row[self.unit])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The features of the texts, and those of the judges' scores."""
        return self.text.join(self._judged().iloc[self.unit].reset_index(drop=True))

    @property
    def usual_judges(self) -> int:
        return int(np.median(self.judgments.answered[self.unit].sum(axis=1)))

    def fit(self, rows: Bools | None = None) -> Predictor:
        """Fit the predictor to some of the rows, or to all."""
        train = np.ones(len(self.unit), bool) if rows is None else rows
        sample = self.dimension[train], len(self.dimensions), self.weight[train], self.cluster[train]
        return Predictor(dimensions=self.dimensions, model=self._model(Learner(self.table[train], *sample), train))

    @abstractmethod
    def _judged(self) -> pd.DataFrame:
        """The judges' features of every unit."""

    @abstractmethod
    def _model(self, learner: Learner, train: Bools) -> MissModel | ResidualModel: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class MissExamples(Examples):
    misses: Misses
    maps: Mapping[str, Mapping[str, ScaleMap]] = field(default_factory=dict)
    own_scale_raters: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, misses: Misses, seed: int = 0) -> "MissExamples | None":
        """None where there are too few to learn from."""
        unit = _sampled(misses.judgments, np.flatnonzero(~np.isnan(misses.hard)), seed)
        target = misses.hard[unit]
        if min(target.sum(), (1 - target).sum()) < LEAST_CASES:
            return None
        return cls(judgments=misses.judgments, unit=unit, target=target, misses=misses)

    def _judged(self) -> pd.DataFrame:
        return features.from_scores(self.judgments, pd.DataFrame(self.judgments.value, columns=self.judgments.judges))

    def _model(self, learner: Learner, train: Bools) -> MissModel:
        unit, target, outcomes = self.unit[train], self.target[train], self.judgments.outcomes
        # A near miss teaches something too.
        signal = target + self.misses.humans_agree[unit] * np.minimum(self.misses.miss[unit] / MISSED, 1) ** 2
        everywhere = np.ones(len(unit), bool)
        classes = {
            name: list(outcome.declared_classes) for name, outcome in outcomes.items() if outcome.declared_classes
        }
        return MissModel(
            from_text=learner.fit(list(self.text.columns), signal, target == 1, everywhere),
            with_judges=learner.fit(list(self.table.columns), signal, target == 1, everywhere),
            judges=self.judgments.judges,
            least_judges=max(self.usual_judges // 2, min(self.usual_judges, 2)),
            scales={name: outcome.ends for name, outcome in outcomes.items() if name not in classes},
            classes=classes,
            own_scale_raters=self.own_scale_raters,
            maps={dimension: dict(maps) for dimension, maps in self.maps.items()},
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ResidualExamples(Examples):
    hardness: Hardness
    llm_hard: Bools

    @classmethod
    def of(cls, hardness: Hardness, seed: int = 0) -> "ResidualExamples | None":
        """None where there are too few to learn from."""
        if hardness.not_checked:
            return None
        judgments, human, llm = hardness.judgments, hardness.fitted["human"], hardness.fitted["llm"]
        unit = _sampled(judgments, np.flatnonzero(np.isfinite(human.by_unit + llm.by_unit)), seed)
        llm_hard, human_hard = llm.hard()[unit] == 1, human.hard()[unit] == 1
        if min((llm_hard & ~human_hard).sum(), (llm_hard & human_hard).sum()) < LEAST_CASES:
            return None
        target = (llm_hard & ~human_hard).astype(float)
        return cls(judgments=judgments, unit=unit, target=target, hardness=hardness, llm_hard=llm_hard)

    def _judged(self) -> pd.DataFrame:
        return features.from_residuals(self.hardness.fitted["llm"])

    def _model(self, learner: Learner, train: Bools) -> ResidualModel:
        human, llm = self.hardness.fitted["human"], self.hardness.fitted["llm"]
        of_humans, of_judges = (_signal(panel.by_unit[self.unit[train]], self.weight[train]) for panel in (human, llm))
        hard, easy, from_text = self.llm_hard[train], self.target[train] == 1, list(self.text.columns)
        return ResidualModel(
            hard_from_text=learner.fit(from_text, of_judges, hard, among=np.ones(len(hard), bool)),
            easy_from_text=learner.fit(from_text, of_humans, easy, among=hard),
            easy_with_judges=learner.fit(list(self.table.columns), of_humans, easy, among=hard),
            least_judges=max(self.usual_judges // 2, 2),
            panel=llm.fit.as_anchor(items=False),
            cut=(llm.cut() + 1e-6) / self.judgments.span.max(),
        )


def _signal(hardness: Floats, weight: Floats) -> Floats:
    """Halfway between the rank of a unit's hardness and its being hard."""
    rank = ranks(hardness, weight)
    signal: Floats = np.sqrt(3) * (rank - 0.5) + (rank > 0.5) - 0.5
    return signal


def _sampled(judgments: RatingJudgments, unit: Ints, seed: int) -> Ints:
    """The units to learn from, or none where they have too few sources or too many dimensions."""
    sources = len(np.unique(judgments.source[unit]))
    if sources < LEAST_SOURCES or len(np.unique(judgments.dimension[unit])) > MOST_DIMENSIONS:
        return unit[:0]
    return unit[grouped_split(judgments.source[unit], max(MOST_UNITS / len(unit), LEAST_SOURCES / sources), seed)]
