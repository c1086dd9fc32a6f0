"""A learned judge's heads, on top of the engine that runs its backbone. The store keeps their logits, and no states."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from judge_audit.errors import InputError
from judge_audit.judges.budget import Limits
from judge_audit.judges.calls import Call, Reply, decide_scored
from judge_audit.judges.engines.base import Engine
from judge_audit.judges.judge import Judge
from judge_audit.judges.learned import UNLIKE, logit_name
from judge_audit.judges.learned_file import open_judge
from judge_audit.judges.states import TEXT, text_counts, unpacked


class LearnedEngine(Engine):
    def __init__(self, judge: Judge, limits: Limits, make_engine: Callable[[Judge, Limits], Engine]) -> None:
        super().__init__(judge, limits)
        self._file = open_judge(judge.model, judge.revision)[0]
        self._backbone = make_engine(judge.backbone(), limits)
        self._backbone.eighths = self._file.eighths
        self._backbone.expect_states()
        self.concurrency, self.patience = self._backbone.concurrency, self._backbone.patience
        self.learns = self._backbone.learns

    async def reply(self, call: Call) -> Reply:
        file = self._file
        read = await self._backbone.reply(self._for_backbone(call))
        if read.failure:
            return read
        if read.revision != file.backbone.template:
            raise InputError(
                f"{self.judge.model} was learned on another {'model' if self.judge.is_hosted else 'chat template'} "
                f"than {file.backbone.model} has now: {file.backbone.template} against {read.revision}. Learn it again."
            )
        arrays = {name: unpacked(values) for name, values in read.states.items()}
        if any(each.name == TEXT for each in file.features):
            arrays[TEXT] = text_counts([call])[0]
        features = file.standardised(arrays)
        logits = {
            logit_name(place, level): logit
            for place, learned in enumerate(file.dimensions)
            for level, logit in enumerate(learned.logits(features, call.head).tolist())
        }
        note = UNLIKE if np.mean(features**2) > file.unlike_above else ""
        return replace(decide_scored(logits), in_tokens=read.in_tokens, note=note)

    def reply_tokens(self, call: Call) -> int:
        return 0

    async def count(self, call: Call) -> int:
        return await self._backbone.count(self._for_backbone(call))

    async def load(self) -> None:
        await self._backbone.load()

    async def close(self) -> None:
        await self._backbone.close()

    def _for_backbone(self, call: Call) -> Call:
        backbone, names = self._file.backbone, tuple(each.name for each in self._file.features if each.name != TEXT)
        return replace(call, states=names, question=backbone.question, answers=backbone.answers)
