"""An additive model: each feature's rank enters as a parabola, with slopes of its own in each dimension.

Ridge regressions on both panels' hardness learn more from a unit than its yes-or-no label does. A logistic
regression on their held-out predictions turns them into a probability. The sum stays additive, so its
SHAP values are exact.
"""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from judge_audit.measure.agreement import ranks
from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.measure.regression import logistic, pooled_ridge, products_by
from judge_audit.measure.splits import grouped_folds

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
        z = np.sqrt(3) * (
            (values.searchsorted(knots) + values.searchsorted(knots, "right")) / len(values) - 1
        )
        fitted = np.interp(values, knots, z)
        return cls(
            name=name, knots=knots.tolist(), ranks=(z - fitted.mean()).tolist(), mean_square=fitted.var()
        )

    def basis(self, values: Floats) -> Floats:
        """Rows × 2, each with mean zero in training. An unknown value counts as average."""
        z = np.interp(values, self.knots, self.ranks)
        return np.nan_to_num(np.c_[z, 0.6 * (z**2 - self.mean_square)])


class Additive(BaseModel):
    """The log-odds are a dimension's intercept plus one contribution per feature."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    intercepts: list[float]
    features: list[Feature]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(len(f.slopes) != len(self.intercepts) or len(f.knots) != len(f.ranks) for f in self.features):
            raise ValueError("a feature's lists differ in length")
        return self

    def contributions(self, table: pd.DataFrame, dimension: Ints) -> pd.DataFrame:
        """Rows × features: SHAP values in log-odds, against an average unit of the same dimension."""
        table = table.reindex(columns=[feature.name for feature in self.features])
        parts = {
            f.name: np.vecdot(f.basis(table[f.name].to_numpy(float)), np.array(f.slopes)[dimension])
            for f in self.features
        }
        return pd.DataFrame(parts, index=table.index)

    def log_odds(self, table: pd.DataFrame, dimension: Ints) -> Floats:
        return np.array(self.intercepts)[dimension] + self.contributions(table, dimension).to_numpy(
            float
        ).sum(1)


def fit_additive(
    table: pd.DataFrame,
    dimension: Ints,
    dimensions: int,
    *,
    target: Floats,
    hardness: Floats,
    among: Bools,
    weight: Floats,
    cluster: Ints,
) -> Additive:
    """Learn the chance of `target` among some rows. All rows, and each column of `hardness`, help to shape it."""
    features = [f for name in table if (f := Feature.ranking(str(name), table[name].to_numpy(float)))]
    x = np.hstack([np.zeros((len(table), 1)), *(f.basis(table[f.name].to_numpy(float)) for f in features)])
    weight = weight / weight.mean()
    # Halfway between a hardness's rank and its being above the median.
    rank = np.stack([ranks(column, weight) for column in hardness.T], 1)
    y = np.c_[np.sqrt(3) * (rank - 0.5) + (rank > 0.5) - 0.5, *([2 * target] if among.all() else [])]

    tests = [test for _, test in grouped_folds(cluster, 4)]
    products = [products_by(dimension[test], dimensions, x[test], y[test], weight[test]) for test in tests]
    total = np.sum(products, axis=0)
    held_out = np.empty((len(_PENALTIES), *y.shape))
    for test, own in zip(tests, products, strict=True):
        for predictions, penalty in zip(held_out, _PENALTIES, strict=True):
            beta = pooled_ridge(total - own, y.shape[1], penalty)
            for index in range(dimensions):
                rows = test & (dimension == index)
                predictions[rows] = beta[index, 0] + x[rows] @ beta[index, 1:]
    best = int(np.argmin(((held_out - y) ** 2).sum(2) @ weight))

    blend = logistic(held_out[best][among], target[among], weight[among], penalty=3.0)
    beta = pooled_ridge(total, y.shape[1], _PENALTIES[best]) @ blend[1:]
    slopes = beta[:, 2:].reshape(dimensions, -1, 2).swapaxes(0, 1)
    fitted = [
        f.model_copy(update={"slopes": list(map(tuple, s.tolist()))})
        for f, s in zip(features, slopes, strict=True)
    ]
    return Additive(intercepts=(blend[0] + beta[:, 0]).tolist(), features=fitted)
