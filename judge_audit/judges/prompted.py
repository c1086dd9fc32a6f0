"""A language model or a function, asked under a protocol."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from judge_audit.judges.base import BaseJudge, Identity, Question, Row
from judge_audit.judges.calls import Call, Reply
from judge_audit.judges.conversation import Turn, text_of, turns
from judge_audit.judges.judge import Judge
from judge_audit.judges.protocols import Protocol, Template
from judge_audit.judges.replies import NoVerdict, answer_start
from judge_audit.judges.rubrics import Rubric, scale_labels
from judge_audit.judgments.outcomes import rating_outcome

_REMINDER = Template(
    prompt="{% if notes %}<notes>\n{{ notes }}\n</notes>\n\nThose are your notes so far. {% endif %}"
    'Now reply with nothing but "{{ cue }}" and one of: {{ choices | join(", ") }}.'
)


class _Failed(Exception):
    """The row has no verdict. The message says why."""


class PromptedJudge(BaseJudge):
    """With a rubric it rates items by that rubric, and without one it compares pairs."""

    model: Judge

    def __init__(self, model: Judge, prompts: Protocol, rubric: Rubric | None = None) -> None:
        self.model, self.prompts, self.rubric = model, prompts, rubric
        self.template = prompts.template("rate" if rubric else "compare")
        self.name, self.protocol = model.label, prompts.name
        if rubric:
            self.dimension, self.outcome = rubric.name, rating_outcome(rubric.scale, only_ends=True)
        else:
            self.blind = prompts.blind

    def on(self, model: Judge) -> "PromptedJudge":
        """The same prompts, put to another model."""
        return self if model is self.model else PromptedJudge(model, self.prompts, self.rubric)

    @cached_property
    def identity(self) -> Identity:
        """The engine plays no part, so a model can move behind a server."""
        return Identity(self.model.model, self.model.revision, self.prompts.version(self.rubric), self.model.decoding)

    def sees_reference(self) -> bool:
        return "reference" in self.template.variables

    async def answer(self, question: Question) -> Row:
        exchange = _Exchange(self, question)
        try:
            answer = await (exchange.rate(self.rubric) if self.rubric else exchange.compare())
        except _Failed as failure:
            answer = {"failure": str(failure)}
        shares = dict.fromkeys(f"p_{label}" for label in scale_labels(self.rubric.scale)) if self.rubric else {}
        return shares | answer | exchange.account()

    async def vetted_answer(self, question: Question) -> Row:
        """Its templates see no label, and the reading of replies allows only the outcome's answers."""
        return await self.answer(question)


class _Exchange:
    """The calls behind one row. It is charged for every call that it rests on, stored or shared or new."""

    def __init__(self, judge: PromptedJudge, question: Question) -> None:
        self._judge, self._question, self._run = judge, question, question.run
        self._replies: list[Reply] = []
        self._notes: set[str] = set()

    async def rate(self, rubric: Rubric) -> Row:
        labels, template = scale_labels(rubric.scale), self._judge.template
        cells = {name: text_of(cell) for name, cell in self._question.texts.items()}
        source = cells.get("source", "")
        if rubric.needs_source and not source:
            raise _Failed(f"no source: the rubric {rubric.name} needs one")
        reference = await self._reference(prompt=source, history=[], task=rubric.task)
        values = {"source": source, "output": cells["output"], "reference": reference, "item": cells}
        reply = await self._verdict(template.call(labels, self._run, rubric=rubric, **values))
        row: Row = {"score": float(reply.label or "nan")}
        if shares := _shares(reply):
            row |= {f"p_{label}": shares.get(label, 0.0) for label in labels}
            row |= {"expected": _score(reply), "label_mass": _mass(reply)}
        return row

    async def compare(self) -> Row:
        template, pair = self._judge.template, self._question.texts
        prompt = text_of(pair["prompt"])
        reference = await self._reference(prompt=prompt, history=turns(pair.get("history"), {}), task="")
        if template.scale:
            return await self._each_alone(template, template.scale, pair, prompt=prompt, reference=reference)
        return await self._side_by_side(template, self._question.order, pair, prompt=prompt, reference=reference)

    def account(self) -> Row:
        model, replies = self._judge.model, self._replies
        return {
            "note": "; ".join(sorted(self._notes)) or None,
            "revision": model.revision or max((reply.revision or "" for reply in replies), default="") or None,
            "calls": len(replies),
            "in_tokens": sum(reply.in_tokens for reply in replies),
            "out_tokens": sum(reply.out_tokens for reply in replies),
            "cost": sum(sorted(model.cost(reply.in_tokens, reply.out_tokens) for reply in replies), 0.0),
        }

    async def _side_by_side(self, template: Template, order: str, pair: Mapping[str, Any], **values: str) -> Row:
        first, second = order[0], order[1]
        values |= {"first": text_of(pair[f"response_{first}"]), "second": text_of(pair[f"response_{second}"])}
        history = turns(pair.get("history"), {first: "assistant A", second: "assistant B"})
        reply = await self._verdict(template.call(tuple(template.labels), self._run, history=history, **values))
        sides = {"first": first, "second": second, "tie": "tie"}
        if not (shares := _shares(reply)):
            return {"verdict": sides[template.labels[reply.label or ""]]}
        p = dict.fromkeys(("a", "b", "tie"), 0.0)
        for label, share in shares.items():
            p[sides[template.labels[label]]] += share
        verdict = "tie" if p["tie"] > max(p["a"], p["b"]) else _winner(p["a"], p["b"])
        return {"verdict": verdict, "p_a": min(p["a"] + p["tie"] / 2, 1.0), "label_mass": _mass(reply)}

    async def _each_alone(
        self, template: Template, scale: tuple[int, int], pair: Mapping[str, Any], **values: str
    ) -> Row:
        def check(side: str) -> Call:
            history = turns(pair.get("history"), {side: "assistant"})
            response = text_of(pair[f"response_{side}"])
            return template.call(scale_labels(scale), self._run, history=history, response=response, **values)

        a, b = await asyncio.gather(self._try_twice(check("a")), self._try_twice(check("b")))
        if failures := [reply.failure for reply in (a, b) if reply.failure]:
            raise _Failed(max(failures))  # the same reason whichever response comes first
        row: Row = {"verdict": _winner(_score(a), _score(b)), "score_a": _score(a), "score_b": _score(b)}
        if a.probabilities and b.probabilities:
            row["p_a"] = 0.5 + (_score(a) - _score(b)) / (2 * (scale[1] - scale[0]))
            row["label_mass"] = (_mass(a) + _mass(b)) / 2
        return row

    async def _reference(self, prompt: str, history: list[Turn], task: str) -> str:
        """The user's reference, or else the judge's own. All repeats share one."""
        given, writing = text_of(self._question.texts.get("reference")), self._judge.prompts.write
        if given.strip() or not self._judge.sees_reference() or writing is None:
            return given
        if not prompt.strip():
            raise _Failed("no reference: there is no prompt to write one from")
        reply = await self._ask(writing.call((), 0, prompt=prompt, history=history, task=task))
        if reply.failure:
            raise _Failed(reply.failure)
        if not (written := _answer(reply)):
            raise _Failed("no reference: the judge wrote none")
        if reply.cut:
            self._notes.add("reference cut at max_tokens")
        return written

    async def _verdict(self, call: Call) -> Reply:
        reply = await self._try_twice(call)
        if reply.failure:
            raise _Failed(reply.failure)
        return reply

    async def _try_twice(self, call: Call) -> Reply:
        """The same question would get the same reply, so the retry asks for the label alone."""
        reply = await self._ask(call)
        if reply.answered and reply.failure:
            self._notes.add("retried")
            notes = _answer(reply) if call.reasoning else ""
            reminder = _REMINDER.call((), 0, notes=notes, cue=call.cue, choices=call.labels).prompt
            retry = replace(call, prompt=f"{call.prompt}\n\n{reminder}", reasoning=False, retry=True)
            reply = await self._ask(retry)
        if reply.label is not None and not reply.probabilities:
            self._notes.add("no probabilities")
        return reply

    async def _ask(self, call: Call) -> Reply:
        reply = await self._question.ask(call)
        if reply.answered:
            self._replies.append(reply)
        return reply


def _answer(reply: Reply) -> str:
    try:
        return reply.text[answer_start(reply.text) :].strip()
    except NoVerdict:
        return ""


def _mass(reply: Reply) -> float:
    return sum(reply.probabilities.values())


def _shares(reply: Reply) -> dict[str, float]:
    mass = _mass(reply)
    return {label: p / mass for label, p in reply.probabilities.items()}


def _score(reply: Reply) -> float:
    """The expected score, or the stated one where there are no probabilities."""
    return sum(float(label) * p for label, p in (_shares(reply) or {reply.label or "nan": 1.0}).items())


def _winner(a: float, b: float) -> str:
    return "a" if a > b else "b" if b > a else "tie"
