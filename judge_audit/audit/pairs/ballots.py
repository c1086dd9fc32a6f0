"""Verdicts arranged as pairs × experts, beside the humans' labels. An expert is a backbone under one protocol."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import Floats, Ints, codes_of, combine, means_by
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.measure.orders import logits, merge_orders, signs

MOST_EXPERTS = 500


@dataclass(frozen=True, eq=False)
class Ballots:
    """Signed values favour `response_a` when positive. NaN is unknown."""

    pairs: pd.DataFrame
    """The pairs that have a verdict row."""
    experts: pd.DataFrame
    """backbone, protocol, calls, and the share of them that `failed`."""
    unmatched: list[str]
    """Pairs that have verdicts, but are not in the pairs table."""
    decision: Floats
    """1, 0 or −1, from both orders together."""
    one_order: Floats
    """The mean of the single calls' verdicts."""
    log_odds: Floats
    """Known only where the judge gave a probability."""
    flipped: Floats
    lean: Floats

    @classmethod
    def of(cls, verdicts: pd.DataFrame, pairs: pd.DataFrame) -> "Ballots":
        row = pd.Index(pairs["pair"]).get_indexer(pd.Index(verdicts["pair"]))
        unmatched = sorted(verdicts["pair"][row < 0].unique())
        if (row < 0).all():
            examples = listing(unmatched, 3), listing(pairs["pair"], 3)
            raise InputError("No verdict's pair ({}) is in the pairs table ({}).".format(*examples))
        verdicts = verdicts[row >= 0]
        judged, pair = np.unique(row[row >= 0], return_inverse=True)
        expert, first = combine(codes_of(verdicts["backbone"]), codes_of(verdicts["protocol"]))
        if len(first) > MOST_EXPERTS:
            raise InputError(f"There are {len(first):,} backbone × protocol pairings, and the limit is {MOST_EXPERTS}.")
        vote, order = signs(verdicts["verdict"]), signs(verdicts["order"])
        p_a = verdicts["p_a"].to_numpy() if "p_a" in verdicts else np.full(len(vote), np.nan)
        shape = len(judged), len(first)
        cell = pair * len(first) + expert
        votes, graded = (merge_orders(cell, order, v, shape[0] * shape[1]) for v in (vote, logits(vote, p_a)))
        has_probability = np.bincount(cell, ~np.isnan(p_a + vote), shape[0] * shape[1]) > 0
        experts = verdicts[["backbone", "protocol"]].iloc[first].reset_index(drop=True)
        experts = experts.assign(calls=np.bincount(expert), failed=means_by(expert, np.isnan(vote)))
        log_odds = np.where(has_probability, graded.preference, np.nan)
        values = np.sign(graded.preference), votes.preference, log_odds, votes.flipped, votes.lean
        return cls(pairs.iloc[judged].reset_index(drop=True), experts, unmatched, *(v.reshape(shape) for v in values))

    @cached_property
    def label(self) -> Floats:
        return signs(self.pairs["label"]) if "label" in self.pairs else np.full(len(self.pairs), np.nan)

    @cached_property
    def gold(self) -> Floats:
        """The labels that name a winner."""
        return np.where(self.label == 0, np.nan, self.label)

    @cached_property
    def correct(self) -> Floats:
        """1 for a right decision, 0 for a wrong one, and a half for a tie."""
        return (1 + self.decision * self.gold[:, None]) / 2

    @cached_property
    def weight(self) -> Floats:
        return self.pairs["weight"].to_numpy()

    @cached_property
    def cluster(self) -> Ints:
        return codes_of(self.pairs["source_id"])

    @cached_property
    def boot(self) -> ClusterBootstrap:
        return ClusterBootstrap(self.cluster)

    def mean(self, name: str, values: Floats) -> dict[str, Floats]:
        """Table columns for a weighted mean over pairs, with its interval."""
        return self.boot.interval(self.boot.means(values, self.weight)).columns(name)
