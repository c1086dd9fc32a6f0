"""Requests to an OpenAI-compatible server, through the `openai` client."""

from typing import Any
from urllib.parse import parse_qsl

import openai

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import NotAnswered
from judge_audit.judges.engines.transport import ModelCard, Rejected, Transport
from judge_audit.judges.judge import Judge

_NO_LIST = 501


class Http(Transport):
    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._is_openai = not judge.base_url
        url, _, query = (judge.base_url or "").partition("?")
        is_azure = bool(query) or (self.provider and self.provider.name == "azure")
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=url or None,
            timeout=limits.timeout,
            max_retries=0,
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": self._key} if is_azure else None,
        )

    async def chat(self, body: dict[str, Any]) -> Any:
        return await self.post("chat/completions", body)

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        """Post to a path below the base URL or, if it starts with `/`, beside its `/v1`."""
        root = str(self._client.base_url).rstrip("/").removesuffix("/v1")
        url = root + path if path.startswith("/") else path
        return await self._answer(self._client.post(url, cast_to=object, body={"model": self.model, **body}))

    async def card(self) -> ModelCard:
        if self._is_openai or (self.provider and self.provider.name != "openai"):
            return ModelCard(self.provider.name if self.provider else "openai")
        try:
            cards = (await self._list_models())["data"]
            owner = str(cards[0].get("owned_by", ""))
            # llama.cpp answers to any name with the one model that it has.
            named = [card for card in cards if card.get("id") == self.model]
            if owner == "llamacpp" and len(own := named or cards) == 1 and (meta := own[0].get("meta")):
                return ModelCard(
                    owner, f"{own[0].get('id')} ({meta.get('n_params')} weights, {meta.get('size')} bytes)"
                )
            if any(card.get("owned_by") == "library" for card in cards):  # Ollama names each model's namespace
                return ModelCard("ollama")
            return ModelCard(owner, str(named[0].get("root") or "") if named else "")
        except (Rejected, LookupError, TypeError, AttributeError):
            return ModelCard()

    async def close(self) -> None:
        await self._client.close()

    def fault(self, error: Exception) -> Exception:
        if not isinstance(error, openai.APIStatusError):
            return self.lost(error)
        if error.status_code == _NO_LIST:
            return Rejected(_NO_LIST, "not implemented")
        return self.refusal(error.status_code, error.body, error.response.headers)

    async def _list_models(self) -> Any:
        try:
            return await self._answer(self._client.get("models", cast_to=object))
        except NotAnswered as fault:
            fault.billable = False
            raise
