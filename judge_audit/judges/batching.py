"""Turning concurrent requests into batches for blocking code."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """Runs `work` in a thread on the jobs that are waiting, oldest first, one batch at a time.

    `work` may finish only the first few jobs: it is offered the rest again.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result]], most: int = 500) -> None:
        self._work = work
        self._most = most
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
            jobs = [job for job, _ in islice(self._waiting, self._most)]
            results: Sequence[Result | Exception]
            try:
                results = await asyncio.to_thread(self._work, jobs)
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
            for _ in range(8):  # let those who were answered send their next jobs into the next batch
                await asyncio.sleep(0)
