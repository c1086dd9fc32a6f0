"""The exact path of `vllm serve`: token ids in, and the log-probabilities of chosen tokens out."""

from typing import Any

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import UNAVAILABLE, NotAnswered
from judge_audit.judges.engines.http import Http, Rejected
from judge_audit.judges.engines.tokens import TokenEngine, Tokens, Written
from judge_audit.judges.engines.top_tokens import MISSING
from judge_audit.judges.judge import Judge

_NO_DEFAULTS = {"top_p": 1, "top_k": 0, "repetition_penalty": 1}  # the server would take the model's own


class VllmServer(TokenEngine):
    """The server applies its own chat template and tokenizer, so no file of the model is needed here."""

    def __init__(self, judge: Judge, limits: Limits, http: Http) -> None:
        super().__init__(judge, limits)
        self._http = http
        self._options: dict[str, Any] = dict(judge.options)
        self._chat_options = self._options.pop("chat_template_kwargs", {})

    async def works(self) -> bool:
        """Servers ignore fields that they do not know, so ask for two unlikely tokens and see."""
        try:
            return None not in await self._chosen(await self.chat("?", False), (10, 11))
        except (Rejected, LookupError, TypeError):
            return False

    async def chat(self, prompt: str, thinking: bool) -> Tokens:
        options = {"enable_thinking": thinking, **self._chat_options}
        body = {"messages": [{"role": "user", "content": prompt}], "chat_template_kwargs": options}
        answer = await self._http.post("/tokenize", {**body, "add_generation_prompt": True})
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
            raise NotAnswered(f"{UNAVAILABLE}: the labels did not come back. Is another client asking for top-k?")
        return found

    async def write(self, tokens: Tokens, room: int, seed: int) -> Written:
        sampling = {"max_tokens": room, "temperature": self.judge.temperature, "seed": seed, **_NO_DEFAULTS}
        answer = await self._http.post("completions", {"prompt": tokens, **sampling, **self._options})
        choice = answer["choices"][0]
        return Written(choice["text"], answer["usage"]["completion_tokens"], choice["finish_reason"] == "length")

    async def _chosen(self, tokens: Tokens, wanted: Tokens) -> list[float | None]:
        asked = {"logprobs": 1, "logprob_token_ids": wanted, "return_tokens_as_token_ids": True}
        answer = await self._http.post("completions", {"prompt": tokens, "max_tokens": 1, "temperature": 0, **asked})
        top = answer["choices"][0]["logprobs"]["top_logprobs"][0]
        logprobs = [top.get(f"token_id:{token}", MISSING) for token in wanted]
        return [logprob if logprob > MISSING else None for logprob in logprobs]
