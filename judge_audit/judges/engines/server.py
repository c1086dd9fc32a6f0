"""Any OpenAI-compatible server, by the best path that it offers."""

from judge_audit.errors import InputError
from judge_audit.judges.batching import once
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import UNAVAILABLE, Call, NotAnswered, Reply
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.chat import ChatServer
from judge_audit.judges.engines.http import Http, Rejected, key_variable
from judge_audit.judges.engines.vllm_server import VllmServer
from judge_audit.judges.judge import Judge


class ServerEngine(Engine):
    """Nothing is sent, and no key is needed, until a call misses the store."""

    concurrency = 32

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._http: Http | None = None
        self._path = once(self._choose_path)

    def room(self, call: Call) -> int:
        return self.judge.room if call.retry else super().room(call)

    async def load(self) -> None:
        try:
            await self._path()
        except NotAnswered:
            return  # it is asked again with the next call

    async def reply(self, call: Call) -> Reply:
        try:
            return await (await self._path()).reply(call)
        except Rejected as refusal:
            hints = {
                401: f"Put it in {key_variable(self.judge) or 'a variable, and name that with --api-key-env'}.",
                402: "Check the account's balance.",
                403: "Check what the key may use.",
                404: "Check the model's name, and the base URL, which usually ends in /v1.",
            }
            if refusal.status in hints:
                raise InputError(f"The request was {refusal}. {hints[refusal.status]}") from None
            raise
        except (LookupError, TypeError, AttributeError, ArithmeticError):
            raise NotAnswered(f"{UNAVAILABLE}: the server's answer is not in OpenAI's format") from None

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    async def _choose_path(self) -> Engine:
        self._http = http = self._http or Http(self.judge, self.limits)
        wanted = self.judge.logprobs
        owner = await http.owner() if self.judge.base_url else "openai"
        if wanted == "exact" or (wanted == "auto" and owner == "vllm"):
            exact = VllmServer(self.judge, self.limits, http)
            if await exact.works():
                return exact
            if wanted == "exact":
                raise InputError("The server does not return chosen tokens' probabilities. Use --logprobs top.")
        return ChatServer(self.judge, self.limits, http, owner)
