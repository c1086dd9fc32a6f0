"""Chat completions, with the likeliest tokens where the server lists them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judge_audit.errors import InputError, option
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, Call, NotAnswered, Reply, decide, rough_tokens
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.http import Http, Rejected
from judge_audit.judges.engines.top_tokens import Step, label_probabilities
from judge_audit.judges.judge import Judge
from judge_audit.judges.replies import NoVerdict, find_verdict

# Servers that can continue a reply that we begin, and what they need for that.
_CONTINUING: dict[str, dict[str, bool]] = {
    "llamacpp": {},
    "vllm": {"continue_final_message": True, "add_generation_prompt": False},
}


class ChatServer(Engine):
    """Learns from the server's refusals how many top tokens it gives, and what it calls `max_tokens`."""

    def __init__(self, judge: Judge, limits: Limits, http: Http, owner: str) -> None:
        super().__init__(judge, limits)
        self._http = http
        self._owner = owner
        self._top = 0 if judge.logprobs == "none" else 20
        self._reply_tokens_field = "max_completion_tokens" if owner == "openai" else "max_tokens"

    def reply_tokens(self, call: Call) -> int:
        if self._begins(call):
            return min(self.brief, 1 + max(map(len, call.labels)))
        if call.retry:  # it may be a model that always thinks
            return self.judge.reply_tokens
        return super().reply_tokens(call)

    async def reply(self, call: Call) -> Reply:
        answer = await self._complete(call)
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        text = self._http.hide_key(_text(choice["message"]))
        in_tokens = int(usage.get("prompt_tokens") or rough_tokens(call.prompt))
        out_tokens = int(usage.get("completion_tokens") or rough_tokens(text))
        if 2000 <= in_tokens < 0.9 * len(call.prompt.split()):
            raise NotAnswered(f"{TOO_LONG}: the server cut the prompt to {in_tokens:,} tokens")
        steps = (choice.get("logprobs") or {}).get("content") or []
        if self._begins(call):
            probabilities = label_probabilities(steps, 0, call.labels)
            reply = decide(call, call.cue + text.removeprefix(call.cue), probabilities)
        else:
            reply = decide(call, text, {}, cut=choice.get("finish_reason") == "length")
            reply = decide(call, text, _at_verdict(call, reply, steps), cut=reply.cut)
        return replace(reply, in_tokens=in_tokens, out_tokens=out_tokens, revision=str(answer.get("model") or ""))

    def _begins(self, call: Call) -> bool:
        """Whether to begin the reply with the cue, so that its next token is the label."""
        return self._owner in _CONTINUING and bool(call.cue) and not call.writes and not self.judge.thinking

    async def _complete(self, call: Call) -> Any:
        body = self._body(call)
        try:
            return await self._http.post("chat/completions", body)
        except Rejected as refusal:
            said = str(refusal).lower()
            if refusal.too_long:
                raise
            if "logprobs" in said:
                self._top = min(self._top, 5 if body.get("top_logprobs", 0) > 5 else 0)
            elif "max_completion_tokens" in said:
                self._reply_tokens_field = "max_completion_tokens"
            elif "temperature" in said and "support" in said:
                raise InputError(f"The request was {refusal} Try {option('temperature', 1)}.") from None
            if self._body(call) == body:
                raise
        return await self._complete(call)

    def _body(self, call: Call) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": [{"role": "user", "content": call.prompt}]}
        body |= {self._reply_tokens_field: self.reply_tokens(call), "temperature": self.judge.temperature}
        if self.judge.temperature:
            body["seed"] = self.seed(call)
        if call.labels and self._top:
            body |= {"logprobs": True, "top_logprobs": self._top}
        if self._owner in (*_CONTINUING, "sglang"):
            body["chat_template_kwargs"] = {"enable_thinking": self.judge.thinking}
        if self._begins(call):
            space = " " if call.labels[0].isdigit() else ""  # a letter's token holds its space, a digit's does not
            body["messages"].append({"role": "assistant", "content": call.cue + space})
            body |= {"temperature": 0, **_CONTINUING[self._owner]}
        return body | self.judge.options


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content)


def _joined(steps: Sequence[Step]) -> str:
    return "".join(step["token"] for step in steps)


def _at_verdict(call: Call, reply: Reply, steps: Sequence[Step]) -> dict[str, float]:
    """The probabilities at the final verdict, provided that the tokens tell the same story as the text."""
    if reply.label is None:
        return {}
    try:
        found = find_verdict(_joined(steps), call.labels, call.cue, cut=reply.cut)
    except NoVerdict:
        return {}
    probabilities = label_probabilities(steps, found.start, call.labels)
    return probabilities if found.label == reply.label and reply.label in probabilities else {}
