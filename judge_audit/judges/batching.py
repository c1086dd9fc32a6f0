"""Sharing work between concurrent requests."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Executor
from itertools import islice
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
_MOST_JOBS = 500


def once(work: Callable[..., Coroutine[Any, Any, Result]]) -> Callable[..., Awaitable[Result]]:
    """Cache an async function. Concurrent callers share one attempt, and a failed one is not kept."""
    attempts: dict[tuple[Any, ...], asyncio.Task[Result]] = {}

    def cached(*arguments: Any) -> Awaitable[Result]:
        attempt = attempts.get(arguments)
        if attempt is None or (attempt.done() and (attempt.cancelled() or attempt.exception())):
            attempt = attempts[arguments] = asyncio.create_task(work(*arguments))
        return asyncio.shield(attempt)

    return cached


class Batcher(Generic[Job, Result]):
    """Runs `work` in a thread on the jobs that are waiting, oldest first, one batch at a time.

    `work` may finish only the first few jobs: it is offered the rest again.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result]], threads: Executor | None = None) -> None:
        self._work = work
        self._threads = threads
        self._waiting: deque[tuple[Job, asyncio.Future[Result]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def __call__(self, job: Job) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            if self._waiting[0][1].cancelled():
                self._waiting.popleft()
                continue
            jobs = [job for job, _ in islice(self._waiting, _MOST_JOBS)]
            results: Sequence[Result | Exception]
            try:
                results = await asyncio.get_running_loop().run_in_executor(self._threads, self._work, jobs)
            except Exception as error:
                results = [error] * len(jobs)
            for result in results:
                _, future = self._waiting.popleft()
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
            for _ in range(16):  # let those who were answered send their next jobs into the next batch
                await asyncio.sleep(0)
