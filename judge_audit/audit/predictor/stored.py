"""The predictor, as `predictor.json` holds it."""

import os
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.audit.predictor import features
from judge_audit.audit.predictor.additive import Additive
from judge_audit.audit.rasch import fit_scored
from judge_audit.audit.rasch.anchor import Anchor
from judge_audit.errors import InputError, listing
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.tables.stored import StoredFile, read_stored

_REASONS = 3


class Predictor(StoredFile):
    """The chance that a unit is LLM-hard, times the chance that such a unit is easy for humans.

    Once judges have run, `panel` and `cut` tell whether it is LLM-hard, so the first chance is 0 or 1.
    """

    kind: Literal["hard-case-predictor"] = "hard-case-predictor"
    dimensions: list[str]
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
        models = self.hard_from_text, self.easy_from_text, self.easy_with_judges
        if not self.dimensions or any(len(model.intercepts) != len(set(self.dimensions)) for model in models):
            raise ValueError("the models do not match the dimensions")
        if self.hard_from_text.names != self.easy_from_text.names:
            raise ValueError("the two models from text differ in their features")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Predictor":
        """Read a predictor.json, or the one in an audit's folder."""
        file = Path(path, "predictor.json") if Path(path).is_dir() else Path(path)
        if not file.exists():
            raise InputError(f"{file}: no such file. An audit writes one where many units have two human labels.")
        return read_stored(file, cls, "a predictor that `audit` wrote")

    def chances(self, judgments: RatingJudgments) -> Floats:
        """The chance for each of these units, and NaN on dimensions that the predictor does not know."""
        dimension = pd.Index(self.dimensions).get_indexer(pd.Index(judgments.units["dimension"], dtype="str"))
        table = features.from_text(judgments.items, judgments.item_row)
        chance = self.apply(table.join(self.judged(judgments)), dimension)[0]
        return np.where(dimension < 0, np.nan, chance)

    def judged(self, judgments: RatingJudgments) -> pd.DataFrame:
        """The judges' features of each unit, measured on the scale of the audit's own panel."""
        known = self.panel.facets.get("rater", {})
        ratings = judgments.judge_ratings[
            judgments.judge_ratings["rater"].isin(known) & judgments.judge_ratings["dimension"].isin(self.panel.scales)
        ]
        if ratings.empty:
            raise InputError(f"The ratings have no score from the predictor's judges: {listing(known, 20)}.")
        fit = fit_scored(ratings, judgments.scales, method=self.panel.method, anchor=self.panel)
        table = features.from_judges(PanelHardness.under(judgments, ratings, fit), np.arange(len(judgments.units)))
        table.loc[np.bincount(ratings["unit"], minlength=len(table)) < self.least_judges] = np.nan
        return table

    def apply(self, table: pd.DataFrame, dimension: Ints, explain: bool = False) -> tuple[Floats, list[str]]:
        """Each row's chance and, if asked, its reasons. Rows with the judges' hardness use it."""
        hardness = table[features.HARDNESS].to_numpy() if features.HARDNESS in table else np.full(len(table), np.nan)
        chance, reasons = np.zeros(len(table)), np.full(len(table), "not hard for the judges", object)
        modes = (
            ([self.hard_from_text, self.easy_from_text], np.isnan(hardness), ""),
            ([self.easy_with_judges], hardness > self.cut, "hard for the judges; "),
        )
        for models, rows, lead in modes:
            parts = [model.contributions(table[rows], dimension[rows]) for model in models]
            factors = [model.chance(part, dimension[rows]) for model, part in zip(models, parts, strict=True)]
            chance[rows] = np.prod(factors, axis=0)
            if explain:
                # To first order, log-odds move the log of a factor by one less that factor.
                effects = sum(part.to_numpy(float) * (1 - p[:, None]) for part, p in zip(parts, factors, strict=True))
                reasons[rows] = [lead + words for words in _reasons(models[0].levels(table[rows]), np.asarray(effects))]
        return chance, reasons.tolist() if explain else []


def _reasons(levels: pd.DataFrame, effects: Floats) -> list[str]:
    """The features that move each row's chance most, with their level and by what share."""
    strongest, names = np.argsort(-np.abs(effects), axis=1)[:, :_REASONS], list(levels.columns)
    return [
        "; ".join(f"{names[at]}: {level[at]} ({factor[at] - 1:+.0%})" for at in top if abs(factor[at] - 1) >= 0.005)
        or "its dimension's usual rate"
        for top, level, factor in zip(strongest, levels.to_numpy(), np.exp(effects), strict=True)
    ]
