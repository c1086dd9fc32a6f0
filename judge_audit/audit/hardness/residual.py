"""Fit each panel, and take each unit's mean absolute residual, as Cong et al. define it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from judge_audit.audit.rasch import RaschFit, fit_scored
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import JudgeAuditError
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.arrays import Floats, means_by
from judge_audit.measure.rasch import Method, choose_method

PANELS = ("human", "llm")
NAMES = {"human": "human", "llm": "LLM"}
MOST_DIMENSIONS = (100, 1000)
"""With one rater, of whom a fit says little, and with several."""
_CROWD, _FEW_RATINGS = 30, 10
_CROWD_SD = 1.0  # logits


@dataclass(frozen=True, eq=False)
class PanelHardness:
    """One panel's ratings under a fit. Arrays by unit have NaN where the unit has under two raters."""

    judgments: RatingJudgments
    ratings: pd.DataFrame
    fit: RaschFit
    residual: Floats
    """For each rating: its score less the expected one, in points of the longest scale."""

    @classmethod
    def of(
        cls,
        judgments: RatingJudgments,
        ratings: pd.DataFrame,
        method: Method,
        *,
        interactions: bool = False,
        with_errors: bool = True,
    ) -> "PanelHardness":
        """Where most raters gave only a few ratings, free severities would absorb those, so they get a prior."""
        given = np.bincount(ratings["rater"].cat.codes)
        is_thin = np.count_nonzero(given) >= _CROWD and np.median(given[given > 0]) < _FEW_RATINGS
        fit = fit_scored(
            ratings,
            judgments.scales,
            method=method,
            interactions=interactions,
            with_errors=with_errors,
            rater_sd=_CROWD_SD if is_thin else np.inf,
        )
        return cls.under(judgments, ratings, fit)

    @classmethod
    def under(cls, judgments: RatingJudgments, ratings: pd.DataFrame, fit: RaschFit) -> "PanelHardness":
        arrays = fit.coded.ratings
        steps = fit.coded.steps[arrays.scale][arrays.context]
        return cls(judgments, ratings, fit, (arrays.score - fit.estimates.expected) / steps * judgments.span.max())

    @cached_property
    def by_unit(self) -> Floats:
        unit, size = self.ratings["unit"].to_numpy(), len(self.judgments.units)
        hardness = means_by(unit, np.abs(self.residual), size).round(9)
        return np.where(np.bincount(unit, minlength=size) > 1, hardness, np.nan)

    @property
    def influence(self) -> Floats:
        """What each unit adds to its dimension's hardness: its own, and the others' by moving what the fit expects.

        The second part is nothing where scores lie evenly around the fit, and as large as the first for a rare failure.
        """
        unit = self.ratings["unit"].to_numpy()
        dimension = self.judgments.dimension[unit]
        lean = means_by(dimension, np.sign(self.residual))[dimension]
        return self.by_unit - means_by(unit, lean * self.residual, len(self.by_unit))

    @cached_property
    def weight(self) -> Floats:
        """Each unit's sampling weight, and 0 where it has no rating."""
        return np.nan_to_num(
            means_by(self.ratings["unit"].to_numpy(), self.ratings["weight"], len(self.judgments.units))
        )

    @property
    def measurable(self) -> bool:
        return bool(np.isfinite(self.by_unit).sum() >= LEAST_UNITS)

    @property
    def quality(self) -> Floats:
        """Each item's measure."""
        quality = np.full(len(self.judgments.items), np.nan)
        quality[self.ratings["item"].cat.codes] = self.fit.estimates.measure["item"][self.fit.coded.ratings.item]
        return quality

    def cut(self, quantile: float = 0.5) -> float:
        known = np.isfinite(self.by_unit)
        return float(np.quantile(self.by_unit[known], quantile, weights=self.weight[known], method="inverted_cdf"))

    def hard(self, quantile: float = 0.5) -> Floats:
        """1 above the panel's median (or another quantile), else 0."""
        return np.where(np.isnan(self.by_unit), np.nan, self.by_unit > self.cut(quantile))


@dataclass(frozen=True, eq=False)
class Hardness:
    """Both panels, fitted by one method. Each mapping is keyed by `human` and `llm`."""

    judgments: RatingJudgments
    method: Method
    fitted: Mapping[str, PanelHardness]
    not_checked: Mapping[str, str]
    """Why a panel has no hardness."""

    @property
    def measured(self) -> dict[str, PanelHardness]:
        return {name: panel for name, panel in self.fitted.items() if name not in self.not_checked}

    @cached_property
    def units(self) -> pd.DataFrame:
        """item, dimension, human_hardness, llm_hardness, human_hard, llm_hard. Blank means not checked."""
        units = self.judgments.units[["item", "dimension"]].astype("str")
        unknown, measured = np.full(len(units), np.nan), self.measured
        for name in PANELS:
            units[f"{name}_hardness"] = measured[name].by_unit if name in measured else unknown
        for name in PANELS:
            hard = measured[name].hard() if name in measured else unknown
            units[f"{name}_hard"] = pd.Series(hard).astype("boolean")
        return units


def residual_hardness(judgments: RatingJudgments, method: Method | Literal["auto"] = "auto") -> Hardness:
    """Measure the hardness of every unit for the trusted humans and for the judges, as far as the data allows."""
    panels = {"human": judgments.human_ratings, "llm": judgments.judge_ratings}
    if not judgments.is_ordered.all():
        panels = {name: rows[judgments.is_ordered[rows["unit"]]] for name, rows in panels.items()}
    if method == "auto":
        per_item = [np.bincount(rows["item"].cat.codes) for rows in panels.values() if len(rows)]
        method = "joint" if all(choose_method(n[n > 0]) == "joint" for n in per_item) else "marginal"
    fitted, not_checked = {}, {}
    for name, ratings in panels.items():
        if ratings.empty:
            not_checked[name] = f"There are no {NAMES[name]} scores that have an order."
            continue
        dimensions, most = ratings["dimension"].nunique(), MOST_DIMENSIONS[ratings["rater"].nunique() > 1]
        if dimensions > most:
            not_checked[name] = (
                f"An audit fits this panel's Rasch model on up to {most:,} dimensions, not {dimensions:,}."
            )
            continue
        try:
            fitted[name] = PanelHardness.of(judgments, ratings, method)
        except JudgeAuditError as error:
            not_checked[name] = str(error)
            continue
        if not fitted[name].measurable:
            ask = "Have a second person label some of the same items" if name == "human" else "Add a judge"
            have = int(np.isfinite(fitted[name].by_unit).sum())
            not_checked[name] = f"It takes two raters on each of {LEAST_UNITS} units, and {have} have that. {ask}."
    return Hardness(judgments, method, fitted, not_checked)
