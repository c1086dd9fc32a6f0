"""The cascade's one step. Fitting, replay, live calls and the service all decide through it.

A pair's score is odd in its experts' preferences, and whatever else is done with it depends only on its
size. So a swap flips the winner and leaves confidence, calls and cost exactly as they were.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from judge_audit.measure.arrays import Bools, Floats, Ints
from judge_audit.routing.evidence import Evidence
from judge_audit.routing.frozen import Cascade, Stage

DECISIONS = ("a", "b", "tie", "abstain", "error")
A, B, TIE, ABSTAIN, ERROR = range(len(DECISIONS))
_SIDE_OF = np.array([1.0, -1.0, 0.0, 0.0, 0.0])
_LEAST_RELIABILITY = 0.1
_GRID = 2.0**36
_GOING_ON = -1

Ask: TypeAlias = Callable[[str, Ints], Evidence]
"""Gives the named expert's evidence on the pairs at these positions."""


class Why(IntEnum):
    """Why a pair stopped where it did."""

    IDENTICAL = 0
    SETTLED = 1
    CONFIDENT = 2
    UNSURE = 3
    FAILED = 4
    UNCERTIFIED = 5
    PARTIAL = 6
    NO_EVIDENCE = 7


_REASONS = {
    Why.IDENTICAL: "identical responses",
    Why.SETTLED: "settled by {}",
    Why.CONFIDENT: "confident after {}",
    Why.UNSURE: "below the certified threshold after {}",
    Why.FAILED: "missing evidence from {}, which the certificate does not cover",
    Why.UNCERTIFIED: "the error bound is not certified",
    Why.PARTIAL: "decided with evidence missing from {}",
    Why.NO_EVIDENCE: "no expert answered, starting with {}",
}
_LACKING = (Why.FAILED, Why.PARTIAL, Why.NO_EVIDENCE)
WITHOUT_FULL_EVIDENCE = tuple(_REASONS[why].partition("{")[0] for why in _LACKING)
"""How those reasons start, for a table that is read back from a file."""


class Routed(NamedTuple):
    """Arrays over pairs."""

    decision: Ints
    """A place in `DECISIONS`."""
    score: Floats
    p_a: Floats
    calls: Floats
    cost: Floats
    why: Ints
    stage: Ints
    """The stage that `why` speaks of."""
    asked: Ints
    """How many stages the pair reached."""

    @property
    def side(self) -> Floats:
        """1 for a, −1 for b, and 0 where no response was named."""
        return _SIDE_OF[self.decision]

    @property
    def decided(self) -> Bools:
        decided: Bools = (self.decision != ABSTAIN) & (self.decision != ERROR)
        return decided

    @property
    def lacks_evidence(self) -> Bools:
        return np.isin(self.why, _LACKING)


class Walk:
    """A batch of pairs on its way through the cascade.

    While `expert` is not None, get its evidence on the pairs at `rows`, and hand that to `step`.
    """

    def __init__(self, cascade: Cascade, length_gap: Floats, identical: Bools) -> None:
        self._cascade = cascade
        self._length_gap = length_gap
        self._closed = cascade.threshold == np.inf
        self._at = 0
        self._score, self._calls, self._cost, self._heard = np.zeros((4, len(identical)))
        self._stage = np.zeros(len(identical), np.intp)
        self._first_missing = self._stage - 1
        self._why = self._stage + int(Why.UNCERTIFIED if self._closed else Why.IDENTICAL)
        self.rows: Ints = np.flatnonzero(~identical & (not self._closed))

    @property
    def expert(self) -> str | None:
        return self._cascade.stages[self._at].expert if len(self.rows) else None

    def step(self, evidence: Evidence) -> None:
        """Add one expert's evidence, and keep in `rows` the pairs that need the next."""
        head, threshold, rows = self._cascade.head, self._cascade.threshold, self.rows
        stage, *later = self._cascade.stages[self._at :]
        score = combine(head, self._score[rows], contribution(stage, evidence, self._length_gap[rows]))
        size = np.abs(score)
        least, most = final_size(head, size, [each.reach for each in later])

        why = np.full(len(rows), _GOING_ON)
        why[most < threshold] = Why.UNSURE
        # A forecast is less sure than a final score, so it must clear the threshold with room to spare.
        why[stage.gain * size >= max(stage.stop, min(stage.gain, 2) * threshold)] = Why.CONFIDENT
        why[(least >= threshold) & ((least > 0) | (not later))] = Why.SETTLED
        if (missing := evidence.completeness < 1).any():
            self._first_missing[rows[missing & (self._first_missing[rows] < 0)]] = self._at
            if threshold:
                why[missing] = Why.FAILED

        self._score[rows], self._why[rows], self._stage[rows] = score, why, self._at
        self._calls[rows] += evidence.calls
        self._cost[rows] += evidence.cost
        self._heard[rows] += evidence.completeness
        self.rows, self._at = rows[why == _GOING_ON], self._at + 1

    def run(self, ask: Ask) -> Routed:
        while expert := self.expert:
            self.step(ask(expert, self.rows))
        return self.result()

    def result(self) -> Routed:
        stages, why, stage = self._cascade.stages, self._why, self._stage
        score = self._score * np.array([each.gain for each in stages])[stage]
        if not self._cascade.threshold and (missing := self._first_missing >= 0).any():
            why = np.where(missing, np.where(self._heard > 0, Why.PARTIAL, Why.NO_EVIDENCE), why)
            stage = np.where(missing, self._first_missing, stage)
        side = np.sign(self._score)
        named = np.where(side > 0, A, np.where(side < 0, B, TIE))
        decision = np.where(_ABSTAINS[why], ABSTAIN, np.where(why == Why.NO_EVIDENCE, ERROR, named))
        log_odds = self._cascade.slope * np.abs(score) ** self._cascade.power
        lead = np.ceil(np.tanh(log_odds / 2) * _GRID) / _GRID
        p_a = np.where(_HAS_NO_CHANCE[why], np.nan, (1 + side * lead) / 2)
        asked = np.where(_ASKS_NOBODY[why], 0, self._stage + 1)
        return Routed(decision, score, p_a, self._calls, self._cost, why, stage, asked)


_ABSTAINS = np.isin(list(Why), [Why.UNSURE, Why.FAILED, Why.UNCERTIFIED])
_ASKS_NOBODY = np.isin(list(Why), [Why.IDENTICAL, Why.UNCERTIFIED])
_HAS_NO_CHANCE = np.isin(list(Why), [Why.FAILED, Why.UNCERTIFIED, Why.NO_EVIDENCE])


def reasons(cascade: Cascade) -> NDArray[np.object_]:
    """Each reason in words, by `why` and by stage."""
    return np.array([[_REASONS[why].format(stage.expert) for stage in cascade.stages] for why in Why], object)


def preference_and_facts(
    evidence: Evidence, scale: "float | Floats", length_gap: Floats
) -> tuple[Floats, list[Floats]]:
    """A signed preference between −1 and 1, and the facts that `Reliability` weighs, in its order."""
    strength = np.tanh(np.abs(evidence.preference) / (2 * scale))
    facts = [np.log(np.maximum(strength, 0.05)), length_gap, evidence.flipped, evidence.label_mass]
    return np.copysign(strength, evidence.preference), facts


def reliability(terms: "Sequence[float] | Floats", facts: Sequence[Floats]) -> Floats:
    """The factor on an expert's weight. It stays positive, so no expert is ever read backward."""
    base, *slopes = terms
    factor: Floats = np.maximum(
        sum((slope * fact for slope, fact in zip(slopes, facts, strict=True)), base), _LEAST_RELIABILITY
    )
    return factor


def contribution(stage: Stage, evidence: Evidence, length_gap: Floats) -> Floats:
    """What an expert adds to the score. It lies on a binary grid, so that sums and stops are exact."""
    preference, facts = preference_and_facts(evidence, stage.scale, length_gap)
    value = stage.weight * preference * reliability(stage.reliability.terms, facts)
    return np.rint(np.minimum(np.maximum(value, -stage.reach), stage.reach) * _GRID) / _GRID


def keeps_largest(head: str) -> bool:
    """Reliability routing keeps the one expert that is surest. The other heads add up."""
    return head == "reliability"


def combine(head: str, score: Floats, added: Floats) -> Floats:
    if keeps_largest(head):
        return np.where(np.abs(added) > np.abs(score), added, score)
    total: Floats = score + added
    return total


def running(head: str, added: Floats) -> Floats:
    """The score after each stage, from stages × pairs of contributions."""
    return np.array(list(accumulate(added, partial(combine, head))))


def final_size(head: str, size: Floats, reaches: Sequence[float]) -> tuple[Floats, Floats]:
    """The least and the most that a score can end at, on its present side, whatever these experts say."""
    if keeps_largest(head):
        reach = max(reaches, default=0.0)
        return size * (size >= reach), np.maximum(size, reach)
    return size - sum(reaches), size + sum(reaches)
