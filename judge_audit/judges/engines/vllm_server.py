"""The exact path of `vllm serve`: token ids in, and the log-probabilities of chosen tokens out."""

import re
from dataclasses import replace
from typing import Any

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import UNAVAILABLE, Call, NotAnswered, Reply, decide_scored
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.http import Http
from judge_audit.judges.engines.spellings import Tokens
from judge_audit.judges.engines.tokens import TokenEngine, Written
from judge_audit.judges.engines.top_tokens import MISSING
from judge_audit.judges.engines.transport import Rejected
from judge_audit.judges.judge import Judge
from judge_audit.judges.templates import CONTROL, defuse

_CONTROL = re.compile(rf"{CONTROL}|\[(?:CLS|SEP|PAD|MASK)\]")
_NO_DEFAULTS = {"top_p": 1, "top_k": 0, "repetition_penalty": 1}  # the server would take the model's own


class VllmServer(TokenEngine):
    """The server applies its own chat template and tokenizer, so no file of the model is needed here."""

    def __init__(self, judge: Judge, limits: Limits, http: Http) -> None:
        super().__init__(judge, limits)
        self._http = http
        self._options: dict[str, Any] = dict(judge.options)
        self._chat_options = self._options.pop("chat_template_kwargs", {})
        self._takes_options = self._takes_system = True

    async def works(self) -> bool:
        """Servers ignore fields that they do not know, so ask for two unlikely tokens and see."""
        try:
            return None not in await self._chosen(await self.chat(Call("?"), False), (10, 11))
        except (Rejected, LookupError, TypeError):
            return False

    async def chat(self, call: Call, thinking: bool) -> Tokens:
        takes_options, takes_system = self._takes_options, self._takes_system or not call.system
        messages = call.messages if takes_system else Call(call.text).messages
        options = {"chat_template_kwargs": {"enable_thinking": thinking, **self._chat_options}} if takes_options else {}
        try:
            answer = await self._http.post(
                "/tokenize", {"messages": messages, "add_generation_prompt": True, **options}
            )
        except Rejected as refusal:
            if takes_options and "chat_template" in str(refusal):  # Mistral's own tokenizer takes none
                self._takes_options = False
            elif call.system and takes_system and "role" in str(refusal).lower():
                self._takes_system = False
            else:
                raise
            return await self.chat(call, thinking)
        self.context = answer["max_model_len"]
        return tuple(answer["tokens"])

    async def encode(self, text: str) -> Tokens:
        if not text:
            return ()
        return tuple((await self._http.post("/tokenize", {"prompt": text, "add_special_tokens": False}))["tokens"])

    async def decode(self, tokens: Tokens) -> str:
        return str((await self._http.post("/detokenize", {"tokens": tokens}))["prompt"])

    async def read(self, tokens: Tokens, wanted: Tokens) -> list[float]:
        found = [logprob for logprob in await self._chosen(tokens, wanted) if logprob is not None]
        if len(found) < len(wanted):
            raise NotAnswered(
                f"{UNAVAILABLE}: the labels did not come back. Is another client asking for top-k?", wait=0
            )
        return found

    async def write(self, tokens: Tokens, room: int, seed: int) -> Written:
        sampling = {"max_tokens": room, "temperature": self.judge.sampling_temperature, "seed": seed, **_NO_DEFAULTS}
        asked = {"prompt": tokens, "return_token_ids": True, **sampling, **self._options}
        choice = (await self._http.post("completions", asked))["choices"][0]
        new, cut = tuple(choice["token_ids"]), choice["finish_reason"] == "length"
        has_end = not cut and not isinstance(choice.get("stop_reason"), str)
        return Written(new[:-1] if has_end else new, len(new), cut)

    async def _chosen(self, tokens: Tokens, wanted: Tokens) -> list[float | None]:
        asked = {"logprobs": 1, "logprob_token_ids": wanted, "return_tokens_as_token_ids": True}
        answer = await self._http.post("completions", {"prompt": tokens, "max_tokens": 1, "temperature": 0, **asked})
        top = answer["choices"][0]["logprobs"]["top_logprobs"][0]
        logprobs = [top.get(f"token_id:{token}", MISSING) for token in wanted]
        return [None if logprob is None or logprob <= MISSING else logprob for logprob in logprobs]


class VllmClassifier(Engine):
    """A sequence classifier on `vllm serve`. The server does not list its classes, so they go by their numbers."""

    def __init__(self, judge: Judge, limits: Limits, http: Http) -> None:
        super().__init__(judge, limits)
        self._http = http
        self._has_template = True

    async def reply(self, call: Call) -> Reply:
        *before, response = (defuse(text, _CONTROL) for text in [*(text for _, text in call.chat), call.prompt])
        raw = {"use_activation": False, **self.judge.engine_options}
        if self._has_template:
            turns = [*zip((role for role, _ in call.chat), before, strict=True)] or [("user", "")]
            messages = [{"role": role, "content": text} for role, text in [*turns, ("assistant", response)]]
            try:
                answer = await self._http.post("/classify", {"messages": messages, **raw})
            except Rejected as refusal:
                if "chat template" not in str(refusal):
                    raise
                self._has_template = False
                return await self.reply(call)
        elif before:
            answer = await self._http.post("/score", {"queries": "\n\n".join(before), "documents": response, **raw})
        else:
            answer = await self._http.post("/classify", {"input": response, **raw})
        (result,) = answer["data"]
        logits = {
            f"LABEL_{place}": float(logit) for place, logit in enumerate(result.get("probs") or [result["score"]])
        }
        return replace(decide_scored(logits), in_tokens=answer["usage"]["prompt_tokens"])
