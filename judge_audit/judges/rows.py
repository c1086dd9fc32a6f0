"""One row of a ratings or verdicts table, from the calls that its protocol makes."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from judge_audit.judges.caller import Caller
from judge_audit.judges.calls import Call, Reply
from judge_audit.judges.conversation import text_of, turns
from judge_audit.judges.protocols import Protocol, Template
from judge_audit.judges.replies import NoVerdict, answer_start
from judge_audit.judges.rubrics import Rubric, scale_labels
from judge_audit.tables.digests import DIGEST, digest_of

Row = dict[str, Any]
_REMINDER = Template(
    prompt="{% if notes %}<notes>\n{{ notes }}\n</notes>\n\nThose are your notes so far. {% endif %}"
    'Now reply with nothing but "{{ cue }}" and one of: {{ choices | join(", ") }}.'
)


class _Failed(Exception):
    """The row has no verdict. The message says why."""


class Judgment:
    """The making of one row. It is charged for every call that it rests on, stored or shared or new."""

    def __init__(self, caller: Caller, protocol: Protocol, version: str, run: int) -> None:
        self._caller = caller
        self._protocol = protocol
        self._version = version
        self._run = run
        self._replies: list[Reply] = []
        self._notes: set[str] = set()

    async def rate(self, item: Mapping[str, Any], rubric: Rubric) -> Row:
        labels = scale_labels(rubric.scale)
        row: Row = {"item": item["item"], "dimension": rubric.name, "rater": self._caller.judge.label}
        row |= {"score": None, "panel": "llm", "expected": None}
        row |= {f"p_{label}": None for label in labels} | {"label_mass": None}
        template = self._protocol.template("rate")
        cells = {name: text_of(cell) for name, cell in item.items()}
        source = cells.get("source", "")
        try:
            if rubric.needs_source and not source:
                raise _Failed(f"no source: the rubric {rubric.name} needs one")
            reference = await self._reference(template, item, prompt=source, history=[], task=rubric.task)
            values = {"source": source, "output": cells["output"], "reference": reference, "item": cells}
            reply = await self._verdict(template.call(labels, self._run, rubric=rubric, **values))
        except _Failed as failure:
            return row | self._account(failure) | _digest(row, item, template)
        row["score"] = float(reply.label or "nan")
        if shares := _shares(reply):
            row |= {f"p_{label}": shares.get(label, 0.0) for label in labels}
            row |= {"expected": _score(reply), "label_mass": _mass(reply)}
        return row | self._account() | _digest(row, item, template)

    async def compare(self, pair: Mapping[str, Any], order: str) -> Row:
        row: Row = {"pair": pair["pair"], "backbone": self._caller.judge.label, "order": order}
        row |= dict.fromkeys(("verdict", "p_a", "score_a", "score_b", "label_mass"))
        template = self._protocol.template("compare")
        prompt = text_of(pair["prompt"])
        try:
            shared = turns(pair.get("history"), {})
            reference = await self._reference(template, pair, prompt=prompt, history=shared, task="")
            if template.scale:
                row |= await self._each_alone(template, template.scale, pair, prompt=prompt, reference=reference)
            else:
                row |= await self._side_by_side(template, order, pair, prompt=prompt, reference=reference)
        except _Failed as failure:
            return row | self._account(failure) | _digest(row, pair, template)
        return row | self._account() | _digest(row, pair, template)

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

    async def _reference(self, template: Template, row: Mapping[str, Any], **values: Any) -> str:
        """The user's reference, or else the judge's own. All repeats share one."""
        given = text_of(row.get("reference"))
        if given.strip() or "reference" not in template.variables or self._protocol.write is None:
            return given
        if not values["prompt"].strip():
            raise _Failed("no reference: there is no prompt to write one from")
        reply = await self._ask(self._protocol.write.call((), 0, **values))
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
        reply = await self._caller.ask(call)
        if reply.answered:
            self._replies.append(reply)
        return reply

    def _account(self, failure: Exception | None = None) -> Row:
        judge, replies = self._caller.judge, self._replies
        return {
            "protocol": self._protocol.name,
            "run": str(self._run),
            "failure": failure and str(failure),
            "note": "; ".join(sorted(self._notes)) or None,
            "model": judge.model,
            "revision": judge.revision or max((reply.revision or "" for reply in replies), default="") or None,
            "template": self._version,
            "decoding": self._caller.decoding,
            "calls": len(replies),
            "in_tokens": sum(reply.in_tokens for reply in replies),
            "out_tokens": sum(reply.out_tokens for reply in replies),
            "cost": sum(sorted(judge.cost(reply.in_tokens, reply.out_tokens) for reply in replies), 0.0),
        }


def _digest(row: Row, texts: Mapping[str, Any], template: Template) -> Row:
    """A reference that the template never shows is no part of what was judged."""
    shown = texts if "reference" in template.variables else {**texts, "reference": None}
    return {DIGEST: digest_of(row, shown)}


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
