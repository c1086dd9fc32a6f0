"""Requests to an OpenAI-compatible server. The `openai` client retries them, and honours Retry-After."""

import os
import re
import time
from typing import Any

import openai

from judge_audit.errors import InputError
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, UNAVAILABLE, NotAnswered
from judge_audit.judges.judge import Judge

_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)
_OVERFLOW = re.compile(r"context.(length|size|window)|maximum (model|prompt) length|too long|reduce the length", re.I)
_REST = 2.0  # seconds in which calls fail at once, after the server was found to be down


class Rejected(NotAnswered):
    """The server will not take this request as it stands."""

    def __init__(self, status: int, message: str) -> None:
        kind = TOO_LONG if status == 413 or _OVERFLOW.search(message) else "rejected"
        super().__init__(f"{kind}: HTTP {status}: {message}")
        self.status = status
        self.too_long = kind == TOO_LONG


class Http:
    """Holds the key, and keeps it out of every message."""

    def __init__(self, judge: Judge, limits: Limits) -> None:
        self.judge = judge
        self._key = os.environ.get(judge.api_key_env, "").strip()
        if not self._key and (judge.base_url is None or judge.api_key_env != "OPENAI_API_KEY"):
            raise InputError(f"Put the API key in the variable {judge.api_key_env}, or give your server's --base-url.")
        if not re.fullmatch("[ -~]*", self._key):
            raise InputError(f"The variable {judge.api_key_env} holds characters that no API key has.")
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=judge.base_url,
            timeout=limits.timeout,
            max_retries=limits.retries,
        )
        self._down_until = 0.0

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        """Post to a path below the base URL or, if it starts with `/`, beside its `/v1`."""
        root = str(self._client.base_url).rstrip("/").removesuffix("/v1")
        url = root + path if path.startswith("/") else path
        return await self._request(self._client.post, url, body={"model": self.judge.model, **body})

    async def owner(self) -> str:
        """Who the server says owns its models. vLLM and llama.cpp name themselves there."""
        try:
            try:
                listed = await self._request(self._client.get, "models", options={"max_retries": 0})
            except NotAnswered as failure:
                if isinstance(failure, Rejected):
                    raise
                self._down_until = 0.0
                listed = await self._request(self._client.get, "models")
            return str(listed["data"][0]["owned_by"])
        except (Rejected, LookupError, TypeError):
            return ""

    async def close(self) -> None:
        await self._client.close()

    def hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    async def _request(self, send: Any, url: str, **parts: Any) -> Any:
        down = f"{UNAVAILABLE}: no connection to {self._client.base_url}"
        if time.monotonic() < self._down_until:
            raise NotAnswered(down)
        try:
            return await send(url, cast_to=object, **parts)
        except openai.APIStatusError as error:
            status = error.status_code
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            # A server that refuses a key often quotes a part of it.
            message = "the key was refused" if status == 401 else " ".join(self.hide_key(str(said)).split())[:300]
            if status in _PASSING or status > 501:
                raise NotAnswered(f"{UNAVAILABLE}: HTTP {status}: {message}") from None
            raise Rejected(status, message) from None
        except openai.APITimeoutError:
            raise NotAnswered(f"{UNAVAILABLE}: the request timed out") from None
        except openai.APIConnectionError:
            self._down_until = time.monotonic() + _REST
            raise NotAnswered(down) from None
        except (openai.APIError, ValueError, RecursionError):
            raise NotAnswered(f"{UNAVAILABLE}: the server's answer is not JSON") from None
