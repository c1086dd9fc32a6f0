"""Exact label probabilities, for every engine that takes token ids."""

import asyncio
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

from judge_audit.judges.batching import once
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import ROUNDING, Call, Reply, decide, decide_unwritten
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.engines.spellings import Spellings, Tokens, in_each_case
from judge_audit.judges.judge import Judge
from judge_audit.tables.thoughts import left_open, to_answer

_END = 32  # tokens at a prompt's end, which hold any marker that opens the reply


class Written(NamedTuple):
    tokens: Tokens
    """Those of the reply, with its thought markers and without its end."""
    used: int
    cut: bool


class TokenEngine(Engine):
    """Writes if the call needs it, then reads the labels' probabilities where the verdict stands."""

    brief = 1
    reads_ahead = False  # whether one more token is so cheap now, and so dear later, that it is read in case

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._opening = once(self._find_opening)
        self._spellings = once(self._spell)

    @abstractmethod
    async def chat(self, call: Call, thinking: bool) -> Tokens:
        """The call's messages, up to the start of the reply."""

    @abstractmethod
    async def encode(self, text: str) -> Tokens: ...

    @abstractmethod
    async def decode(self, tokens: Tokens) -> str:
        """The text, with special tokens spelt out."""

    @abstractmethod
    async def read(self, tokens: Tokens, wanted: Tokens) -> list[float]:
        """The log-probability of each wanted token coming next."""

    @abstractmethod
    async def write(self, tokens: Tokens, room: int, seed: int) -> Written: ...

    def reply_tokens(self, call: Call) -> int:
        return self.brief if call.retry else super().reply_tokens(call)

    async def reply(self, call: Call) -> Reply:
        await self.load()
        self.check_length(call)
        if call.writes or (self.judge.thinking and not call.retry):
            return await self._write_then_read(call)
        opening, spellings = await self._opening(call.opening), await self._spellings(call.labels, call.spaced)
        tokens = await self.chat(call, False) + opening
        with_ten = await self._spellings_with_ten(call)
        probabilities = await self._probabilities(tokens, with_ten if with_ten and self.reads_ahead else spellings)
        if with_ten and not self.reads_ahead and decide_unwritten(probabilities).label == "1":
            probabilities = await self._probabilities(tokens, with_ten)
        ten = probabilities.pop("10") if with_ten and "10" in probabilities else 0.0
        reply = decide_unwritten(probabilities | {"1": probabilities["1"] + ten} if ten else probabilities)
        if reply.label == "1" and ten > probabilities["1"]:
            reply = decide_unwritten({}, f"{call.opening} 10")
        return replace(reply, in_tokens=len(tokens + spellings.stem), out_tokens=1)

    async def _write_then_read(self, call: Call) -> Reply:
        thinking = self.judge.thinking
        tokens = await self.chat(call, thinking)
        if not thinking:
            tokens += await self._opening("" if call.labels else call.cue)
        self.check_fits(len(tokens), self.reply_tokens(call))
        written = await self.write(tokens, self.reply_tokens(call), self.seed(call))
        thought = left_open(await self.decode(tokens[-_END:])) if thinking else None
        opened, text = thought.opening if thought else "", await self.decode(written.tokens)
        reply = decide(call, opened + text, {}, cut=written.cut)
        if reply.read_at is not None:
            before = text[: reply.read_at - len(opened)]
            spellings = await self._spellings(call.labels, before.endswith(" "))
            up_to_label = await self._spelling_of(before.removesuffix(" "), written.tokens)
            reply = decide(
                call, reply.text, await self._probabilities(tokens + up_to_label, spellings), cut=written.cut
            )
        return replace(reply, in_tokens=len(tokens), out_tokens=written.used)

    async def _spellings_with_ten(self, call: Call) -> Spellings | None:
        """Many tokenizers spell 10 as a 1 and a 0. On a scale without 10, a 1 may then begin a score that is off it."""
        if "1" not in call.labels or "10" in call.labels:
            return None
        spellings = await self._spellings((*call.labels, "10"), call.spaced)
        return spellings if any(spellings.labels.get(fork) == "1" for fork in spellings.forks) else None

    async def _spelling_of(self, start: str, written: Tokens) -> Tokens:
        """The tokens with which the model itself wrote this start of its reply. Encoding it again may give others."""
        low, high, spelt = 0, len(written), ""
        while low < high:
            middle = (low + high + 1) // 2
            if len(text := await self.decode(written[:middle])) <= len(start):
                low, spelt = middle, text
            else:
                high = middle - 1
        if not start.startswith(spelt):  # a character was split between tokens
            return await self.encode(start)
        return written[:low] + (await self._after("x\n", start[len(spelt) :]) if start != spelt else ())

    async def _probabilities(self, tokens: Tokens, spellings: Spellings) -> dict[str, float]:
        tokens += spellings.stem
        self.check_fits(len(tokens), 1 + max(map(len, spellings.forks)))
        reads = await asyncio.gather(*(self.read(tokens + fork, wanted) for fork, wanted in spellings.forks.items()))
        if not all(logprob <= ROUNDING for read in reads for logprob in read):  # as after an overflow in float16
            return dict.fromkeys(spellings.labels.values(), float("nan"))
        return spellings.probabilities(dict(zip(spellings.forks, reads, strict=True)))

    async def _find_opening(self, cue: str) -> Tokens:
        """How the reply is begun for the judge. Some chat templates open a thought, or need a channel named."""
        prompt_end = await self.decode((await self.chat(Call("?"), False))[-_END:])
        return await self.encode(to_answer(prompt_end) + cue)

    async def _spell(self, labels: tuple[str, ...], spaced: bool) -> Spellings:
        cases = {case: label for label in labels for case in in_each_case(label)} | {label: label for label in labels}

        async def after(anchor: str, space: str) -> dict[Tokens, str]:
            paths = await asyncio.gather(*(self._after(anchor, space + case) for case in cases))
            return dict(zip(paths, cases.values(), strict=True))

        with_space, without = await after("x", " "), await after("x\n", "")
        return Spellings(with_space, without) if spaced else Spellings(without, with_space)

    async def _after(self, anchor: str, text: str) -> Tokens:
        """Some tokenizers put a space before any text, so a part of a reply is spelled after an anchor."""
        return (await self.encode(anchor + text))[len(await self.encode(anchor)) :]
