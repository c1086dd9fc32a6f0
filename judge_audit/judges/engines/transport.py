"""What every way of reaching a server shares: the key, the deadline, and what a refusal means."""

import asyncio
import email.utils
import os
import re
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from judge_audit.errors import InputError, option
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, UNAVAILABLE, NotAnswered
from judge_audit.judges.engines.base import Disconnected
from judge_audit.judges.hub import causes
from judge_audit.judges.judge import Judge
from judge_audit.judges.providers import LOOPBACK, OPENAI, provider_of

_OVERFLOW = re.compile(
    r"context.(length|size|window)|maximum (model|prompt) length|too long|reduce the length|input token count", re.I
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit", re.I)
_BAD_KEY = re.compile(r"API key not valid|security token included in the request is invalid", re.I)
_CREDIT_WAIT = 300.0  # seconds before a service asks again whether the account has been topped up
_TURNED_AWAY = (409, 429, 503, 529)  # the server began no work


class Rejected(NotAnswered):
    """The server will not take this request as it stands."""

    def __init__(self, status: int, message: str, billable: bool = False) -> None:
        self.status = status
        self.too_long = status == 413 or (status in (400, 422) and bool(_OVERFLOW.search(message)))
        super().__init__(f"{TOO_LONG if self.too_long else 'rejected'}: HTTP {status}: {message}", billable=billable)


class ModelCard(NamedTuple):
    owner: str = ""  # vLLM and llama.cpp name themselves here
    weights: str = ""  # what stands behind the judge's name, where the server tells


def key_variable(judge: Judge) -> str | None:
    """The variable that holds the judge's key, if it may be sent where the judge is."""
    return judge.api_key_env or (provider_of(judge.model)[0] or OPENAI).key_variable(judge.base_url)


class Transport(ABC):
    """Sends one request at a time, with no retry of its own, and keeps the key out of every message."""

    def __init__(self, judge: Judge, limits: Limits) -> None:
        self.provider, self.model = provider_of(judge.model)
        self.address = judge.base_url or (self.provider or OPENAI).name
        self._timeout = limits.timeout
        variable = key_variable(judge)
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if not self._key and (judge.api_key_env or self._needs_key(judge)):
            raise InputError(f"Put the API key in the variable {variable}." if variable else _not_sent(judge))
        if not re.fullmatch("[ -~]*", self._key):
            raise InputError(f"The variable {variable} holds characters that no API key has.")

    @abstractmethod
    async def chat(self, body: dict[str, Any]) -> Any:
        """A chat completion, asked for and answered in OpenAI's format."""

    @abstractmethod
    async def card(self) -> ModelCard:
        """What the server says that it is."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def fault(self, error: Exception) -> Exception:
        """What an error of the client's means."""

    def hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def refusal(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> NotAnswered:
        """What an error from the server means for the call, and whether to try again."""
        body = body[0] if isinstance(body, list) and body else body
        body = body.get("error", body) if isinstance(body, dict) else body
        said = body.get("message", body) if isinstance(body, dict) else body
        message = " ".join(self.hide_key(str(said)).split())[:300]
        if status == 401 or _BAD_KEY.search(message):
            return Rejected(401, "the key was refused")  # such a message often quotes a part of the key
        if _NO_CREDIT.search(str(body)):
            reason = f"{UNAVAILABLE}: the account is out of quota or credit, so no more was sent. {message}"
            return NotAnswered(reason, wait=_CREDIT_WAIT)
        if 400 <= status < 500 and status not in (408, *_TURNED_AWAY):
            return Rejected(status, message)
        reason = f"{UNAVAILABLE}: HTTP {status}: {message}"
        return NotAnswered(reason, billable=status not in _TURNED_AWAY, wait=_asked_wait(headers or {}))

    def lost(self, error: Exception) -> NotAnswered:
        """The fault of a request that got no HTTP status. One that reached the server may be billed."""
        chain = causes(error)
        names = " ".join(type(each).__name__ for each in chain)
        if "ConnectError" in names or any(isinstance(e, ConnectionRefusedError | socket.gaierror) for e in chain):
            return Disconnected(f"{UNAVAILABLE}: no connection to {self.address}", wait=0)
        if "Timeout" in names:
            return NotAnswered(f"{UNAVAILABLE}: the request timed out", billable=True, wait=0)
        if re.search("Connect|Protocol|ReadError", names):
            return Disconnected(f"{UNAVAILABLE}: no connection to {self.address}", billable=True, wait=0)
        return NotAnswered(
            f"{UNAVAILABLE}: the server's answer cannot be read ({type(chain[-1]).__name__})", billable=True, wait=0
        )

    async def _answer(self, request: Awaitable[Any]) -> Any:
        """The clients' own time-outs start again with each byte, so the deadline is kept here."""
        try:
            async with asyncio.timeout(self._timeout):
                return await request
        except Exception as error:
            raise self.fault(error) from None

    def _needs_key(self, judge: Judge) -> bool:
        if self.provider is None:
            return not judge.base_url
        is_here = urlsplit(judge.base_url or "").hostname in LOOPBACK
        return self.provider.name not in ("ollama", "bedrock") and (self.provider.native or not is_here)


def _not_sent(judge: Judge) -> str:
    return f"No key is sent to {judge.base_url} unasked. Name its variable with {option('api_key_env')}."


def _asked_wait(headers: Mapping[str, str]) -> float:
    """Retry-After is a number of seconds or a date. Zero leaves the wait to the caller."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", asked := headers.get(name, "")):
            return float(asked) * unit
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date else 0
