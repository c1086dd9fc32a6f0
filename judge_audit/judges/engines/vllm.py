"""vLLM in this process. It batches, and shares prefixes, by itself."""

import itertools
from typing import Any

from judge_audit.judges.calls import UNAVAILABLE, NotAnswered
from judge_audit.judges.engines.local import LocalEngine
from judge_audit.judges.engines.tokens import Tokens, Written

_requests = itertools.count()


class VllmEngine(LocalEngine):
    concurrency = 512
    _llm: Any = None

    async def load_weights(self) -> None:
        from vllm import AsyncEngineArgs
        from vllm.v1.engine.async_llm import AsyncLLM

        settings = {"revision": self.revision, "dtype": self.judge.dtype, "disable_log_stats": True}
        # -1 is the longest context that fits in memory: a model's full length often does not.
        defaults = {"enable_prefix_caching": True, "max_model_len": -1}
        self._llm = AsyncLLM.from_engine_args(AsyncEngineArgs(self.judge.model, **settings | defaults | self.options))
        self.context = self._llm.model_config.max_model_len

    async def read(self, tokens: Tokens, wanted: Tokens) -> list[float]:
        output = await self._generate(tokens, max_tokens=1, temperature=0, logprob_token_ids=list(wanted))
        return [output.logprobs[0][token].logprob for token in wanted]

    async def write(self, tokens: Tokens, room: int, seed: int) -> Written:
        output = await self._generate(tokens, max_tokens=room, temperature=self.judge.temperature, seed=seed)
        return Written(output.text, len(output.token_ids), output.finish_reason == "length")

    async def close(self) -> None:
        if self._llm is not None:
            self._llm.shutdown()
            self._llm = None

    async def _generate(self, tokens: Tokens, **sampling: Any) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        parameters = SamplingParams(output_kind=RequestOutputKind.FINAL_ONLY, **sampling)
        stream = self._llm.generate({"prompt_token_ids": list(tokens)}, parameters, str(next(_requests)))
        try:
            return [result async for result in stream][-1].outputs[0]
        except Exception as error:
            raise NotAnswered(f"{UNAVAILABLE}: vLLM failed with {type(error).__name__}") from error
