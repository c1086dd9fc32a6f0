"""From a ratings table to the engine's arrays, keeping the names that lead back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, require_choice
from judge_audit.measure.arrays import Floats, Ints, chunks, combine
from judge_audit.measure.rasch import Ratings
from judge_audit.measure.rasch.ratings import INTERACTION

Thresholds: TypeAlias = Literal["rating-scale", "partial-credit", "partial-credit-by-rater"]
Scales: TypeAlias = Mapping[str, tuple[float, float]]

MOST_STEPS = 10
"""A longer scale, such as 0-100, is mapped onto this many steps. Scores become fractional, and none is rounded."""


@dataclass(frozen=True)
class CodedRatings:
    """Ratings as arrays. `low` and `unit` turn steps back into scores, for each set of thresholds."""

    ratings: Ratings
    names: Mapping[str, pd.Index]
    threshold_sets: Sequence[str]
    low: Floats
    unit: Floats
    steps: Ints

    def label(self, scale: Ints, steps: Floats | Ints) -> Floats:
        """The scores that these steps stand for."""
        return self.low[scale] + self.unit[scale] * steps


def code(
    scored: pd.DataFrame, scales: Scales, thresholds: Thresholds, facets: Sequence[str], interactions: bool
) -> CodedRatings:
    """Number the items, the facets' levels and the contexts."""
    names: dict[str, pd.Index] = {}
    codes: dict[str, Ints] = {}
    for facet in ("item", "rater", "dimension", *facets):
        require_choice("facet", facet, scored.columns.drop(["score", "weight"]))
        codes[facet], found = pd.factorize(scored[facet], sort=True)
        names[facet] = pd.Index(found).astype("str")
        if codes[facet].min() < 0:
            raise InputError(f"Column {facet} is a facet, so it may have no blanks.")
    item = codes.pop("item")
    context, example = combine(*codes.values())
    levels = {facet: codes.pop(facet)[example] for facet in list(codes)}

    ends = np.array([scales[name] for name in names["dimension"]], float)[levels["dimension"]]
    labels = pd.Series([f"{low:g}-{high:g}" for low, high in ends])
    if owner := {"partial-credit": "dimension", "partial-credit-by-rater": "rater"}.get(thresholds):
        labels = names[owner][levels[owner]] + " (" + labels + ")"
    scale, threshold_sets = pd.factorize(labels, sort=True)
    order = np.argsort(scale, kind="stable")
    levels = {facet: level[order] for facet, level in levels.items()}
    place, scale, ends = np.argsort(order), scale[order], ends[order]
    if interactions:
        levels[INTERACTION], cell = combine(levels["rater"], levels["dimension"])
        parts = [names[facet][levels[facet][cell]] for facet in ("rater", "dimension")]
        names[INTERACTION] = parts[0] + " × " + parts[1]

    low, high = ends[np.unique(scale, return_index=True)[1]].T
    steps = np.minimum(np.ceil(high - low), MOST_STEPS).astype(int)
    unit = (high - low) / steps
    raw, score = scored["score"].to_numpy(float), np.empty(len(context))
    for rows in chunks(len(score)):
        context[rows] = place[context[rows]]
        score[rows] = ((raw[rows] - low[scale][context[rows]]) / unit[scale][context[rows]]).round(9)
    ratings = Ratings(item, context, score, scored["weight"].to_numpy(float), levels, scale)
    return CodedRatings(ratings, names, list(threshold_sets), low, unit, steps)
