"""What the engines that run in this process share: the model's own tokenizer."""

import asyncio
import re
from abc import abstractmethod
from pathlib import Path
from typing import Any

from judge_audit.errors import InputError
from judge_audit.judges.batching import once
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import Call
from judge_audit.judges.engines.tokens import TokenEngine, Tokens
from judge_audit.judges.judge import Judge
from judge_audit.judges.protocols import defuse


class LocalEngine(TokenEngine):
    """Loads the tokenizer apart from the weights, so that a dry run needs only the first."""

    patience = 0.0  # nothing has been paid for
    tokenizer: Any

    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        self.options: dict[str, Any] = dict(judge.options)
        self.revision = None if Path(judge.model).is_dir() else judge.revision
        self._chat_options = self.options.pop("chat_template_kwargs", {})
        self._loaded = once(self._load)

    @abstractmethod
    async def load_weights(self) -> None:
        """Load the model, and set `context`."""

    async def load(self) -> None:
        await self._loaded("tokenizer")
        await self._loaded("weights")

    async def count(self, call: Call) -> int:
        await self._loaded("tokenizer")
        return len(await self.chat(call.prompt, False) + await self.encode("" if call.writes else call.cue))

    async def chat(self, prompt: str, thinking: bool) -> Tokens:
        text = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": defuse(prompt, self._control)}],
            tokenize=False,
            add_generation_prompt=True,
            **{"enable_thinking": thinking, **self._chat_options},
        )
        return await self.encode(text)

    async def encode(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    async def decode(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(list(tokens)))

    async def _load(self, part: str) -> None:
        try:
            await (self.load_weights() if part == "weights" else asyncio.to_thread(self._load_tokenizer))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot load the {part} of {self.judge.model}: {cause}") from error

    def _load_tokenizer(self) -> None:
        from transformers import AutoTokenizer

        trust = self.options.get("trust_remote_code", False)
        tokenizer: Any = AutoTokenizer.from_pretrained(
            self.judge.model, revision=self.revision, trust_remote_code=trust
        )
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template. Use an instruction-tuned model.")
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._control = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self.tokenizer = tokenizer
