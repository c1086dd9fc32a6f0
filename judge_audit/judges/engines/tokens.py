"""Exact label probabilities, for every engine that takes token ids."""

import asyncio
import math
from abc import abstractmethod
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from judge_audit.judges.batching import once
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import TOO_LONG, Call, NotAnswered, Reply, decide
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.judge import Judge
from judge_audit.judges.replies import find_verdict

Tokens = tuple[int, ...]
_LONGEST_TOKEN = 128  # characters; a longer average means too long, with no need to tokenize


class Written(NamedTuple):
    text: str
    tokens: int
    cut: bool


class Spellings:
    """The token sequences that spell each label, as a tree below the `stem` that they all share."""

    def __init__(self, usual: dict[str, Tokens], other: dict[str, Tokens]) -> None:
        shortest = min(usual.values(), key=len)
        shared = 0
        while shared + 1 < len(shortest) and all(path[shared] == shortest[shared] for path in usual.values()):
            shared += 1
        self.stem = shortest[:shared]
        paths = {path[shared:]: label for label, path in usual.items()}
        if not shared:
            paths |= {path: label for label, path in other.items() if len(path) == 1}
        self.labels = {_telling_part(path, paths): label for path, label in paths.items()}
        forks = defaultdict(set)
        for path in self.labels:
            for depth, token in enumerate(path):
                forks[path[:depth]].add(token)
        self.forks: dict[Tokens, Tokens] = {fork: tuple(sorted(tokens)) for fork, tokens in forks.items()}

    def probabilities(self, logprobs: dict[Tokens, list[float]]) -> dict[str, float]:
        """Each label's probability, from the log-probabilities of the wanted tokens at each fork.

        >>> spellings = Spellings({"1": (7, 1), "2": (7, 2), "10": (7, 1, 0)}, {})
        >>> spellings.probabilities({(): [math.log(0.5), math.log(0.25)], (1,): [math.log(0.5)]})
        {'1': 0.25, '2': 0.25, '10': 0.25}
        """
        reach: dict[Tokens, float] = {(): 1.0}
        for fork in sorted(self.forks):
            for token, logprob in zip(self.forks[fork], logprobs[fork], strict=True):
                reach[(*fork, token)] = reach[fork] * math.exp(logprob)
        totals: dict[str, float] = defaultdict(float)
        for path, label in self.labels.items():
            goes_on = sum(reach[(*path, token)] for token in self.forks.get(path, ()))
            totals[label] += max(reach[path] - goes_on, 0.0)
        return dict(totals)


def _telling_part(path: Tokens, paths: dict[Tokens, str]) -> Tokens:
    """The shortest start of `path` that no other label has."""
    for end in range(1, len(path)):
        if not any(other[:end] == path[:end] and label != paths[path] for other, label in paths.items()):
            return path[:end]
    return path


class TokenEngine(Engine):
    """Writes if the call needs it, then reads the labels' probabilities where the verdict stands."""

    brief = 1
    context = 0  # the model's limit in tokens, known once it is loaded

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self._opening = once(self._find_opening)
        self._spellings = once(self._spell)

    @abstractmethod
    async def chat(self, prompt: str, thinking: bool) -> Tokens:
        """The prompt as a user's turn, up to the start of the reply."""

    @abstractmethod
    async def encode(self, text: str) -> Tokens: ...

    @abstractmethod
    async def decode(self, tokens: Tokens) -> str: ...

    @abstractmethod
    async def read(self, tokens: Tokens, wanted: Tokens) -> list[float]:
        """The log-probability of each wanted token coming next."""

    @abstractmethod
    async def write(self, tokens: Tokens, room: int, seed: int) -> Written: ...

    def reply_tokens(self, call: Call) -> int:
        return self.brief if call.retry else super().reply_tokens(call)

    async def reply(self, call: Call) -> Reply:
        await self.load()
        if len(call.prompt) > self.context * _LONGEST_TOKEN:
            raise NotAnswered(f"{TOO_LONG}: {len(call.prompt):,} characters, for a limit of {self.context:,} tokens")
        if call.writes or (self.judge.thinking and not call.retry):
            return await self._write_then_read(call)
        opening = await self._opening(call.cue)
        spellings = await self._spellings(call.labels, bool(call.cue))
        tokens = await self.chat(call.prompt, False) + opening
        reply = decide(call, None, await self._probabilities(tokens, spellings))
        return replace(reply, in_tokens=len(tokens + spellings.stem), out_tokens=1)

    async def _write_then_read(self, call: Call) -> Reply:
        thinking = self.judge.thinking
        tokens = await self.chat(call.prompt, thinking)
        if not thinking:
            tokens += await self._opening("")
        self._check_fits(len(tokens), self.reply_tokens(call))
        written = await self.write(tokens, self.reply_tokens(call), self.seed(call))
        opened = "<think>" if thinking and await self._in_thought(tokens) else ""
        reply = decide(call, opened + written.text, {}, cut=written.cut)
        if reply.label is not None:
            before = reply.text[len(opened) : find_verdict(reply.text, call.labels, call.cue, cut=written.cut).start]
            spellings = await self._spellings(call.labels, before.endswith(" "))
            found = await self._probabilities(tokens + await self.encode(before.removesuffix(" ")), spellings)
            reply = decide(call, reply.text, found, cut=written.cut)
        return replace(reply, in_tokens=len(tokens), out_tokens=written.tokens)

    async def _probabilities(self, tokens: Tokens, spellings: Spellings) -> dict[str, float]:
        tokens += spellings.stem
        self._check_fits(len(tokens), 1 + max(map(len, spellings.forks)))
        reads = [self.read(tokens + fork, wanted) for fork, wanted in spellings.forks.items()]
        return spellings.probabilities(dict(zip(spellings.forks, await asyncio.gather(*reads), strict=True)))

    async def _find_opening(self, cue: str) -> Tokens:
        """How the reply is begun for the judge. Some chat templates open a thought that has to be closed."""
        closing = "\n</think>\n\n" if await self._in_thought(await self.chat("?", False)) else ""
        return await self.encode(closing + cue)

    async def _in_thought(self, tokens: Tokens) -> bool:
        return (await self.decode(tokens[-8:])).rstrip().endswith("<think>")

    async def _spell(self, labels: tuple[str, ...], spaced: bool) -> Spellings:
        async def after(anchor: str, space: str) -> dict[str, Tokens]:
            # Some tokenizers put a space before any text, so each label is spelled after an anchor.
            start, *whole = await asyncio.gather(*map(self.encode, [anchor, *(anchor + space + x for x in labels)]))
            return {label: tokens[len(start) :] for label, tokens in zip(labels, whole, strict=True)}

        with_space, without = await after("x", " "), await after("x\n", "")
        return Spellings(with_space, without) if spaced else Spellings(without, with_space)

    def _check_fits(self, tokens: int, room: int) -> None:
        if tokens + room > self.context:
            raise NotAnswered(f"{TOO_LONG}: {tokens:,} tokens, and {room:,} for the reply, exceed {self.context:,}")
