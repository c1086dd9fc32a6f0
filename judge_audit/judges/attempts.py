"""The requests behind one call. Every try that may be billed is held against the caps before it is sent."""

import asyncio
import random
import time
from dataclasses import replace

from judge_audit.judges.budget import Budget, Limits
from judge_audit.judges.calls import TOO_LONG, Call, NotAnswered, Reply
from judge_audit.judges.engines.base import Disconnected, Engine, NeedsRoom

_CHAT_TOKENS = 100  # more than a chat template adds to a prompt
_REST = 2.0  # seconds in which calls fail at once, after the server was found to be down
_LONGEST_WAIT = 120  # seconds; rather than wait longer, calls fail until the time is up
_PADDING = "\n" + " the" * 64


class Attempts:
    """Retries a call, and charges each try to the budget."""

    def __init__(self, engine: Engine, budget: Budget, limits: Limits) -> None:
        self._engine, self._budget, self._retries = engine, budget, limits.retries
        self._first = asyncio.Lock()
        self._is_known = not engine.learns
        self._answered_at = 0.0
        self._resting = (0.0, "")  # until when nothing is sent, and why
        self._overrun = 0  # the most tokens billed for a reply that should have had fewer
        self._whole = 0  # the most tokens that the server has shown that it reads

    async def reply(self, call: Call) -> Reply:
        reply = await self._retrying(call)
        if reply.counted and _may_be_cut(call, reply.in_tokens, self._whole):
            # A server that has dropped a part of the prompt counts a longer one as no longer.
            longer = await self._retrying(replace(call, prompt=call.prompt + _PADDING, reasoning=False))
            if abs(longer.in_tokens - reply.in_tokens) <= 2:
                raise NotAnswered(f"{TOO_LONG}: the server cut the prompt to {reply.in_tokens:,} tokens")
            self._whole = max(self._whole, reply.in_tokens)
        return reply

    async def _retrying(self, call: Call) -> Reply:
        began, failures = time.monotonic(), 0
        while True:
            try:
                return await self._in_turn(call)
            except NeedsRoom:
                continue
            except NotAnswered as fault:
                if fault.wait is None or fault.wait > _LONGEST_WAIT or failures == self._retries:
                    if isinstance(fault, Disconnected) and self._answered_at < began:  # not just this one request
                        self._resting = (time.monotonic() + _REST, str(fault))
                    raise
                await asyncio.sleep(fault.wait or min(0.5 * 2**failures, 8) * random.uniform(0.75, 1))
                failures += 1

    async def _in_turn(self, call: Call) -> Reply:
        """The first request goes alone, since it shows what the server takes and what it bills."""
        if not self._is_known:
            async with self._first:
                if not self._is_known:
                    try:
                        reply = await self._send(call)
                    except NotAnswered as fault:
                        self._is_known = not isinstance(fault, NeedsRoom)
                        raise
                    self._is_known = True
                    return reply
        return await self._send(call)

    async def _send(self, call: Call) -> Reply:
        judge = self._engine.judge

        def greatest_cost() -> float:
            room = max(self._engine.reply_tokens(call), 2 * self._overrun)
            return judge.cost(len(call.text.encode(errors="replace")) + _CHAT_TOKENS, room)

        async with self._budget.holding(greatest_cost) as held:
            if time.monotonic() < self._resting[0]:
                raise NotAnswered(self._resting[1])
            room = self._engine.reply_tokens(call)
            try:
                reply = await self._engine.reply(call)
            except NotAnswered as fault:
                if fault.billable:
                    self._budget.lose(held)
                if fault.wait and fault.wait > _LONGEST_WAIT:
                    self._resting = (time.monotonic() + fault.wait, str(fault))
                raise
            if self._engine.learns and reply.out_tokens > room:
                self._overrun = max(self._overrun, reply.out_tokens)
            self._answered_at = time.monotonic()
            self._budget.charge(reply, judge.cost(reply.in_tokens, reply.out_tokens))
            return reply


def _may_be_cut(call: Call, counted: int, known_whole: int) -> bool:
    """Whether a server's count of the prompt is at a usual limit, or is low for so long a text."""
    at_limit = any(-32 <= counted - 2**power <= 8 for power in range(10, 21))
    too_few = counted < max(len(call.text.split()), len(call.text.encode(errors="replace")) / 5.5)
    return at_limit or (too_few and counted >= 1000 and counted > known_whole)
