"""What a predictor holds under each definition of a hard case."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.audit.predictor import features
from judge_audit.audit.predictor.additive import Additive
from judge_audit.audit.rasch import fit_scored
from judge_audit.audit.rasch.anchor import Anchor
from judge_audit.errors import InputError, listing
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Bools
from judge_audit.scoring import ScaleMap
from judge_audit.tables import Source


class Factors(NamedTuple):
    """On some rows, the chance is the product of these models' chances. `lead` opens the reasons."""

    models: Sequence[Additive]
    rows: Bools
    lead: str = ""


class MissModel(BaseModel):
    """The chance that the humans agree on a unit and the judges miss it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    definition: Literal["missed"] = "missed"
    from_text: Additive
    with_judges: Additive
    judges: list[str]
    least_judges: int
    """A unit that far fewer judges scored than in the audit is predicted from its text."""
    scales: dict[str, tuple[float, float]]
    classes: dict[str, list[str]]
    """As they are declared to the reader."""
    own_scale_raters: list[str]
    maps: dict[str, dict[str, ScaleMap]]
    """By dimension and judge, for those on a scale of their own."""

    @property
    def parts(self) -> list[Additive]:
        return [self.from_text, self.with_judges]

    def read(self, ratings: Source, items: pd.DataFrame) -> RatingJudgments:
        """New ratings, read as the audit read its own."""
        return RatingJudgments.read(
            ratings, items, scale=self.scales, classes=self.classes, own_scales=self.own_scale_raters
        )

    def judged(self, judgments: RatingJudgments) -> pd.DataFrame:
        """The judges' features of each unit."""
        scores = pd.DataFrame(judgments.value, columns=judgments.judges).reindex(columns=self.judges)
        _require_scores(scores.notna().any(axis=None), self.judges)
        for dimension, maps in self.maps.items():
            rows = (judgments.units["dimension"] == dimension).to_numpy()
            for judge, mapping in maps.items():
                scores.loc[rows, judge] = mapping(scores[judge].to_numpy()[rows])
        table = features.from_scores(judgments, scores)
        table.loc[scores.count(axis=1) < self.least_judges] = np.nan
        return table

    def factors(self, table: pd.DataFrame) -> list[Factors]:
        judged = features.are_judged(table)
        return [Factors([self.from_text], ~judged), Factors([self.with_judges], judged)]


class ResidualModel(BaseModel):
    """The chance that a unit is LLM-hard by its residuals, times the chance that such a unit is easy for humans.

    Once judges have run, `panel` and `cut` tell whether it is LLM-hard, so the first chance is 0 or 1.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    definition: Literal["residual"] = "residual"
    hard_from_text: Additive
    easy_from_text: Additive
    easy_with_judges: Additive
    panel: Anchor
    cut: float
    """The judges' median hardness, as a share of the scale."""
    least_judges: int
    """Hardness from far fewer judges than the audit had is not comparable with `cut`, so it is not used."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.hard_from_text.names != self.easy_from_text.names:
            raise ValueError("the two models from text differ in their features")
        return self

    @property
    def parts(self) -> list[Additive]:
        return [self.hard_from_text, self.easy_from_text, self.easy_with_judges]

    @property
    def judges(self) -> list[str]:
        return list(self.panel.facets.get("rater", {}))

    def read(self, ratings: Source, items: pd.DataFrame) -> RatingJudgments:
        return RatingJudgments.read(ratings, items, scale=self.panel.scales)

    def judged(self, judgments: RatingJudgments) -> pd.DataFrame:
        """The judges' features of each unit, measured on the scale of the audit's own panel."""
        ratings = judgments.judge_ratings
        ratings = ratings[ratings["rater"].isin(self.judges) & ratings["dimension"].isin(self.panel.scales)]
        _require_scores(len(ratings), self.judges)
        fit = fit_scored(ratings, judgments.scales, method=self.panel.method, anchor=self.panel)
        table = features.from_residuals(PanelHardness.under(judgments, ratings, fit))
        table.loc[np.bincount(ratings["unit"], minlength=len(table)) < self.least_judges] = np.nan
        return table

    def factors(self, table: pd.DataFrame) -> list[Factors]:
        hardness = table.reindex(columns=[features.HARDNESS]).to_numpy()[:, 0]
        return [
            Factors([self.hard_from_text, self.easy_from_text], np.isnan(hardness)),
            Factors([self.easy_with_judges], hardness > self.cut, "hard for the judges; "),
        ]


def _require_scores(found: object, judges: Sequence[str]) -> None:
    if not found:
        raise InputError(f"The ratings have no score from the predictor's judges: {listing(judges, 20)}.")
