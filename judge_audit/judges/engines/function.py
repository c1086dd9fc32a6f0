"""A user's own function as a judge."""

import asyncio
import inspect
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Real

from judge_audit.errors import InputError
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import Call, NotAnswered, Reply, decide, failure_of, rough_tokens
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.judge import Judge


class FunctionEngine(Engine):
    """Calls the function with each prompt. It need not be thread-safe unless `concurrency` is raised."""

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._is_async = inspect.iscoroutinefunction(judge.function)
        self.concurrency = 16 if self._is_async else 1
        self._threads = ThreadPoolExecutor(limits.concurrency or 1)

    async def load(self) -> None:
        if self.judge.function is None:
            raise InputError(f"{self.judge.label} is a Python function. Pass it with Judge.from_function.")

    async def reply(self, call: Call) -> Reply:
        await self.load()
        try:
            async with asyncio.timeout(self.limits.timeout):
                answer = await self._run(call.prompt)
        except Exception as error:
            raise NotAnswered(failure_of(error)) from None
        if isinstance(answer, Mapping) and all(isinstance(p, Real) for p in answer.values()):
            named = {str(label): float(p) for label, p in answer.items()}
            reply = decide(call, None, {label: named[label] for label in call.labels if label in named})
        elif isinstance(answer, str | Real | None):
            reply = decide(call, "" if answer is None else str(answer), {})
        else:
            kind = type(answer).__name__
            raise InputError(f"{self.judge.label} returned a {kind}. Return text, or labels' probabilities.")
        return replace(reply, in_tokens=rough_tokens(call.prompt), out_tokens=rough_tokens(reply.text))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _run(self, prompt: str) -> object:
        function = self.judge.function
        assert function is not None
        loop = asyncio.get_running_loop()
        answer = function(prompt) if self._is_async else await loop.run_in_executor(self._threads, function, prompt)
        return await answer if inspect.isawaitable(answer) else answer
