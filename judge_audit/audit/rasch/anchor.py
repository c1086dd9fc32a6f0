"""An earlier fit's scale, kept as JSON, on which a later fit can place new raters."""

import os
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from judge_audit.audit.rasch.coding import MOST_STEPS, CodedRatings, Scales, Thresholds
from judge_audit.errors import InputError
from judge_audit.measure.arrays import sums_by
from judge_audit.measure.rasch import Anchors, Method, RaschEstimates
from judge_audit.tables.stored import StoredFile, read_stored

Step = Annotated[int, Field(ge=0, le=MOST_STEPS)]
Logit = Annotated[float, Field(ge=-1e4, le=1e4)]


class Anchor(StoredFile):
    """The stored format."""

    kind: Literal["rasch-fit"] = "rasch-fit"
    method: Method
    model: Thresholds
    scales: dict[str, tuple[float, float]]
    mean: Logit
    spread: Logit
    facets: dict[str, dict[str, Logit]]
    thresholds: list[tuple[str, Step, Step, Logit]]
    items: dict[str, tuple[Logit, Annotated[float, Field(ge=1e-9)]]]

    @classmethod
    def of(cls, coded: CodedRatings, fit: RaschEstimates, model: Thresholds, scales: Scales, items: bool) -> "Anchor":
        steps = zip(fit.steps, fit.threshold, strict=True)
        measures = zip(coded.names["item"], fit.measure["item"], fit.se["item"], strict=True) if items else ()
        return cls(
            method=fit.method,
            model=model,
            scales=dict(scales),
            mean=float(fit.measure["item"].mean()),
            spread=fit.spread,
            facets={
                facet: pd.Series(fit.measure[facet], coded.names[facet]).dropna().to_dict()  # type: ignore[misc]
                for facet in coded.ratings.levels
            },
            thresholds=[(coded.threshold_sets[s], lower, upper, tau) for (s, lower, upper), tau in steps],
            items={name: (measure, se) for name, measure, se in measures},
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Anchor":
        return read_stored(path, cls, "a file that RaschFit.save wrote")

    def applied_to(self, coded: CodedRatings) -> Anchors:
        """Hold every shared level and threshold, and each shared item that no earlier rater rates again."""
        levels = {
            facet: coded.names[facet].map(self.facets.get(facet, {})).to_numpy(float) for facet in coded.ratings.levels
        }
        items = np.array([self.items.get(name, (np.nan, np.nan)) for name in coded.names["item"]])
        by_known_rater = ~np.isnan(levels["rater"])[coded.ratings.level_of_rating("rater")]
        if not by_known_rater.any() and np.isnan(items).all():
            raise InputError("These ratings share no rater and no item with the anchor, so nothing links them.")
        items[sums_by(coded.ratings.item, by_known_rater) > 0] = np.nan
        index = {name: at for at, name in enumerate(coded.threshold_sets)}
        thresholds = {(index[name], low, high): tau for name, low, high, tau in self.thresholds if name in index}
        return Anchors(levels, items[:, 0], items[:, 1], thresholds, self.mean, max(self.spread, 0.1), not self.items)
