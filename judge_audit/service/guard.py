"""What every request passes before and after its endpoint: the key, the limits, and the handling of faults."""

import asyncio
import hmac
import re
import time
import traceback
from collections.abc import Callable, Coroutine
from functools import lru_cache
from typing import Any

import pydantic
import pydantic_core
from fastapi import Request, Response
from fastapi.routing import APIRoute

from judge_audit.service.bodies import Refusal
from judge_audit.service.replica import STORE_PATIENCE, Replica, log
from judge_audit.service.settings import KEY_VARIABLE, is_loopback
from judge_audit.store import StoreError

_STORE_DOWN = "The store does not answer. Try again, with the same Idempotency-Key."
_LONGEST_KEY = 255
_FROM_AFAR = {b"origin", b"forwarded", b"x-forwarded-for", b"x-real-ip", b"via"}  # browsers and proxies add these


class Guarded(APIRoute):
    """A route whose endpoint takes a `Request`, a body and perhaps `idempotency_key`, and returns plain data.

    FastAPI describes it from the signature, but does not parse for it. Its own parsing would read a body of any
    size before the key is checked, quote users' text in errors, and take longer than the rest of a request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model, keyed = self.endpoint.__annotations__["body"], "idempotency_key" in self.endpoint.__annotations__

        async def handle(request: Request) -> Response:
            state, start = request.app.state, time.perf_counter()
            replica: Replica = state.replica
            content = None
            try:
                headers = dict(request.scope["headers"])
                require_access(request, headers)
                if not replica.ready:
                    raise Refusal(503, _STORE_DOWN, retry_after=1)
                async with asyncio.timeout(replica.settings.body_timeout) as clock:
                    content = await _read(request, headers, replica)
                    clock.reschedule(asyncio.get_running_loop().time() + replica.settings.deadline + STORE_PATIENCE)
                    body = _parse(model, content)
                    extra = [_idempotency_key(headers)] if keyed else []
                    response = answer(await self.endpoint(request, body, *extra))
                state.metrics.seconds.labels(self.path).observe(time.perf_counter() - start)
            except Exception as error:
                response = refuse(_as_refusal(error, has_body=content is not None))
            state.metrics.requests[self.path, response.status_code] += 1
            return response

        return handle


def answer(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(pydantic_core.to_json(content), status, headers, "application/json")


def refuse(refusal: Refusal) -> Response:
    headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if refusal.status == 408:
        headers["Connection"] = "close"
    return answer({"detail": str(refusal)}, refusal.status, headers)


def require_access(request: Request, headers: dict[bytes, bytes]) -> None:
    """With keys, one must be presented. Without, the caller must be on this machine, and no web page or proxy."""
    if keys := request.app.state.keys:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not any(hmac.compare_digest(given.strip(), key) for key in keys):
            raise Refusal(401, "Send the service's key in the header `Authorization: Bearer KEY`.")
    elif _is_from_afar(request, headers):
        raise Refusal(403, f"Without a key in {KEY_VARIABLE}, only programs on this machine are served, at localhost.")


def _is_from_afar(request: Request, headers: dict[bytes, bytes]) -> bool:
    """A proxy that adds no header still passes on the name that it was asked by or, as nginx does, speaks HTTP/1.0."""
    address = (request.scope.get("server") or [""])[0]
    host = _without_port(headers.get(b"host", b""))
    is_named_otherwise = bool(address) and host != address and not is_loopback(host)
    is_relayed = not _FROM_AFAR.isdisjoint(headers) or request.scope["http_version"] == "1.0"
    return is_relayed or is_named_otherwise or is_loopback(address) is False


@lru_cache(maxsize=64)
def _without_port(host: bytes) -> str:
    return re.sub(r":\d+\Z", "", host.decode("latin-1").lower()).strip("[]")


async def _read(request: Request, headers: dict[bytes, bytes], replica: Replica) -> bytes:
    """The body. One that comes in a single piece is never held, so stalled uploads cannot keep it out."""
    most, chunks, held = replica.settings.max_body, [], 0
    too_large = int(headers.get(b"content-length", 0)) > most
    try:
        while not too_large:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise Refusal(400, "The body ended early.")
            chunks.append(chunk := message.get("body", b""))
            if not (too_large := held + len(chunk) > most):
                if not message.get("more_body"):
                    return b"".join(chunks)
                held += len(chunk)
                replica.uploads.hold(len(chunk))
    finally:
        replica.uploads.release(held)
    raise Refusal(413, f"The body is over the limit of {most:,} bytes.")


def _parse(model: type[pydantic.BaseModel], body: bytes) -> pydantic.BaseModel:
    try:
        return model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except pydantic.ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(str(part)[:40] for part in fault["loc"][:3]) or "The body"
        raise Refusal(422, f"{where}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}.") from None


def _idempotency_key(headers: dict[bytes, bytes]) -> str | None:
    key = headers.get(b"idempotency-key")
    if key is not None and not 0 < len(key) <= _LONGEST_KEY:
        raise Refusal(422, f"An Idempotency-Key has from 1 to {_LONGEST_KEY} characters.")
    return None if key is None else key.decode("latin-1")


def _as_refusal(error: Exception, has_body: bool) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreError):
        return Refusal(503, _STORE_DOWN, retry_after=1)
    if isinstance(error, TimeoutError) and not has_body:
        return Refusal(408, "The body took too long to arrive.")
    if isinstance(error, TimeoutError):
        return Refusal(503, "The request took too long to be stored.", retry_after=1)
    # An exception's message can hold users' text. Its type and its place cannot.
    log.error("%s in:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "The service has a fault. See its log.")
