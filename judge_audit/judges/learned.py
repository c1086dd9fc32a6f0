"""A judge that `learn` wrote: heads on a backbone's hidden states."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy import special

from judge_audit.errors import InputError
from judge_audit.judges.base import Identity, Question, Row
from judge_audit.judges.calls import Reply
from judge_audit.judges.exchange import Exchange, Failed, ModelJudge, winner
from judge_audit.judges.judge import Judge
from judge_audit.judges.learned_file import Learned, has_one_axis, levels_of, open_judge
from judge_audit.judges.shown import Shown
from judge_audit.judgments import Outcome
from judge_audit.measure.arrays import Floats
from judge_audit.tables.schemas import LEARNED

UNLIKE = "unlike the items that it learned from"
HELD_OUT = "held out: answered by a head that did not learn from its source"


class LearnedJudge(ModelJudge):
    """One dimension of a judge's file. All dimensions make the same call, so one pass serves them all.

    An item whose source it learned from is answered by the head that was fitted without that source. So no
    label that trained it can flatter it later, in an audit, an estimate or a router's certificate.
    """

    protocol = LEARNED

    def __init__(self, model: Judge, dimension: str) -> None:
        self.file = open_judge(model.model, model.revision)[0]
        names = [each.name for each in self.file.dimensions]
        if dimension not in names:
            raise InputError(f"{model.model} did not learn {dimension}. It has: {', '.join(names)}.")
        self._place = names.index(dimension)
        self._learned = self.file.dimensions[self._place]
        self.model, self.name, self.dimension, self.outcome = model, model.label, dimension, self._learned.outcome
        self.blind = self.outcome.has_sides
        self.columns = {"reference"} if self.file.backbone.uses_reference else set()

    def on(self, model: Judge) -> "LearnedJudge":
        """The file is not read again for the same revision, so a service outlives its being replaced."""
        if model.revision != self.model.revision:
            return LearnedJudge(model, self.dimension)
        judge = copy(self)
        judge.model = model
        return judge

    @property
    def identity(self) -> Identity:
        return Identity(self.model.model, self.model.revision, LEARNED, None)

    def sees_reference(self) -> bool:
        return self.file.backbone.uses_reference

    async def answer(self, question: Question) -> Row:
        exchange = Exchange(self.model, question)
        return await exchange.row(self._answer(exchange, question.texts))

    async def _answer(self, exchange: Exchange, texts: Mapping[str, Any]) -> Row:
        shown = Shown.of(texts, self.blind, self.sees_reference())
        head = self.file.head_for(shown.digests)
        exchange.notes |= shown.notes | ({HELD_OUT} if head else set())
        replies = await asyncio.gather(*map(exchange.ask, shown.calls(head=head)))
        if failures := [reply.failure for reply in replies if reply.failure]:
            raise Failed(max(failures))  # the same reason whichever response comes first
        return answer_from(self._learned, [self._logits(reply) for reply in replies], head)

    def _logits(self, reply: Reply) -> Floats:
        places = range(len(levels_of(self.outcome)))
        return np.array([reply.logits.get(logit_name(self._place, level), 0.0) for level in places])


def learned_judges(model: Judge, of_pairs: bool) -> list[ModelJudge]:
    """The judges in a file: one for each dimension that it learned."""
    file = open_judge(model.model, model.revision)[0]
    if file.compares != of_pairs:
        learned_from, command = ("pairs", "compare") if file.compares else ("ratings", "rate")
        raise InputError(f"{model.model} was learned from {learned_from}. Run it with `{command}`.")
    return [LearnedJudge(model, each.name) for each in file.dimensions]


def logit_name(dimension: int, level: int) -> str:
    return f"{dimension}.{level}"


def answer_from(learned: Learned, logits: Sequence[Floats], head: int) -> Row:
    """A row's answer, from the logits of its one response or its two."""
    outcome = learned.outcome
    if outcome.has_sides:
        a, b = (float(each[1] - each[0]) for each in logits)
        return {"verdict": winner(a, b), "p_a": _mirrored_chance(a - b), "score_a": a, "score_b": b}
    chances = special.softmax(logits[0])
    decision = outcome.written(decided(outcome, chances[None], *learned.line(head))).tolist()[0]
    names = outcome.classes if outcome.declared_classes else outcome.labels
    row: Row = {
        "score": decision,
        **{f"p_{label}": p for label, p in zip(names, chances.tolist(), strict=False)},
    }
    return row | ({"expected": float(chances @ levels_of(outcome))} if outcome.is_ordered else {})


def decided(outcome: Outcome, chances: Floats, offset: float, slope: float) -> Floats:
    """The answers, from the probabilities of units × levels."""
    if not has_one_axis(outcome):
        return np.asarray(chances.argmax(axis=1), float)
    return outcome.decide(offset + slope * (chances @ levels_of(outcome)))


def _mirrored_chance(lead: float) -> float:
    """The likelier side's chance is worked out first, so that after a swap the two add up to exactly 1."""
    likelier = float(special.expit(abs(lead)))
    return likelier if lead >= 0 else 1 - likelier
