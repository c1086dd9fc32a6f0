"""An additive model: each feature's rank enters as a parabola, with slopes of its own in each dimension.

A ridge regression on hardness learns more from a unit than its yes-or-no label would teach. A logistic
regression on its held-out predictions turns it into a probability. The sum stays additive, so its
SHAP values are exact.
"""

from collections.abc import Collection, Iterator
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy import special

from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.splits import grouped_folds
from judge_audit.scoring import fit_logistic
from judge_audit.scoring.ridge import pooled_ridge, products_by

_PENALTIES = (100.0, 400.0, 1600.0)
_KNOTS = np.linspace(0, 1, 21)


class Feature(BaseModel):
    """`knots` and `ranks` map a value to its standardised rank z. `slopes` has [z, z²] for each dimension."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    knots: list[float] = Field(min_length=2)
    ranks: list[float]
    mean_square: float
    slopes: list[tuple[float, float]] = []

    @classmethod
    def ranking(cls, name: str, values: Floats) -> "Feature | None":
        values = np.sort(values[np.isfinite(values)])
        knots = np.unique(np.quantile(values, _KNOTS, method="nearest")) if len(values) >= 10 else values[:0]
        if len(knots) < 2:
            return None
        z = np.sqrt(3) * ((values.searchsorted(knots) + values.searchsorted(knots, "right")) / len(values) - 1)
        fitted = np.interp(values, knots, z)
        return cls(name=name, knots=knots.tolist(), ranks=(z - fitted.mean()).tolist(), mean_square=fitted.var())

    def basis(self, values: Floats) -> Floats:
        """Rows × 2, each with mean zero in training. An unknown value counts as average."""
        z = np.interp(values, self.knots, self.ranks)
        basis: Floats = np.nan_to_num(np.column_stack([z, 0.6 * (z**2 - self.mean_square)]))
        return basis


class Additive(BaseModel):
    """The log-odds are a dimension's intercept plus one contribution per feature."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    intercepts: list[float]
    features: list[Feature]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(len(f.slopes) != len(self.intercepts) or len(f.knots) != len(f.ranks) for f in self.features):
            raise ValueError("a feature's lists differ in length")
        if len(set(self.names)) < len(self.features):
            raise ValueError("a feature is listed twice")
        return self

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def contributions(self, table: pd.DataFrame, dimension: Ints) -> pd.DataFrame:
        """Rows × features: SHAP values in log-odds, against an average unit of the same dimension."""
        parts = {f.name: np.vecdot(basis, np.array(f.slopes)[dimension]) for f, basis in self._bases(table)}
        return pd.DataFrame(parts, index=table.index)

    def chance(self, contributions: pd.DataFrame, dimension: Ints) -> Floats:
        log_odds: Floats = np.array(self.intercepts)[dimension] + contributions.to_numpy(float).sum(1)
        return special.expit(log_odds)

    def levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """Rows × features: in which third of the training values each lies."""
        thirds = np.array(["low", "middling", "high"], object)
        parts = {
            f.name: thirds[
                np.digitize(basis[:, 0], [max(-0.58, f.ranks[0]), min(0.58, f.ranks[-1] - 1e-9)], right=True)
            ]
            for f, basis in self._bases(table)
        }
        return pd.DataFrame(parts, index=table.index, dtype=object)

    def _bases(self, table: pd.DataFrame) -> Iterator[tuple[Feature, Floats]]:
        columns = table.reindex(columns=self.names).to_numpy(float).T
        return ((f, f.basis(values)) for f, values in zip(self.features, columns, strict=True))


class Learner:
    """Features and folds that several models share."""

    def __init__(self, table: pd.DataFrame, dimension: Ints, dimensions: int, weight: Floats, cluster: Ints) -> None:
        self._features = [f for name in table if (f := Feature.ranking(str(name), table[name].to_numpy(float)))]
        self._bases = {f.name: f.basis(table[f.name].to_numpy(float)) for f in self._features}
        self._dimension, self._dimensions, self._weight = dimension, dimensions, weight / weight.mean()
        self._tests = [test for _, test in grouped_folds(cluster, 4)]

    def fit(self, names: Collection[str], y: Floats, target: Bools, among: Bools) -> Additive:
        """The chance of `target` among some rows, from a regression of a finer signal `y` on all rows."""
        features = [feature for feature in self._features if feature.name in names]
        dimension, weight = self._dimension, self._weight
        x = np.hstack([np.zeros((len(weight), 0)), *(self._bases[feature.name] for feature in features)])

        products = [products_by(dimension[t], self._dimensions, x[t], y[t], weight[t]) for t in self._tests]
        total = np.sum(products, axis=0)
        held_out = np.empty((len(_PENALTIES), len(y)))
        for test, own in zip(self._tests, products, strict=True):
            betas = np.array([pooled_ridge(total - own, penalty) for penalty in _PENALTIES])
            for index in range(self._dimensions):
                rows = test & (dimension == index)
                held_out[:, rows] = betas[:, index, :1] + betas[:, index, 1:] @ x[rows].T
        best = int(np.argmin((held_out - y) ** 2 @ weight))

        line = np.c_[np.ones(among.sum()), held_out[best, among]]
        intercept, slope = fit_logistic(line, target[among].astype(float), weight[among], penalty=np.array([1e-3, 1]))
        beta = slope * pooled_ridge(total, _PENALTIES[best])
        slopes = beta[:, 1:].reshape(len(beta), len(features), 2).swapaxes(0, 1).tolist()
        fitted = [f.model_copy(update={"slopes": list(map(tuple, s))}) for f, s in zip(features, slopes, strict=True)]
        return Additive(intercepts=(intercept + beta[:, 0]).tolist(), features=fitted)
