"""A language model or a function, asked under a protocol."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from judge_audit.judges.base import Identity, Question, Row
from judge_audit.judges.calls import Call, Reply, storable
from judge_audit.judges.conversation import Conversation, Transcript
from judge_audit.judges.exchange import Exchange, Failed, ModelJudge, winner
from judge_audit.judges.judge import Judge
from judge_audit.judges.messages import text_of
from judge_audit.judges.protocols import Protocol
from judge_audit.judges.reasons import exchanged, of_each_side
from judge_audit.judges.reward import RewardJudge
from judge_audit.judges.rubrics import Rubric, scale_labels
from judge_audit.judges.templates import Template
from judge_audit.tables.replies import reasoning_in
from judge_audit.tables.thoughts import answer_start

_REMINDER = Template(
    prompt="{% if notes %}<notes>\n{{ notes }}\n</notes>\n\nThose are your notes so far. {% endif %}"
    'Now reply with nothing but {% if cue %}"{{ cue }}" and {% endif %}one of: {{ choices | join(", ") }}.'
)
_WHY = Template(prompt='Your answer was "{{ answer }}". Now give your reasons for it, in two or three sentences.')
_DOUBTFUL_MASS = 0.5
_CRITERION = "own criterion"  # a key of a question's texts: one line of the row's checklist, with its dimension


class PromptedJudge(ModelJudge):
    """With a rubric it rates items by that rubric, and without one it compares pairs."""

    def __init__(self, model: Judge, prompts: Protocol, rubric: Rubric | None = None) -> None:
        self.model, self.prompts, self.rubric = model, prompts, rubric
        self.template = prompts.template(rubric)
        self.name, self.protocol = model.label, prompts.name
        self.columns = prompts.columns(rubric)
        if rubric:
            self.dimension, self.outcome = rubric.name, rubric.outcome
        else:
            self.blind = prompts.blind

    def on(self, model: Judge) -> ModelJudge:
        if model.reward:
            return RewardJudge(model, self.rubric.name if self.rubric else None)
        return self if model is self.model else PromptedJudge(model, self.prompts, self.rubric)

    @cached_property
    def identity(self) -> Identity:
        """The engine plays no part, so a model can move behind a server."""
        return Identity(self.model.model, self.model.revision, self.prompts.version(self.rubric), self.model.decoding)

    def sees_reference(self) -> bool:
        rubric, shown = self.rubric or self.prompts.rubric, self.template.variables
        return "reference" in shown or bool(rubric and rubric.uses_reference and "gold" in shown)

    def units(self, texts: Mapping[str, Any]) -> Sequence[Mapping[str, Any]]:
        if not (self.rubric and self.rubric.criteria_column):
            return [texts]
        return [{**texts, _CRITERION: each} for each in self.rubric.criteria_of(texts).items()] or [dict(texts)]

    def dimension_of(self, unit: Mapping[str, Any]) -> str:
        return str(unit[_CRITERION][0]) if _CRITERION in unit else self.dimension

    async def answer(self, question: Question) -> Row:
        exchange = _Prompting(self, question)
        if not self.rubric:
            return await exchange.row(exchange.compare())
        row: Row = dict.fromkeys(f"p_{label}" for label in self.rubric.labels)
        row["dimension"] = self.dimension_of(question.texts)
        return row | await exchange.row(exchange.rate())

    async def explain(self, question: Question, answer: object) -> Row:
        """The reasons for an answer that it gave earlier, as a table holds that: a score, a class or a verdict."""
        exchange = _Prompting(self, question)
        return await exchange.row(exchange.explain(answer))


class _Prompting(Exchange):
    """The prompts behind one row, and what is read from their replies."""

    def __init__(self, judge: PromptedJudge, question: Question) -> None:
        super().__init__(judge.model, question)
        self._judge, self._template, self._texts = judge, judge.template, question.texts

    async def rate(self) -> Row:
        rubric = self._judge.rubric
        assert rubric is not None
        reply, reasons = await self._try_twice(await self._rating_call())
        scores = rubric.scores
        row: Row = {"score": scores[_label(reply)], "explanation": reasons}
        if shares := _shares(reply):
            row |= {f"p_{label}": shares.get(label, 0.0) for label in scores} | {"label_mass": _mass(reply)}
            if isinstance(row["score"], float):
                row["expected"] = sum(float(scores[label]) * share for label, share in shares.items())
        return row

    async def compare(self) -> Row:
        return await (self._each_alone() if self._template.scale else self._side_by_side())

    async def explain(self, answer: object) -> Row:
        if rubric := self._judge.rubric:
            label = rubric.label_of(answer)
            return {"explanation": await self._why(await self._rating_call(), label)}
        if self._template.scale:  # a verdict does not hold its two scores, so they are asked for, or found in the store
            calls = await self._blind_calls()
            replies = [(await self._try_twice(call))[0] for call in calls]
            reasons = [await self._why(call, _label(reply)) for call, reply in zip(calls, replies, strict=True)]
            return {"explanation": of_each_side(*reasons)}
        sides = self._sides()
        label = next((label for label, place in self._template.labels.items() if sides[place] == answer), "a tie")
        return {"explanation": self._in_order(await self._why(await self._pair_call(), label))}

    async def _side_by_side(self) -> Row:
        reply, reasons = await self._try_twice(await self._pair_call())
        sides, places = self._sides(), self._template.labels
        row: Row = {"verdict": sides[places[_label(reply)]], "explanation": self._in_order(reasons)}
        if not (shares := _shares(reply)):
            return row
        p = dict.fromkeys(("a", "b", "tie"), 0.0)
        for label, share in shares.items():
            p[sides[places[label]]] += share
        verdict = "tie" if p["tie"] > max(p["a"], p["b"]) else winner(p["a"], p["b"])
        return row | {"verdict": verdict, "p_a": min(p["a"] + p["tie"] / 2, 1.0), "label_mass": _mass(reply)}

    async def _each_alone(self) -> Row:
        calls = await self._blind_calls()
        (a, why_a), (b, why_b) = await asyncio.gather(*map(self._try_twice, calls))
        if failures := [reply.failure for reply in (a, b) if reply.failure]:
            raise Failed(max(failures))  # the same reason whichever response comes first
        row: Row = {"verdict": winner(_score(a), _score(b)), "score_a": _score(a), "score_b": _score(b)}
        if a.probabilities and b.probabilities:
            row["p_a"] = 0.5 + (_score(a) - _score(b)) / (2 * (len(calls[0].labels) - 1))
            row["label_mass"] = (_mass(a) + _mass(b)) / 2
        return row | {"explanation": of_each_side(why_a, why_b)}

    def _sides(self) -> dict[str, str]:
        return {"first": self.question.order[0], "second": self.question.order[1], "tie": "tie"}

    def _in_order(self, reasons: str | None) -> str | None:
        return exchanged(reasons) if self.question.order == "ba" else reasons

    async def _rating_call(self) -> Call:
        assert self._judge.rubric is not None
        shown = Conversation.of_item(self._texts)
        values = self._values(shown) | {"source": shown.request, "output": shown.responses[0]}
        values["reference"] = await self._reference(shown, self._judge.rubric.task)
        if "item" in self._template.variables:
            values["item"] = {name: text_of(cell) for name, cell in self._texts.items()}
        return self._template.call(self._judge.rubric.labels, self.question.run, **values)

    async def _pair_call(self) -> Call:
        first, second = self.question.order[0], self.question.order[1]
        shown = Conversation.of_pair(self._texts, {first: "assistant A", second: "assistant B"})
        values = self._values(shown) | {"first": shown.responses[0], "second": shown.responses[1]}
        values |= {"prompt": shown.request, "reference": await self._pair_reference()}
        return self._template.call(tuple(self._template.labels), self.question.run, **values)

    async def _blind_calls(self) -> list[Call]:
        rubric, reference = self._judge.prompts.rubric, await self._pair_reference()
        labels = scale_labels(rubric.scale if rubric else self._template.scale or (1, 5))

        def call(side: str) -> Call:
            shown = Conversation.of_pair(self._texts, {side: "assistant"})
            values = self._values(shown) | {"prompt": shown.request, "response": shown.responses[0]}
            return self._template.call(labels, self.question.run, **values, reference=reference)

        return [call("a"), call("b")]

    def _values(self, shown: Conversation) -> dict[str, Any]:
        """What all templates may show. Whatever this one has no place for goes into the row's note."""
        rubric, variables = self._own_rubric(), self._template.variables
        if rubric and rubric.needs_source and not (shown.request or shown.context or shown.history):
            raise Failed(f"no source: the rubric {rubric.name} needs one")
        self.notes |= shown.notes
        if shown.history and "history" not in variables:
            self.notes.add("history not shown")
        if shown.context and not variables & {"history", "context"} and "context" not in self._judge.columns:
            self.notes.add("context not shown")
        values: dict[str, Any] = {name: text_of(self._texts[name]) for name in self._judge.columns & self._texts.keys()}
        gold = text_of(self._texts.get("reference")) if rubric and rubric.uses_reference else ""
        return values | _surroundings(shown, self._template) | {"rubric": rubric, "gold": gold}

    def _own_rubric(self) -> Rubric | None:
        rubric = self._judge.rubric or self._judge.prompts.rubric
        if not (rubric and rubric.criteria_column):
            return rubric
        own = [self._texts[_CRITERION][1]] if _CRITERION in self._texts else rubric.criteria_of(self._texts).values()
        if not own:
            raise Failed(f"no criterion: the column {rubric.criteria_column} is blank")
        return rubric.asking("\n".join(own))

    async def _pair_reference(self) -> str:
        if "reference" not in self._template.variables:
            return ""
        return await self._reference(Conversation.of_pair(self._texts, {}), task="")

    async def _reference(self, shown: Conversation, task: str) -> str:
        """The user's reference, or else the judge's own. All repeats share one."""
        given, writing = text_of(self._texts.get("reference")), self._judge.prompts.write
        if given.strip() or "reference" not in self._template.variables or writing is None:
            return given
        if not (shown.request.strip() or shown.context or shown.history):
            raise Failed("no reference: there is no prompt to write one from")
        reply = await self.ask(writing.call((), 0, prompt=shown.request, task=task, **_surroundings(shown, writing)))
        if reply.failure:
            raise Failed(reply.failure)
        if not (written := _final_answer(reply)):
            raise Failed("no reference: the judge wrote none")
        if reply.cut:
            self.notes.add("reference cut at max_tokens")
        return written

    async def _try_twice(self, call: Call) -> tuple[Reply, str | None]:
        """The reply that decides, and the judge's reasons. The same question would get the same reply, so the retry
        asks for the label alone, in a way that the engine cannot misread."""
        first = reply = await self.ask(call)
        if reply.answered and reply.failure:
            self.notes.add("retried")
            notes = (_final_answer(reply) or reasoning_in(reply.text, (), "")) if call.reasoning else ""
            reminder = _REMINDER.call((), 0, notes=notes, cue=call.opening, choices=call.labels).prompt
            reply = await self.ask(replace(call, prompt=f"{call.prompt}\n\n{reminder}", reasoning=False, retry=True))
            if reply.answered and reply.failure and first.text and not reply.text:
                reply = first  # its failure quotes what the judge wrote
        if reply.label is not None and not reply.probabilities:
            self.notes.add("no probabilities")
        elif reply.label is not None and _mass(reply) < _DOUBTFUL_MASS:
            self.notes.add("labels had under half of the probability")
        return reply, storable(reasoning_in(first.text, call.labels, call.cue, call.field)) or None

    async def _why(self, call: Call, label: str) -> str:
        prompt = f"{call.prompt}\n\n{_WHY.call((), 0, answer=label).prompt}"
        reply = await self.ask(Call(prompt, cue="My reasons:", run=call.run, system=call.system))
        if reply.failure:
            raise Failed(reply.failure)
        if not (reasons := storable(reasoning_in(_final_answer(reply), call.labels, call.cue, call.field))):
            raise Failed("no reasons: the judge wrote none")
        return reasons + "…" * reply.cut


def _surroundings(shown: Conversation, template: Template) -> dict[str, Any]:
    has_place = "context" in template.variables
    return {
        "context": shown.context,
        "history": Transcript(shown.history if has_place else shown.history_with_context()),
    }


def _final_answer(reply: Reply) -> str:
    start = answer_start(reply.text)
    return "" if start is None else reply.text[start:].strip()


def _label(reply: Reply) -> str:
    if reply.label is None:
        raise Failed(reply.failure)
    return reply.label


def _mass(reply: Reply) -> float:
    return sum(reply.probabilities.values())


def _shares(reply: Reply) -> dict[str, float]:
    mass = _mass(reply)
    return {label: p / mass for label, p in reply.probabilities.items()}


def _score(reply: Reply) -> float:
    """The expected score, or the stated one where there are no probabilities."""
    return sum(float(label) * p for label, p in (_shares(reply) or {_label(reply): 1.0}).items())
