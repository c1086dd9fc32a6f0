"""What a Rasch fit takes, and the categories and links that the ratings hold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from judge_audit.measure.arrays import Bools, Floats, Ints, sums_by

INTERACTION = "rater × dimension"
NUDGE = 0.3
"""How far an all-top or all-bottom total is moved inward to give a finite measure, as in FACETS."""


@dataclass(frozen=True)
class Ratings:
    """Scores, each by one item in one context. A context is a combination of facet levels.

    `score` counts steps up from the bottom of the scale. `levels` gives each facet's level by context, and
    has `rater` and `dimension`. `scale` gives each context's set of thresholds, and never decreases.
    """

    item: Ints
    context: Ints
    score: Floats
    weight: Floats
    levels: Mapping[str, Ints]
    scale: Ints

    def level_of_rating(self, facet: str) -> Ints:
        return self.item if facet == "item" else self.levels[facet][self.context]

    def blocks(self) -> Ints:
        """Each rater's block: raters are in one block when a chain of shared items joins them."""
        rater = self.level_of_rating("rater")
        partner = np.empty(self.item.max() + 1, int)
        partner[self.item] = rater
        size = int(rater.max()) + 1
        links = sparse.coo_array((np.ones(len(rater), bool), (rater, partner[self.item])), (size, size))
        return connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class Anchors:
    """Values held at those of an earlier fit. NaN marks a level or an item that is free.

    `thresholds` is keyed by scale, lower category and upper category.
    """

    levels: Mapping[str, Floats]
    item: Floats
    item_se: Floats
    thresholds: Mapping[tuple[int, int, int], float]
    mean: float
    spread: float
    same_population: bool
    """Whether the items' mean and spread are held too, or are only where the fit starts."""


def used_categories(ratings: Ratings, anchors: Anchors | None) -> Bools:
    """Scales × categories. A fractional score uses both of its neighbours."""
    known = anchors.thresholds if anchors else {}
    top = max([int(np.ceil(ratings.score.max())), *(upper for _, _, upper in known)])
    used = np.zeros((ratings.scale[-1] + 1, top + 1), bool)
    start = (ratings.scale * (top + 1))[ratings.context]
    for rounded in (np.floor, np.ceil):
        used.flat[start + rounded(ratings.score).astype(int)] = True
    for scale, lower, upper in known:
        used[scale, [lower, upper]] = True
    return used


def split(score: Floats, scale: Ints, used: Bools) -> tuple[Ints, Ints, Floats]:
    """The used categories below and above each score, and the share of its weight that goes above."""
    categories = np.arange(used.shape[1])
    at_most = np.maximum.accumulate(np.where(used, categories, 0), axis=1)
    at_least = np.minimum.accumulate(np.where(used, categories, categories[-1])[:, ::-1], axis=1)[:, ::-1]
    start = scale * used.shape[1]
    below = at_most.take(start + score.astype(int))
    above = at_least.take(start + np.ceil(score).astype(int))
    return below, above, (score - below) / np.maximum(above - below, 1)


def nudge_extremes(
    ratings: Ratings, used: Bools, anchors: Anchors | None, items: bool
) -> tuple[Floats, dict[str, Bools]]:
    """Flag each facet's extreme levels, and move the totals of the free ones inward. `items` moves those too."""
    scale = ratings.scale[ratings.context]
    over = ratings.score - used.argmax(1)[scale]
    under = (used.shape[1] - 1 - used[:, ::-1].argmax(1))[scale] - ratings.score
    score, extreme = ratings.score.copy(), {}
    for facet in ("item", *ratings.levels):
        level = ratings.level_of_rating(facet)
        direction = (sums_by(level, over) == 0).astype(float) - (sums_by(level, under) == 0)
        extreme[facet] = direction != 0
        if anchors:
            direction *= np.isnan(anchors.item if facet == "item" else anchors.levels[facet])
        if direction.any() and (items or facet != "item"):
            rows = np.flatnonzero((direction != 0)[level] & (over + under > 0))
            moved = (NUDGE * direction / np.bincount(level))[level[rows]]
            larger = np.abs(moved) > np.abs(score[rows] - ratings.score[rows])
            score[rows[larger]] = (ratings.score[rows] + moved)[larger]
    return score, extreme
