"""Judges that score on another scale than the humans', such as a probability against pass and fail."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judge_audit.tables.checked import Checked
from judge_audit.tables.scales import Tally, without_codes

OwnScales: TypeAlias = bool | Collection[str]
"""Whether to look for judges on a scale of their own, or else the names of the raters that are."""

_TOPS = (1, 5, 10, 100)
_OFTEN = 0.4
"""One side never scores above a usual top. The scales differ if the other does so in this share of its scores."""
_SOMETIMES = 0.05
"""The same, where the scores are of another kind as well: fractions against whole numbers, or negative ones."""
_FEWEST_SCORES = 10


def on_own_scale(ratings: pd.DataFrame, declared: Collection[str]) -> NDArray[np.bool_]:
    """Mark the rows of each judge whose scale on a dimension is not the humans'.

    On a dimension whose scale was `declared`, that is only a judge that gives fractions where humans give 0 or 1.
    """
    score, is_human = ratings["score"].to_numpy(), (ratings["panel"] == "human").to_numpy()
    if is_human.all() or not is_human.any():
        return np.zeros(len(score), bool)
    dimension, dimensions = pd.factorize(ratings["dimension"])
    is_declared = dimensions.isin(declared)
    has_few_labels = np.bincount(dimension, is_human & ~np.isnan(score)) < _FEWEST_SCORES
    if len(criteria := np.flatnonzero(has_few_labels & ~is_declared)) >= _FEWEST_SCORES:
        dimension = np.where(np.isin(dimension, criteria), criteria[0], dimension)  # a checklist's are taken together
    rater, raters = pd.factorize(ratings["rater"])
    cell, cells = pd.factorize(dimension * (len(raters) + 1) + np.where(is_human, 0, rater + 1))
    its_dimension, its_rater = np.divmod(cells, len(raters) + 1)
    humans_cell = pd.Index(cells).get_indexer(pd.Index(cells - its_rater))
    scores = np.bincount(cell, ~np.isnan(score))

    def shares(marked: NDArray[np.bool_]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each judge and dimension: the share of its scores that are marked, and the share of the humans'."""
        share = np.bincount(cell, marked) / np.maximum(scores, 1)
        return share, share[humans_cell]

    judge_fractions, human_fractions = shares(np.abs(score - np.rint(score)) > 1e-6)
    judge_negative, human_negative = shares(score < 0)
    judge_above_one, human_above_one = shares(score > 1 + 1e-6)
    humans_pass_or_fail = (human_fractions == 0) & (human_negative == 0) & (human_above_one == 0)
    humans_fail_some = shares(score == 0)[1] > 0

    differs = humans_pass_or_fail & humans_fail_some & (judge_above_one > _SOMETIMES)
    differs |= (judge_fractions > _SOMETIMES) & (judge_above_one == 0) & (human_above_one > _SOMETIMES)
    differs |= (judge_fractions > _SOMETIMES) & (judge_negative > _SOMETIMES) & (human_negative == 0)
    for top in _TOPS:
        (judge_above, human_above), (judge_at, human_at) = shares(score > top), shares(score == top)
        enough = np.minimum(scores, scores[humans_cell]) >= _FEWEST_SCORES
        differs |= enough & (judge_above == 0) & (judge_at < 1) & (human_above > _OFTEN)
        is_far_above = (human_at > _SOMETIMES) & (shares(score > 1.5 * top)[0] > _SOMETIMES)
        differs |= enough & (human_above == 0) & (human_at < 1) & ((judge_above > _OFTEN) | is_far_above)
    differs &= ~is_declared[its_dimension]
    differs |= humans_pass_or_fail & (judge_fractions > 0) & (judge_above_one == 0)
    marked: NDArray[np.bool_] = (differs & (its_rater > 0) & (humans_cell >= 0) & (scores[humans_cell] > 0))[cell]
    return marked


def refuse_codes(checked: Checked, own: NDArray[np.bool_]) -> None:
    """Any score may be real on a judge's own scale, but for a code such as −1 or 99 that stands for no score."""
    scored = checked.frame[own].dropna(subset="score")
    for _, rows in scored.groupby(["dimension", "rater"])["score"]:
        real = without_codes(Tally(*np.unique(rows, return_counts=True)), ()).values
        if len(codes := rows.index[~rows.isin(real)]):
            problem = (
                f"looks like a code for a missing score: this judge's others run from {real[0]:g} to {real[-1]:g}. "
                "Blank it."
            )
            raise checked.error(checked.frame.index.isin(codes), "score", problem)
