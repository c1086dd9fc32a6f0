"""Any OpenAI-compatible server, by the best path that it offers."""

from judge_audit.errors import InputError, option
from judge_audit.judges.batching import once
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import UNAVAILABLE, Call, NotAnswered, Reply
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.chat import ChatServer
from judge_audit.judges.engines.http import Disconnected, Http, ModelCard, Rejected, key_variable
from judge_audit.judges.engines.vllm_server import VllmServer
from judge_audit.judges.judge import Judge


class ServerEngine(Engine):
    """Neither the server nor a key is needed until a call misses the store."""

    concurrency = 32

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._http: Http | None = None
        self._forget()

    def reply_tokens(self, call: Call) -> int:
        return self.judge.reply_tokens if call.retry else super().reply_tokens(call)

    async def listed(self) -> str | None:
        try:
            return (await self._card()).weights
        except (NotAnswered, InputError):
            return None  # a call that misses the store meets the same fault, and reports it

    async def load(self) -> None:
        try:
            await self._path()
        except NotAnswered:
            return  # it is asked again with the next call

    async def reply(self, call: Call) -> Reply:
        try:
            return await (await self._path()).reply(call)
        except Rejected as refusal:
            variable = key_variable(self.judge) or f"a variable, and name that with {option('api_key_env')}"
            hints = {
                401: f"Put it in {variable}.",
                402: "Check the account's balance.",
                403: "Check what the key may use.",
                404: "Check the model's name, and the base URL, which usually ends in /v1.",
            }
            if refusal.status in hints:
                raise InputError(f"The request was {refusal}. {hints[refusal.status]}") from None
            raise
        except Disconnected:
            self._forget()  # it may come back with another model, and another tokenizer
            raise
        except (LookupError, TypeError, AttributeError, ArithmeticError):
            raise NotAnswered(f"{UNAVAILABLE}: the server's answer is not in OpenAI's format") from None

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    def _forget(self) -> None:
        self._card = once(self._read_card)
        self._path = once(self._choose_path)

    def _connect(self) -> Http:
        self._http = self._http or Http(self.judge, self.limits)
        return self._http

    async def _read_card(self) -> ModelCard:
        return await self._connect().card() if self.judge.base_url else ModelCard("openai")

    async def _choose_path(self) -> Engine:
        http, wanted, owner = self._connect(), self.judge.logprobs, (await self._card()).owner
        if wanted == "exact" or (wanted == "auto" and owner == "vllm"):
            exact = VllmServer(self.judge, self.limits, http)
            if await exact.works():
                return exact
            if wanted == "exact":
                raise InputError(
                    f"The server does not return chosen tokens' probabilities. Use {option('logprobs', 'top')}."
                )
        return ChatServer(self.judge, self.limits, http, owner)
