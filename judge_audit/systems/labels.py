"""The humans' labels on a pool, and how many units each stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from judge_audit.judgments import Judgments
from judge_audit.judgments.picking import PickedByVerdict, numbered_verdicts
from judge_audit.measure.arrays import Bools, Floats, Ints, combine, ratio
from judge_audit.measure.sampling import raked
from judge_audit.systems.pool import Pool, membership

MOST_UNSEEN = 0.2
"""Labels correct nothing if more of the pool than this has verdicts that no labelled unit has."""


def no_votes() -> pd.DataFrame:
    return pd.DataFrame({"unit": np.zeros(0, int), "annotator": np.zeros(0, str), "position": np.zeros(0)})


@dataclass(frozen=True)
class HumanSample:
    """Arrays over the pool."""

    label: Floats
    """A position on the unit's scale, or NaN."""
    weight: Floats
    """How many units each label stands for. One of 1 or less stands for no other."""
    unanswered: Floats
    """How many units each stands for, where a label was asked for and not given."""
    votes: pd.DataFrame = field(default_factory=no_votes)
    """The single answers behind the labels: unit, annotator and position."""
    picked: Mapping[str, PickedByVerdict] = field(default_factory=dict)
    """The dimensions whose labels were picked by a judge's verdict."""

    @property
    def known(self) -> Bools:
        return ~np.isnan(self.label)

    @classmethod
    def in_tables(
        cls, pool: Pool, judgments: Judgments, origin: Ints, label: Floats, blank: Bools, votes: pd.DataFrame
    ) -> Self:
        """Labels that no campaign chose. Unless they have weights, each system's are taken for a random sample of it.

        `origin` gives each unit's place in the judgments, and `blank` marks those that a person left unanswered.
        """
        known = ~np.isnan(label)
        asked, given = known | blank, judgments.weight[origin] / pool.weight
        weight, unseen, picked = np.zeros(len(pool)), np.zeros(len(pool)), {}
        in_labelled_groups = pool.groups @ (known @ pool.groups == 0) == 0
        for name, part in zip(pool.outcomes, pool.slices, strict=True):
            if not known[part].any():
                continue
            start, margins = asked[part] * 1.0, [pool.groups[part]]
            among = in_labelled_groups[part]
            if np.ptp(given[part][known[part]]) > 1e-9:
                start = np.where(known[part], given[part], start * given[part][known[part]].mean())
                if start.max() > 1 and start.sum() > among.sum() / 2:  # whole weights, such as a campaign's
                    weight[part] = start
                    continue
            elif found := _picked(judgments, origin[part], asked[part] & among, among):
                picked[name] = found
                verdict = _verdicts(judgments.value[origin[part], judgments.judges.index(found.judge)])
                start *= _share_of_stratum(combine(pool.stratum[part], verdict)[0], asked[part])
                margins.insert(0, membership(verdict, verdict.max() + 1))
                unseen[part] = among & (np.bincount(verdict, asked[part]) == 0)[verdict]
            for groups in (sparse.csr_array(sparse.hstack(margins)), margins[-1]):
                start = raked(start, groups, (among * (1 - unseen[part])) @ groups)
            weight[part] = np.where(asked[part], np.maximum(start, 1 + 1e-6), 0)
            if name in picked and picked[name].unseen > MOST_UNSEEN:
                weight[part] = unseen[part] = 0
        recorded = judgments.unanswered[origin] / pool.weight
        return cls(label, weight * known, weight * ~known + unseen + recorded, votes, picked)


def _picked(judgments: Judgments, units: Ints, labelled: Bools, among: Bools) -> PickedByVerdict | None:
    if not labelled.any():
        return None
    candidates = np.bincount(units[among], minlength=len(judgments.units)) > 0
    return PickedByVerdict.find(judgments, units[labelled], candidates)


def _verdicts(scores: Floats) -> Ints:
    """A number for each of a judge's verdicts, with 0 for no answer."""
    verdict, judged = np.zeros(len(scores), int), ~np.isnan(scores)
    verdict[judged] = numbered_verdicts(scores[judged]) + 1
    return verdict


def _share_of_stratum(stratum: Ints, asked: Bools) -> Floats:
    """For each unit, how many units its stratum has for each that was asked about."""
    return np.nan_to_num(ratio(np.bincount(stratum), np.bincount(stratum, asked)))[stratum]
