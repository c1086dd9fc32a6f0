"""The predictor, as `predictor.json` holds it."""

import os
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from scipy import special

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.audit.predictor import features
from judge_audit.audit.predictor.additive import Additive
from judge_audit.audit.rasch import fit_scored
from judge_audit.audit.rasch.anchor import Anchor
from judge_audit.audit.study import Study
from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Floats, Ints

_REASONS = 3


class Predictor(BaseModel):
    """Two models of a unit's being human-easy and LLM-hard.

    `from_text` gives the whole chance. Once judges have run, `panel` and `cut` tell whether a unit is LLM-hard,
    and `with_judges` gives the chance that such a unit is easy for humans.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["hard-case-predictor"] = "hard-case-predictor"
    version: Literal[1] = 1
    dimensions: list[str]
    from_text: Additive
    with_judges: Additive
    panel: Anchor
    cut: float
    """The judges' median hardness, as a share of the scale."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        sizes = {len(set(self.dimensions)), len(self.from_text.intercepts), len(self.with_judges.intercepts)}
        if sizes != {len(self.dimensions)} or not self.dimensions:
            raise ValueError("the models do not match the dimensions")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Predictor":
        try:
            return cls.model_validate_json(Path(path).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(f"{path} is not a predictor.json that `audit` wrote: {error}") from error

    def chances(self, study: Study) -> Floats:
        """The chance for each of a study's units, and NaN on dimensions that the predictor does not know."""
        dimension = pd.Index(self.dimensions).get_indexer(study.units["dimension"].astype("str"))
        table = features.from_text(study.items, study.units["item_row"].to_numpy())
        chance = self.apply(table.join(self.judged(study)), dimension)[0]
        return np.where(dimension < 0, np.nan, chance)

    def judged(self, study: Study) -> pd.DataFrame:
        """The judges' features of each unit, measured on the scale of the audit's own panel."""
        known = self.panel.facets.get("rater", {})
        ratings = study.llm[study.llm["rater"].isin(known) & study.llm["dimension"].isin(self.panel.scales)]
        if ratings.empty:
            raise InputError(f"The ratings have no score from the predictor's judges: {listing(known, 20)}.")
        fit = fit_scored(ratings, study.scales, method=self.panel.method, anchor=self.panel)
        return features.from_judges(PanelHardness.under(study, ratings, fit), np.arange(len(study.units)))

    def apply(self, table: pd.DataFrame, dimension: Ints, explain: bool = False) -> tuple[Floats, list[str]]:
        """Each row's chance and, if asked, its reasons. Rows with the judges' hardness use it."""
        hardness = (
            table[features.HARDNESS].to_numpy() if features.HARDNESS in table else np.full(len(table), np.nan)
        )
        chance, reasons = np.zeros(len(table)), np.full(len(table), "the judges agree on it", object)
        for model, rows in ((self.from_text, np.isnan(hardness)), (self.with_judges, hardness > self.cut)):
            chance[rows] = special.expit(model.log_odds(table[rows], dimension[rows]))
            if explain:
                reasons[rows] = _reasons(model, table[rows], dimension[rows])
        if explain:
            reasons[hardness > self.cut] = "hard for the judges; " + reasons[hardness > self.cut]
        return chance, reasons.tolist() if explain else []


def _reasons(model: Additive, table: pd.DataFrame, dimension: Ints) -> list[str]:
    """The features that move each row's log-odds most, with their level and their effect."""
    effects = model.contributions(table, dimension).to_numpy(float)
    table = table.reindex(columns=[feature.name for feature in model.features])
    z = np.array([f.basis(table[f.name].to_numpy(float))[:, 0] for f in model.features]).T.reshape(
        effects.shape
    )
    levels = np.array(["low", "middling", "high"])[np.digitize(z, [-0.58, 0.58])]
    strongest = np.argsort(-np.abs(effects), axis=1)[:, :_REASONS]
    names = list(table.columns)
    return [
        "; ".join(f"{names[at]}: {level[at]} ({effect[at]:+.2f})" for at in top if effect[at])
        or "its dimension's usual rate"
        for top, level, effect in zip(strongest, levels, effects, strict=True)
    ]
