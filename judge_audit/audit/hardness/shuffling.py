"""A test of whether two panels find different units hard: shuffle the raters between them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judge_audit.audit.hardness.residual import PanelHardness
from judge_audit.measure.agreement import correlation
from judge_audit.measure.arrays import Bools, combine, means_by
from judge_audit.measure.splits import grouped_split

SHUFFLES = 39
"""The real panels must correlate less than every shuffled pair, which chance does once in 40."""
_MATERIAL = 0.05
_MOST_RATINGS = 40_000


class Shuffled(NamedTuple):
    """Correlations between two panels' spread of scores on each unit, with the raters' severity taken out."""

    observed: float
    by_chance: float
    """The mean over panels of the same sizes that are mixed from the same raters."""
    differ: bool


def shuffle_raters(human: PanelHardness, llm: PanelHardness, seed: int = 0) -> Shuffled:
    """Raters are dealt out afresh for each source. Real and mixed panels alike are measured without a refit."""
    judgments, rng = human.judgments, np.random.default_rng(seed)
    ratings = pd.concat([human.ratings, llm.ratings])
    ratings = ratings[np.isfinite(human.by_unit + llm.by_unit)[ratings["unit"]]]
    if len(ratings) > _MOST_RATINGS:
        source = judgments.source[ratings["unit"]]
        ratings = ratings[grouped_split(source, max(_MOST_RATINGS / len(ratings), 2 / len(np.unique(source))), seed)]
    ratings = ratings.sort_values(["unit", "panel"])
    whole_unit, rater = ratings["unit"].to_numpy(), ratings["rater"].cat.codes.to_numpy(int)
    unit, first = combine(whole_unit)
    score, is_human = ratings["score"].to_numpy() / judgments.span[whole_unit], (ratings["panel"] == "human").to_numpy()
    habit = combine(rater, judgments.dimension[whole_unit])[0]
    score = score - means_by(habit, score - means_by(unit, score)[unit])[habit]
    weight = human.weight[whole_unit[first]]

    def between_panels(in_first: Bools) -> float:
        cell = 2 * unit + in_first
        hardness = means_by(cell, np.abs(score - means_by(cell, score)[cell])).reshape(-1, 2)
        return correlation(hardness[:, 0], hardness[:, 1], weight)

    sitting = combine(judgments.source[whole_unit], rater)[0]
    mixed = np.empty(SHUFFLES)
    for shuffle in range(SHUFFLES):
        dealt = np.empty(len(unit), bool)
        dealt[np.argsort(unit + rng.random(sitting.max() + 1)[sitting])] = is_human
        mixed[shuffle] = between_panels(dealt)
    observed, by_chance = between_panels(is_human), float(mixed.mean())
    return Shuffled(observed, by_chance, bool(observed < min(mixed.min(), by_chance - _MATERIAL)))
