"""An embeddings endpoint, in the place of a backbone's hidden states."""

import asyncio
import math
from typing import NamedTuple

import numpy as np

from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, UNAVAILABLE, Call, NotAnswered, Reply, rough_tokens
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.http import Http
from judge_audit.judges.engines.transport import Rejected
from judge_audit.judges.judge import Judge
from judge_audit.judges.states import EMBEDDINGS, packed
from judge_audit.measure.arrays import Floats

_ADDED = "\nOne more line follows, to see whether the end of the text is read at all."
_SAME = 1e-4  # the distance, relative to a vector's length, within which two vectors are one
_MOST_TEXTS, _MOST_CHARACTERS = 32, 100_000
"""In one request. Hugging Face's embeddings server takes 32 texts unless it is told otherwise."""


class Embedded(NamedTuple):
    vectors: Floats
    tokens: int
    model: str


class EmbeddingServer(Engine):
    """Many servers cut a long text without a word. So the longest texts are also sent with a line added."""

    def __init__(self, judge: Judge, limits: Limits, http: Http) -> None:
        super().__init__(judge, limits)
        self._http = http
        self._whole = 0  # the bytes of the longest text that the server has shown that it reads
        self._filling: tuple[list[str], asyncio.Task[Embedded]] | None = None  # the request that has not left yet
        self._most_texts = _MOST_TEXTS

    async def reply(self, call: Call) -> Reply:
        texts = [call.text.strip() or "(empty)", call.prompt.strip() or "(empty)"]
        size = len(texts[0].encode(errors="replace"))
        is_in_doubt = 1.25 * size > self._whole  # texts of one length differ in their tokens
        inputs = [text.encode(errors="replace").decode() for text in [*texts, *[texts[0] + _ADDED] * is_in_doubt]]
        vectors, tokens, model = await self._with_others(inputs)
        if is_in_doubt and np.linalg.norm(vectors[2] - vectors[0]) <= _SAME * np.linalg.norm(vectors[0]):
            raise NotAnswered(f"{TOO_LONG}: the server reads only the start of this text", billable=True)
        self._whole = max(self._whole, size)
        unit_length = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        states = dict(zip(EMBEDDINGS, map(packed, unit_length), strict=False))
        return Reply(states=states, in_tokens=tokens, revision=model)

    async def _with_others(self, inputs: list[str]) -> Embedded:
        """Calls that come together share a request. If it fails, each goes alone, so that no text fails another."""
        if self._filling is None or not self._fits(self._filling[0] + inputs):
            new: list[str] = []
            self._filling = new, asyncio.create_task(self._once_filled(new))
            self._filling[1].add_done_callback(lambda task: task.cancelled() or task.exception())
        shared, request = self._filling
        own = slice(len(shared), len(shared) + len(inputs))
        shared += inputs
        try:
            vectors, tokens, model = await asyncio.shield(request)
        except NotAnswered as fault:
            if len(shared) == len(inputs) or not (fault.billable or isinstance(fault, Rejected)):
                raise
            if fault.billable:  # so the try is charged before it is made again
                self._most_texts = 0
                raise
            self._most_texts = min(self._most_texts, len(shared) // 2)
            return await self._embed(inputs)
        return Embedded(vectors[own], math.ceil(tokens * _characters(inputs) / _characters(shared)), model)

    def _fits(self, texts: list[str]) -> bool:
        return len(texts) <= self._most_texts and _characters(texts) <= _MOST_CHARACTERS

    async def _once_filled(self, texts: list[str]) -> Embedded:
        await asyncio.sleep(0)
        if self._filling and self._filling[0] is texts:
            self._filling = None
        return await self._embed(texts)

    async def _embed(self, texts: list[str]) -> Embedded:
        answer = await self._http.post("embeddings", {"input": texts, **self.judge.engine_options})
        tokens = (answer.get("usage") or {}).get("prompt_tokens") or sum(map(rough_tokens, texts))
        return Embedded(_vectors(answer["data"], len(texts)), int(tokens), str(answer.get("model") or ""))


def _characters(texts: list[str]) -> int:
    return sum(map(len, texts))


def _vectors(data: list[dict[str, list[float]]], count: int) -> Floats:
    try:
        vectors = np.array([each["embedding"] for each in sorted(data, key=lambda each: each["index"])], float)
    except ValueError:
        vectors = np.empty(0)
    if vectors.ndim != 2 or len(vectors) != count or not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise NotAnswered(f"{UNAVAILABLE}: the server's answer holds no vector for each text", billable=True, wait=0)
    return vectors
