"""A learned judge's file: how its backbone is read, and the heads that turn that into probabilities."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from judge_audit.errors import InputError
from judge_audit.judges.states import EMBEDDINGS, NAMES, eighth_of, standardised, unpacked
from judge_audit.judgments import PREFERENCE, Outcome
from judge_audit.judgments.outcomes import rating_outcome
from judge_audit.measure.arrays import Floats
from judge_audit.tables.classes import ClassNames
from judge_audit.tables.stored import StoredFile, read_stored

KIND = "learned-judge"
SINGLE = "<f4"
"""How the file packs its arrays."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Backbone(_Part):
    """The model that is read, and what it is asked after each response. It names no server and no key."""

    model: str
    revision: str | None
    template: str
    """A digest of a local model's chat template, or the name that a server gave its model."""
    question: str
    answers: tuple[str, ...]
    uses_reference: bool


class Features(_Part):
    """One of the backbone's arrays, with its mean and its spread over the items that were read."""

    name: str
    mean: str
    spread: str


class StoredHead(_Part):
    """Each answer's logit is `features @ weights @ mix + bias`."""

    weights: str
    mix: list[list[float]]
    bias: list[float]
    offset: float
    slope: float
    """The answer is the nearest to `offset + slope × the expected value`. Among many classes it is the likeliest."""


class Learned(_Part):
    """One dimension. Each of its heads was fitted without one fold of the sources."""

    name: str
    ends: tuple[float, float] | None
    """None for a preference."""
    classes: tuple[str, ...] = ()
    is_pass_fail: bool = False
    heads: list[StoredHead] = Field(min_length=1)

    @cached_property
    def outcome(self) -> Outcome:
        if self.ends is None:
            return PREFERENCE
        return rating_outcome(self.ends, False, ClassNames(self.classes, self.is_pass_fail) if self.classes else None)

    @cached_property
    def weights(self) -> list[Floats]:
        return [unpacked(head.weights, SINGLE).reshape(-1, len(head.mix)) for head in self.heads]

    def logits(self, features: Floats, head: int) -> Floats:
        """Of one head, counted from 1, or with 0 the mean of them all."""
        chosen = [head - 1] if head else range(len(self.heads))
        each = [features @ self.weights[i] @ np.array(self.heads[i].mix) + self.heads[i].bias for i in chosen]
        return np.asarray(np.mean(each, axis=0))

    def line(self, head: int) -> Floats:
        """The offset and the slope, likewise."""
        lines = np.array([(each.offset, each.slope) for each in self.heads])
        return np.asarray(lines[head - 1] if head else lines.mean(axis=0))


class JudgeFile(StoredFile):
    """It holds no item's text, and no item's states."""

    kind: Literal["learned-judge"] = "learned-judge"
    backbone: Backbone
    labels: int
    """How many human labels it learned from. With none, it only imitates its teachers."""
    teachers: list[str]
    unlike_above: float
    """An item is unlike those that were learned from where its mean squared feature is above this."""
    features: list[Features] = Field(min_length=1)
    dimensions: list[Learned] = Field(min_length=1)
    held_out: dict[str, Annotated[int, Field(ge=1)]]
    """By a digest of an item or a request that was learned from: the head that never saw it."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if unknown := {each.name for each in self.features} - {*NAMES}:
            raise ValueError(f"no backbone gives {min(unknown)}")
        if any(len(mean) != len(spread) or not (spread > 0).all() for mean, spread in self._scaling.values()):
            raise ValueError("a feature lacks its spread")
        width, heads = sum(len(mean) for mean, _ in self._scaling.values()), max(self.held_out.values(), default=1)
        for learned in self.dimensions:
            shapes = [
                (len(weights), np.shape(head.mix)[1:])
                for weights, head in zip(learned.weights, learned.heads, strict=True)
            ]
            if len(shapes) < heads or set(shapes) != {(width, (len(levels_of(learned.outcome)),))}:
                raise ValueError(f"the heads of {learned.name} do not fit its features and answers")
        return self

    @property
    def eighths(self) -> int:
        """How far up the backbone must be computed."""
        return max(eighth_of(each.name) for each in self.features)

    @property
    def reads_embeddings(self) -> bool:
        return any(each.name in EMBEDDINGS for each in self.features)

    @property
    def compares(self) -> bool:
        return self.dimensions[0].outcome.has_sides

    def head_for(self, digests: Sequence[str]) -> int:
        """The head that never saw a row with these digests, or 0 where none saw it."""
        return next((self.held_out[key] for key in digests if key in self.held_out), 0)

    def standardised(self, arrays: Mapping[str, Floats]) -> Floats:
        """A response's features, on the last axis, in the order of the heads' weights."""
        if any(arrays[name].shape[-1] != len(mean) for name, (mean, _) in self._scaling.items()):
            raise InputError(f"{self.backbone.model} now gives vectors of another size than the judge learned from.")
        return np.hstack([standardised(arrays[name], *scaling) for name, scaling in self._scaling.items()])

    @cached_property
    def _scaling(self) -> dict[str, tuple[Floats, Floats]]:
        return {each.name: (unpacked(each.mean, SINGLE), unpacked(each.spread, SINGLE)) for each in self.features}


def levels_of(outcome: Outcome) -> Floats:
    """The values that a head gives probabilities to. A long or continuous scale gets eleven, evenly spaced."""
    if outcome.has_sides:
        return np.array([-1.0, 1.0])
    return outcome.encode(list(outcome.labels)) if outcome.labels else np.linspace(*outcome.ends, 11)


def has_one_axis(outcome: Outcome) -> bool:
    """Whether one score can tell the answers apart. Three or more classes in no order need a score each."""
    return outcome.is_ordered or len(outcome.classes) == 2


def names_a_file(model: str) -> bool:
    """Whether this model is a learned judge."""
    return model.lower().endswith(".json") and not Path(model).is_dir()


def open_judge(path: str | os.PathLike[str], revision: str | None = None) -> tuple[JudgeFile, str]:
    """The file, and a digest of it, which is its revision. A `revision` that is given must be that one."""
    if not (file := Path(path)).is_file():
        raise InputError(f"There is no learned judge at {file}. `learn` writes one.")
    status = file.stat()
    judge, found = _opened(file, (status.st_ino, status.st_size, status.st_mtime_ns))
    if revision not in (None, found):
        raise InputError(f"{file} has been learned again since: it was revision {revision}, and is now {found}.")
    return judge, found


@lru_cache(maxsize=8)
def _opened(file: Path, stamp: object) -> tuple[JudgeFile, str]:
    judge = read_stored(file, JudgeFile, "a learned judge")
    if names_a_file(judge.backbone.model):
        raise InputError(f"{file} is not a learned judge: its backbone is another one.")
    return judge, revision_of(judge)


def revision_of(judge: JudgeFile) -> str:
    return hashlib.sha256(judge.model_dump_json(exclude={"version"}).encode()).hexdigest()[:12]
