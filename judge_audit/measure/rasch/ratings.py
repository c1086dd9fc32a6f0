"""What a Rasch fit takes, and the categories and links that the ratings hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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

    def blocks(self) -> Ints:
        """Each rater's block: raters are in one block when a chain of shared items joins them."""
        rater = self.levels["rater"][self.context]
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
    thresholds: Mapping[tuple[int, int, int], float] = field(default_factory=dict)
    spread: float = 1.0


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


def nudge_extremes(ratings: Ratings, used: Bools, by: Mapping[str, Ints]) -> tuple[Floats, dict[str, Bools]]:
    """Move extreme totals inward. `by` gives each rating's level in each facet. Also flags those levels."""
    scale = ratings.scale[ratings.context]
    over = ratings.score - used.argmax(1)[scale]
    under = (used.shape[1] - 1 - used[:, ::-1].argmax(1))[scale] - ratings.score
    score, extreme = ratings.score.copy(), {}
    for facet, level in by.items():
        direction = (sums_by(level, over) == 0).astype(float) - (sums_by(level, under) == 0)
        extreme[facet] = direction != 0
        if extreme[facet].any():
            moved = (NUDGE * direction / np.bincount(level))[level] * (over + under > 0)
            larger = np.abs(moved) > np.abs(score - ratings.score)
            score[larger] = (ratings.score + moved)[larger]
    return score, extreme
