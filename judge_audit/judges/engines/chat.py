"""Chat completions, with the likeliest tokens where the server lists them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import UNAVAILABLE, Call, NotAnswered, Reply, decide, decide_unwritten, rough_tokens
from judge_audit.judges.engines.base import Engine, NeedsRoom
from judge_audit.judges.engines.top_tokens import Step, label_probabilities
from judge_audit.judges.engines.transport import Rejected, Transport
from judge_audit.judges.judge import THINKING_TOKENS, Judge
from judge_audit.tables.replies import NoVerdict
from judge_audit.tables.thoughts import THINK, answer_start

# Servers that can continue a reply that we begin, and what they need for that.
_CONTINUING: dict[str, dict[str, bool]] = {
    "llamacpp": {},
    "vllm": {"continue_final_message": True, "add_generation_prompt": False},
}
_NATIVE = ("anthropic", "gemini", "bedrock")
_OUT_OF_ROOM = "could not finish the message"
_REFUSE_LONG_PROMPTS = ("openai", "azure", *_NATIVE, *_CONTINUING)
# What a request can do without, by the words with which servers refuse each.
_DISPENSABLE = {
    "temperature": "temperature",
    "seed": "seed",
    "reasoning_effort": "reasoning.?effort|thinking",
    "chat_template_kwargs": "chat_template",
    "system": "system (role|message|prompt|instruction)|'system'|developer instruction|roles must alternate",
    "begun": "prefill|continue_final_message",
    "response_format": "",  # servers refuse this in too many ways to list
}


@dataclass(frozen=True)
class _Dialect:
    """What a server has shown that it takes."""

    top: int
    room_field: str
    without: frozenset[str] = frozenset()

    def after(self, refusal: str) -> list["_Dialect"]:
        """The changes that might meet a refusal, likeliest first."""
        changes = [replace(self, top=5 if self.top > 5 else 0)] * ("logprobs" in refusal)
        if "max_completion_tokens" in refusal:
            other = "max_tokens" if self.room_field != "max_tokens" else "max_completion_tokens"
            changes += [replace(self, room_field=other, without=self.without | {"room"})] * ("room" not in self.without)
        named = [name for name, words in _DISPENSABLE.items() if re.search(words, refusal)]
        return changes + [replace(self, without=self.without | {name}) for name in named]


class ChatServer(Engine):
    """Learns from the server's refusals what to leave out, and from its replies whether the model always thinks."""

    def __init__(self, judge: Judge, limits: Limits, transport: Transport, owner: str) -> None:
        super().__init__(judge, limits)
        self._transport, self._owner = transport, owner
        self._dialect = _Dialect(
            top=0 if judge.logprobs == "none" or owner in _NATIVE else 20,
            room_field="max_completion_tokens" if owner in ("openai", "azure") else "max_tokens",
        )
        self._thinks = judge.thinking

    def reply_tokens(self, call: Call) -> int:
        if self._begins(call, self._dialect):
            return min(self.brief, 1 + max(map(len, call.labels)))
        if self._thinks:
            return self.judge.max_tokens or THINKING_TOKENS
        return self.judge.reply_tokens if call.retry else super().reply_tokens(call)

    async def reply(self, call: Call) -> Reply:
        room = self.reply_tokens(call)
        try:
            answer, dialect = await self._complete(call)
        except Rejected as refusal:
            if _OUT_OF_ROOM not in str(refusal).lower():
                raise
            self._require_room(call, room)
            return replace(decide(call, "", {}, cut=True), in_tokens=rough_tokens(call.text), out_tokens=room)
        choice = self._choice(answer)
        text, cut = self._transport.hide_key(_text(choice["message"])), choice.get("finish_reason") == "length"
        in_tokens, out_tokens = _usage(answer.get("usage"))
        steps = (choice.get("logprobs") or {}).get("content") or []
        if self._begins(call, dialect):
            reply = _continued(call, text.removeprefix(call.opening), steps, cut)
        else:
            if cut and _only_thought(text, out_tokens):
                self._require_room(call, room)
            if not (cut or text.strip()):
                raise NotAnswered(f"{UNAVAILABLE}: the server's reply is empty", billable=True, wait=0)
            reply = decide(call, text, _at_verdict(call, text, steps, cut), cut=cut)
        return replace(
            reply,
            in_tokens=in_tokens or rough_tokens(call.text),
            out_tokens=out_tokens or rough_tokens(text),
            counted=bool(in_tokens) and self._owner not in _REFUSE_LONG_PROMPTS,
            revision=str(answer.get("model") or ""),
            note="the server chose the temperature" * ("temperature" in dialect.without),
        )

    def _require_room(self, call: Call, had: int) -> None:
        """The model thought until it ran out of room. From now on it gets as much as a thinking model does."""
        self._thinks = True
        if had < self.reply_tokens(call):
            raise NeedsRoom(f"{UNAVAILABLE}: the model needs room to think", billable=True)

    def _choice(self, answer: Any) -> Any:
        """A gateway that has already sent status 200 reports an error in the body."""
        choice = None if answer.get("error") else answer["choices"][0]
        if choice is None or choice.get("error") or choice.get("finish_reason") == "error":
            error = answer.get("error") or (choice or {}).get("error") or "the provider failed"
            code = error.get("code") if isinstance(error, dict) else None
            raise self._transport.refusal(code if isinstance(code, int) and code >= 400 else 502, error)
        if choice.get("finish_reason") == "content_filter":
            raise Rejected(200, "the provider's content filter stopped the reply", billable=True)
        return choice

    def _begins(self, call: Call, dialect: _Dialect) -> bool:
        """Whether to begin the reply with the cue, so that its next token is the label."""
        can = self._owner in _CONTINUING and "begun" not in dialect.without
        return can and bool(call.opening) and not call.writes and not self.judge.thinking

    async def _complete(self, call: Call) -> tuple[Any, _Dialect]:
        """A change is kept only once it has helped, since a refusal may quote a prompt with any word in it."""
        dialect = self._dialect
        while True:
            body = self._body(call, dialect)
            try:
                answer = await self._transport.chat(body)
            except Rejected as refusal:
                said = str(refusal).lower()
                if _OUT_OF_ROOM in said:  # it took the request
                    self._keep(dialect)
                    raise
                changes = [each for each in dialect.after(said) if self._body(call, each) != body]
                if refusal.too_long or refusal.status in (401, 402, 404) or not changes:
                    raise
                dialect = changes[0]
            else:
                self._keep(dialect)
                return answer, dialect

    def _keep(self, dialect: _Dialect) -> None:
        """Add what one call has learnt to what others have meanwhile."""
        known = self._dialect
        room_field = (known if "room" in known.without else dialect).room_field
        self._dialect = _Dialect(min(known.top, dialect.top), room_field, known.without | dialect.without)

    def _body(self, call: Call, dialect: _Dialect) -> dict[str, Any]:
        judge = self.judge
        messages = replace(call, prompt=call.text, system="").messages if "system" in dialect.without else call.messages
        wishes: dict[str, Any] = {"temperature": judge.sampling_temperature}
        if judge.sampling_temperature and self._owner not in ("anthropic", "bedrock"):
            wishes["seed"] = self.seed(call)
        if call.labels and dialect.top:
            wishes |= {"logprobs": True, "top_logprobs": dialect.top}
        if self._owner in (*_CONTINUING, "sglang"):
            wishes["chat_template_kwargs"] = {"enable_thinking": judge.thinking}
        if self._owner == "ollama" and not judge.thinking:
            wishes["reasoning_effort"] = "none"
        elif self._owner in _NATIVE and judge.thinking:
            wishes["reasoning_effort"] = "low"
        if self._begins(call, dialect):
            space = " " * (call.spaced and call.labels[0].isdigit())  # a word's token holds its space, a digit's not
            messages.append({"role": "assistant", "content": call.opening + space})
            wishes |= {"temperature": 0, **_CONTINUING[self._owner]}
        elif call.retry:
            schema = {"name": "verdict", "strict": True, "schema": call.schema()}
            wishes["response_format"] = {"type": "json_schema", "json_schema": schema}
        taken = {name: value for name, value in wishes.items() if name not in dialect.without}
        return {"messages": messages, dialect.room_field: self.reply_tokens(call), **taken, **judge.options}


def _text(message: dict[str, Any]) -> str:
    """The reply, after any thinking that the server has set apart."""
    content = message.get("content") or message.get("refusal") or ""
    thought = message.get("reasoning_content") or message.get("reasoning") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if isinstance(thought, dict):
        thought = thought.get("content") or ""
    return f"{THINK.opening}{thought}{THINK.closing}{content}" if thought else str(content)


def _only_thought(text: str, out_tokens: int) -> bool:
    """Whether a reply's tokens went on thinking, seen or unseen, and not on its answer."""
    start = answer_start(text)
    return start != 0 or not text.strip() or out_tokens > len(text.encode(errors="replace"))


def _usage(usage: object) -> tuple[int, int]:
    """Tokens read and written, or 0 where the server gives no count. Some count thinking only in the total."""
    counts = usage if isinstance(usage, dict) else {}
    read, written, total = (_count(counts.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    return read, max(written, total - read)


def _count(value: object) -> int:
    return int(float(str(value))) if re.fullmatch(r"\d{1,9}(\.\d*)?", str(value)) else 0


def _continued(call: Call, written: str, steps: Sequence[Step], cut: bool) -> Reply:
    """The verdict of a reply that was begun with the cue."""
    if not steps:
        return decide(call, call.opening + written, {}, cut=cut)
    number = re.match(r"\s*(\d+)", written)
    is_off_scale = number and call.labels[0].isdecimal() and number[1] not in call.labels
    probabilities = {} if is_off_scale else label_probabilities(steps, 0, call.labels)
    return decide_unwritten(probabilities, f"{call.opening}{' ' * call.spaced}{written.lstrip()}")


def _at_verdict(call: Call, text: str, steps: Sequence[Step], cut: bool) -> dict[str, float]:
    """The probabilities at the verdict, provided that the tokens tell the same story as the text."""
    if not (call.labels and steps):
        return {}
    try:
        stated, found = call.verdict_in(text, cut), call.verdict_in("".join(step["token"] for step in steps), cut)
    except NoVerdict:
        return {}
    probabilities = label_probabilities(steps, found.start, call.labels)
    return probabilities if found.label == stated.label and stated.label in probabilities else {}
