"""One judge's calls: from the store where they are there, and else once from its engine."""

import asyncio
import json
from collections import Counter
from dataclasses import replace

from judge_audit.errors import InputError, option
from judge_audit.judges.attempts import Attempts
from judge_audit.judges.batching import Batcher
from judge_audit.judges.budget import Budget, Limits
from judge_audit.judges.calls import UNAVAILABLE, Call, NotAnswered, Reply, read_again
from judge_audit.judges.engines import make_engine
from judge_audit.judges.judge import Judge
from judge_audit.judges.served import Served
from judge_audit.judges.settings import digest
from judge_audit.store import Database
from judge_audit.store.calls import add_replies, find_replies, replace_reply


class Caller:
    """Answers calls for one resolved judge. Identical calls in flight share one reply."""

    _asks_server = True

    def __init__(self, judge: Judge, database: Database, budget: Budget, limits: Limits) -> None:
        if limits.max_cost is not None and judge.engine == "openai" and not judge.cost(1, 1):
            raise InputError(
                f"A cap on cost needs prices for {judge.label}: give {option('price_in')} and {option('price_out')}."
            )
        self.judge = judge
        self.engine = make_engine(judge, limits)
        self.concurrency = limits.concurrency or self.engine.concurrency
        self._budget = budget
        self._attempts = Attempts(self.engine, budget, limits)
        self._database = database
        # One name can mean different models on two servers, unless the user vouches for a revision.
        self._identity = digest(judge.identity(), None if judge.revision else judge.base_url)
        watched = judge.engine == "openai" and not judge.revision
        self._served = Served(self.engine, database, self._identity, ask=self._asks_server) if watched else None
        self._find = Batcher[str, str | None](lambda keys: find_replies(database, keys))
        self._add = Batcher(self._commit)
        self._slots = asyncio.Semaphore(self.concurrency)
        self._flying: dict[str, asyncio.Task[Reply]] = {}
        self._askers: Counter[str] = Counter()

    async def ask(self, call: Call, this_run: dict[str, Reply]) -> Reply:
        """The reply, which is in the store by the time it is returned, or else in `this_run` if it may not be stored.

        If every asker gives up, a call that is still queued is dropped, and one that has begun is kept.
        """
        key = digest(self._identity, call.key_parts())
        if key in this_run:
            self._budget.count_stored()
            return this_run[key]
        if key not in self._flying:
            self._flying[key] = asyncio.create_task(self._answer(key, call))
            self._flying[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        self._askers[key] += 1
        try:
            reply = await asyncio.shield(self._flying[key])
            if reply.answered and not self.judge.has_stored_replies:
                this_run[key] = reply
            return reply
        finally:
            self._askers[key] -= 1
            if not self._askers[key]:
                del self._askers[key]

    async def close(self) -> None:
        """Give the calls that have begun some seconds to reach the store, then free the engine."""
        if self._flying:
            _, late = await asyncio.wait(self._flying.values(), timeout=self.engine.patience)
            for task in late:
                task.cancel()
        await self.engine.close()

    async def _answer(self, key: str, call: Call) -> Reply:
        try:
            stored = self.judge.has_stored_replies and await self._find(await self._in_store(key))
            if stored and not self._is_outage(reply := Reply(**json.loads(stored))):
                self._require_same_model()
                self._budget.count_stored()
                return read_again(call, reply)
            return await self._call(key, call, replaces=bool(stored))
        except NotAnswered as reason:
            return Reply(failure=str(reason), answered=False)
        finally:
            del self._flying[key]

    def _is_outage(self, stored: Reply) -> bool:
        """A store may hold a server's error that came with status 200, as an empty reply."""
        return self.judge.engine == "openai" and stored.failure == "no verdict: the reply is empty"

    async def _call(self, key: str, call: Call, replaces: bool) -> Reply:
        async with self._slots:
            if key not in self._askers:
                raise NotAnswered(f"{UNAVAILABLE}: nobody was waiting any more")
            self._require_same_model()
            reply = await self._attempts.reply(call)
            if self._served:
                await self._served.notice(reply)
            if self.judge.has_stored_replies:
                row = {"key": await self._in_store(key), "model": self.judge.model, "reply": json.dumps(vars(reply))}
                await (asyncio.to_thread(replace_reply, self._database, row) if replaces else self._add(row))
        self._require_same_model()
        return reply

    def _require_same_model(self) -> None:
        if self._served:
            self._served.require_same()

    async def _in_store(self, key: str) -> str:
        mark = await self._served.mark() if self._served else ""
        return digest(key, mark) if mark else key

    def _commit(self, rows: list[dict[str, str]]) -> list[None]:
        add_replies(self._database, rows)
        return [None] * len(rows)


class DryCaller(Caller):
    """Counts the calls that the store lacks, with replies as long as they may be, and makes none."""

    _asks_server = False

    def __init__(self, judge: Judge, database: Database, budget: Budget, limits: Limits) -> None:
        super().__init__(judge, database, budget, limits)
        self._counted: set[str] = set()

    async def _call(self, key: str, call: Call, replaces: bool) -> Reply:
        room = self.engine.reply_tokens(call)
        filler = Reply(key[:8] + " the" * room, next(iter(call.labels), None), logits={"score": 0.0})
        if key not in self._counted:
            self._counted.add(key)
            reply = replace(filler, in_tokens=await self.engine.count(call), out_tokens=room)
            self._budget.charge(reply, self.judge.cost(reply.in_tokens, reply.out_tokens))
        return filler
