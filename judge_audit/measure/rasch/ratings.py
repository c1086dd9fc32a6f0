"""What a Rasch fit takes, and the categories and extremes that the ratings hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from judge_audit.measure.arrays import Bools, Floats, Ints, chunks, sums_by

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

    def totals(self, values: Callable[[slice], Sequence[Floats]]) -> dict[str, Floats]:
        """Sum values by item and by each facet's level. `values` gives them for some of the ratings."""
        width = len(values(slice(0)))
        by_item, by_context = np.zeros((width, self.item.max() + 1)), np.zeros((width, len(self.scale)))
        for rows in chunks(len(self.item)):
            for items, contexts, value in zip(by_item, by_context, values(rows), strict=True):
                np.add.at(items, self.item[rows], value)
                np.add.at(contexts, self.context[rows], value)
        by_level = {f: np.array([sums_by(level, row) for row in by_context]) for f, level in self.levels.items()}
        return {"item": by_item, **by_level}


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
    for rows in chunks(len(ratings.item)):
        start = (ratings.scale * (top + 1))[ratings.context[rows]]
        for rounded in (np.floor, np.ceil):
            used.reshape(-1)[start + rounded(ratings.score[rows]).astype(int)] = True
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
    bottom, top = used.argmax(1)[ratings.scale], (used.shape[1] - 1 - used[:, ::-1].argmax(1))[ratings.scale]

    def room(rows: slice) -> list[Floats]:
        context, score = ratings.context[rows], ratings.score[rows]
        return [score - bottom[context], top[context] - score, np.ones(len(score))]

    extreme, moves = {}, {}
    for facet, (over, under, count) in ratings.totals(room).items():
        direction = (over == 0).astype(float) - (under == 0)
        extreme[facet] = direction != 0
        if anchors:
            direction *= np.isnan(anchors.item if facet == "item" else anchors.levels[facet])
        if direction.any() and (items or facet != "item"):
            moves[facet] = NUDGE * direction / count
    score = ratings.score.copy() if moves else ratings.score
    for rows in chunks(len(score) if moves else 0):
        item, context = ratings.item[rows], ratings.context[rows]
        each = np.array([move[item if f == "item" else ratings.levels[f][context]] for f, move in moves.items()])
        score[rows] += (each.max(0).clip(min=0) + each.min(0).clip(max=0)) * (top > bottom)[context]
    return score, extreme
