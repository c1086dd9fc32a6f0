"""Who gets which task, with enough shared units that every annotator can be compared with every other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from judge_audit.judgments.verdicts import UNNAMED
from judge_audit.measure.arrays import Ints

SHARE = 0.1
"""The default share of a batch's units that two people label, where it has several annotators."""
SHARE_FOR_HARDNESS = 0.25
"""The default share until human hardness can be learned."""
_LINK = 3
"""The fewest shared units that are planned to join two annotators."""


def annotator_groups(votes: pd.DataFrame) -> pd.Series:
    """Each annotator's group, by name. A chain of shared units joins any two in a group."""
    named = votes[votes["annotator"] != UNNAMED]
    person, names = pd.factorize(named["annotator"], sort=True)
    unit, units = pd.factorize(named["unit"])
    size = len(names) + len(units)
    graph = sparse.coo_array((np.ones(len(named)), (person, len(names) + unit)), shape=(size, size))
    return pd.Series(connected_components(graph, directed=False)[1][: len(names)], names)


def anchors(votes: pd.DataFrame, annotators: Sequence[str], budget: int, rng: np.random.Generator) -> Ints:
    """Labelled units to send again, from each group of earlier annotators that this batch would not reach."""
    groups = annotator_groups(votes)
    apart = groups[~groups.isin(groups[groups.index.isin(annotators)])]
    if not annotators and apart.nunique() < 2:
        return np.zeros(0, int)
    labelled = votes.assign(group=votes["annotator"].map(apart)).dropna(subset="group").drop_duplicates("unit")
    labelled = labelled.iloc[rng.permutation(len(labelled))]
    turn = labelled.groupby("group").cumcount().to_numpy()
    most = min(_LINK * apart.nunique(), budget // 4)
    return labelled["unit"].to_numpy(int)[np.argsort(turn, kind="stable")[:most]]


@dataclass(frozen=True)
class Assignment:
    """One task per element: its unit, and the position of its sheet."""

    unit: Ints
    sheet: Ints


def assign(new: Ints, again: Ints, people: int, share: float, rng: np.random.Generator) -> Assignment:
    """Deal the `new` units in turn, so that units in order of stratum give everyone the same mix.

    A `share` of them also goes to the next person, which joins all in a ring. A lone sheet gets a second.
    """
    sheet = (np.arange(len(new)) + rng.integers(people)) % people
    doubled = math.ceil(round(share * (len(new) + len(again)), 9))
    if people > 1:
        doubled = max(doubled, people - 1)
    shuffled = rng.permutation(len(new))
    turn = pd.Series(sheet[shuffled]).groupby(sheet[shuffled]).cumcount().to_numpy()
    twice = shuffled[np.argsort(turn, kind="stable")[:doubled]]
    return Assignment(
        np.r_[new, again, new[twice]],
        np.r_[sheet, np.arange(len(again)) % people, (sheet[twice] + 1) % max(people, 2)],
    )
