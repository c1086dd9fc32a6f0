"""A user's own function as a judge."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Real
from typing import SupportsFloat

from judge_audit.errors import InputError
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import (
    Call,
    NotAnswered,
    Reply,
    decide,
    decide_scored,
    decide_unwritten,
    failure_of,
    rough_tokens,
)
from judge_audit.judges.conversation import as_text
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.spellings import in_each_case
from judge_audit.judges.judge import Judge, takes_two
from judge_audit.judges.messages import Turn, text_of


class FunctionEngine(Engine):
    """Calls the function with each prompt. It need not be thread-safe unless `concurrency` is raised."""

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._is_async = inspect.iscoroutinefunction(judge.function)
        self._takes_request = judge.function is not None and takes_two(judge.function)
        self.concurrency = 16 if self._is_async else 1
        self._threads = ThreadPoolExecutor(limits.concurrency or 1)

    async def load(self) -> None:
        if self.judge.function is None:
            raise InputError(f"{self.judge.label} is a Python function. Pass it with Judge.from_function.")

    async def reply(self, call: Call) -> Reply:
        await self.load()
        try:
            async with asyncio.timeout(self.limits.timeout):
                answer = await self._run(call)
        except Exception as error:
            raise NotAnswered(failure_of(error), billable=True) from None
        reply = self._scored(answer) if self.judge.reward else self._read(call, answer)
        return replace(reply, in_tokens=rough_tokens(call.text), out_tokens=rough_tokens(reply.text))

    def _read(self, call: Call, answer: object) -> Reply:
        if isinstance(answer, str | Real | None):
            return decide(call, "" if answer is None else str(answer), {})
        if isinstance(answer, Mapping) and call.field and call.field in answer:  # a JSON reply, parsed already
            return decide(call, text_of(dict(answer)), {})
        if not (isinstance(answer, Mapping) and all(isinstance(p, Real) for p in answer.values())):
            kind = type(answer).__name__
            raise InputError(f"{self.judge.label} returned a {kind}. Return text, or labels' probabilities.")
        if not call.labels:
            return Reply()
        spelt = {case: label for label in call.labels for case in in_each_case(label)}
        probabilities: dict[str, float] = defaultdict(float)
        for said, p in answer.items():
            if label := spelt.get(str(said)):
                probabilities[label] += float(p)
        total = max(sum(probabilities.values()), 1.0)  # weights, such as counts of votes, are scaled
        return decide_unwritten({label: p / total for label, p in probabilities.items()})

    def _scored(self, answer: object) -> Reply:
        if answer is None:
            return Reply(failure="no verdict: the function returned None")
        if isinstance(answer, str | bytes) or not isinstance(answer, SupportsFloat):
            raise InputError(f"{self.judge.label} returned a {type(answer).__name__}. A reward is a number.")
        return decide_scored({"score": float(answer)})

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _run(self, call: Call) -> object:
        function = self.judge.function
        assert function is not None
        texts = [call.prompt if self.judge.reward else call.text]
        if self._takes_request:
            texts.insert(0, as_text([Turn(*turn) for turn in call.chat]))
        loop = asyncio.get_running_loop()
        answer = function(*texts) if self._is_async else await loop.run_in_executor(self._threads, function, *texts)
        return await answer if inspect.isawaitable(answer) else answer
