"""Requests to an OpenAI-compatible server. The `openai` client retries them, and honours Retry-After."""

import os
import re
import time
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from judge_audit.errors import InputError
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, UNAVAILABLE, NotAnswered
from judge_audit.judges.judge import Judge

_OVERFLOW = re.compile(r"context.(length|size|window)|maximum (model|prompt) length|too long|reduce the length", re.I)
_REST = 2.0  # seconds in which calls fail at once, after the server was found to be down
_LONGEST_WAIT = 120  # seconds; the client gives up on a longer Retry-After


class Rejected(NotAnswered):
    """The server will not take this request as it stands."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.too_long = status == 413 or (status in (400, 422) and bool(_OVERFLOW.search(message)))
        super().__init__(f"{TOO_LONG if self.too_long else 'rejected'}: HTTP {status}: {message}")


class Disconnected(NotAnswered):
    """There is no connection to the server."""


class ModelCard(NamedTuple):
    owner: str = ""  # vLLM and llama.cpp name themselves here
    weights: str = ""  # what stands behind the judge's name, where the server tells


def key_variable(judge: Judge) -> str | None:
    """The variable that holds the judge's key. Unasked, OpenAI's key goes to no other company's server."""
    trusted = {None, "api.openai.com", "localhost", "127.0.0.1", "::1"}
    trusted.add(urlsplit(os.environ.get("OPENAI_BASE_URL", "")).hostname)
    return judge.api_key_env or ("OPENAI_API_KEY" if urlsplit(judge.base_url or "").hostname in trusted else None)


class Http:
    """Holds the key, and keeps it out of every message."""

    def __init__(self, judge: Judge, limits: Limits) -> None:
        self._model = judge.model
        variable = key_variable(judge)
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if not self._key and (judge.api_key_env or not judge.base_url):
            raise InputError(f"Put the API key in the variable {variable}.")
        if not re.fullmatch("[ -~]*", self._key):
            raise InputError(f"The variable {variable} holds characters that no API key has.")
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none", base_url=judge.base_url, timeout=limits.timeout, max_retries=limits.retries
        )
        self._answered_at = 0.0
        self._resting = (0.0, "")  # until when nothing is sent, and why

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        """Post to a path below the base URL or, if it starts with `/`, beside its `/v1`."""
        root = str(self._client.base_url).rstrip("/").removesuffix("/v1")
        url = root + path if path.startswith("/") else path
        return await self._request(self._client.post, url, body={"model": self._model, **body})

    async def card(self) -> ModelCard:
        """What the server's list of models says."""
        try:
            cards = (await self._list_models())["data"]
            owner = str(cards[0].get("owned_by", ""))
            # llama.cpp answers to any name with the one model that it has.
            named = [card for card in cards if card.get("id") == self._model]
            if owner == "llamacpp" and len(own := named or cards) == 1 and (meta := own[0].get("meta")):
                return ModelCard(
                    owner, f"{own[0].get('id')} ({meta.get('n_params')} weights, {meta.get('size')} bytes)"
                )
            return ModelCard(owner, str(named[0].get("root") or "") if named else "")
        except (Rejected, LookupError, TypeError, AttributeError):
            return ModelCard()

    async def close(self) -> None:
        await self._client.close()

    def hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    async def _list_models(self) -> Any:
        """The client would retry a 501, with which a server says that it has no such list."""
        try:
            return await self._client.get("models", cast_to=object, options={"max_retries": 0})
        except (openai.APIError, ValueError) as error:
            if getattr(error, "status_code", None) == 501:
                return None
        return await self._request(self._client.get, "models")

    async def _request(self, send: Any, url: str, **parts: Any) -> Any:
        began = time.monotonic()
        if began < self._resting[0]:
            raise NotAnswered(self._resting[1])
        try:
            answer = await send(url, cast_to=object, **parts)
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APITimeoutError:
            raise NotAnswered(f"{UNAVAILABLE}: the request timed out") from None
        except openai.APIConnectionError:
            reason = f"{UNAVAILABLE}: no connection to {self._client.base_url}"
            if self._answered_at < began:  # it is the server, and not this one request
                self._resting = (time.monotonic() + _REST, reason)
            raise Disconnected(reason) from None
        except (openai.APIError, ValueError, RecursionError):
            raise NotAnswered(f"{UNAVAILABLE}: the server's answer is not JSON") from None
        self._answered_at = time.monotonic()
        return answer

    def _refusal(self, error: openai.APIStatusError) -> NotAnswered:
        status = error.status_code
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        # A server that refuses a key often quotes a part of it.
        message = "the key was refused" if status == 401 else " ".join(self.hide_key(str(said)).split())[:300]
        if status < 500 and status not in (408, 409, 429):
            return Rejected(status, message)
        reason = f"{UNAVAILABLE}: HTTP {status}: {message}"
        wait = error.response.headers.get("retry-after", "")
        if wait.isdecimal() and float(wait) > _LONGEST_WAIT:
            self._resting = (time.monotonic() + float(wait), reason)
        return NotAnswered(reason)
