"""What a router file holds. Every part is checked as it is read, and an edit breaks the fingerprint."""

import codecs
import hashlib
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import pydantic
from pydantic import Field, model_validator

from judge_audit.errors import InputError
from judge_audit.judgments.setups import Setup
from judge_audit.results import Finding
from judge_audit.tables.files import reading
from judge_audit.tables.stored import StoredFile, parse_stored

MOST_EXPERTS = 200
_MOST_BYTES = 100_000_000

Number: TypeAlias = Annotated[float, Field(ge=-1e15, le=1e15)]
Size: TypeAlias = Annotated[float, Field(ge=0, le=1e15)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Bar: TypeAlias = Annotated[float, Field(ge=0)]
"""A level that a score must reach. Infinity is one that it never does."""


class RouterPart(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")


class Expert(RouterPart):
    """A judge that the router may ask, as it was on the dev pairs."""

    backbone: str
    protocol: str
    signal: Literal["verdict", "margin"] = "verdict"
    """`margin` where it scores each response, and the difference is its preference."""
    blind: bool = False
    """Whether it scores each response alone, and never sees the rival."""
    orders: Literal[1, 2] = 2
    runs: int = Field(default=1, ge=1, le=10_000)
    price: Size = 1.0
    """The price of one call."""
    metered: bool = False
    """Whether a call's own `cost` is used in place of the price, where it is known."""
    dev_accuracy: Share = 0.5
    dev_cost: Size = 0.0
    """What it cost to ask about one dev pair."""
    bound_to: dict[str, tuple[str, ...]] = {}
    """The model, revision, template and decoding settings that the dev verdicts recorded."""
    judge: dict[str, Any] | None = None
    """The settings of its `Judge`, where the router was fitted with one."""
    templates: dict[str, Any] | None = None
    """Its `Protocol`, where that is the user's own."""

    @property
    def name(self) -> str:
        return f"{self.backbone} ({self.protocol})"

    @property
    def setup(self) -> Setup:
        return Setup(
            self.backbone, self.protocol, self.signal, self.orders, self.runs, self.blind, self.price, self.metered
        )


class Reliability(RouterPart):
    """A linear score over facts that a swap leaves alone. It multiplies an expert's weight."""

    base: Number = 1.0
    strength: Number = 0.0
    length_gap: Number = 0.0
    flipped: Number = 0.0
    label_mass: Number = 0.0

    @property
    def terms(self) -> tuple[float, ...]:
        return self.base, self.strength, self.length_gap, self.flipped, self.label_mass


class Stage(RouterPart):
    """One expert's turn in the cascade."""

    expert: str
    scale: float = Field(ge=1e-15, le=1e15)
    """The usual size of its preferences."""
    weight: Size
    reliability: Reliability = Reliability()
    reach: Size
    """The most that it can add to the score."""
    gain: Size = 1.0
    """Turns the score so far into a forecast of the final score."""
    stop: Bar = math.inf
    """The cascade stops here once that forecast is this large, and well past any threshold."""


class Cascade(RouterPart):
    head: str
    stages: tuple[Stage, ...] = Field(min_length=1)
    slope: Size = 1.0
    power: float = Field(default=1.0, ge=0.1, le=10)
    """The log-odds of the side named are slope × |score| ** power."""
    threshold: Bar = 0.0
    """Pairs whose score is smaller abstain. Zero means that no error bound was asked for."""


class Certificate(RouterPart):
    """With probability `confidence`, at most `max_error` of decided pairs name the worse response."""

    max_error: Share
    confidence: Share
    passed: bool
    labels: int = Field(ge=0)
    """Uniformly drawn labels that took no part in fitting the weights."""
    sources: int = Field(ge=0)
    decided: int = Field(default=0, ge=0)
    errors: int = Field(default=0, ge=0)
    human_ties: int = Field(default=0, ge=0)
    """The decided pairs that humans called a tie. They are no errors, but count in strict disagreement."""
    labels_needed: int | None = None
    """Where it failed: about how many uniform labels would pass, or None if more would not help."""


class Development(RouterPart):
    """The pairs that the router has seen, and how it did on them."""

    pairs: int = Field(ge=0)
    cost: Size
    asked: tuple[Share, ...]
    """The share of pairs that reached each stage."""
    head_accuracy: dict[str, Share]
    """Each head's accuracy, cross-validated by source."""
    fingerprint: str
    pair_digests: tuple[str, ...]
    prompt_digests: tuple[str, ...]


Basis: TypeAlias = Literal["asked_for", "cross_validation", "as_good_alone", "no_better_than_chance", "labels_saved"]
"""Why a router has its head."""


class FitRecord(RouterPart):
    """The facts of the fit, from which its findings are worded."""

    basis: Basis
    asked_for: str | None = None
    """The head that the user asked for."""
    labels_to_fit: int | None = None
    """Where there were too few to try weights: about how many uniform labels that takes."""
    tolerance: Share | None = 0.0
    budget: Size | None = None
    calls: Size = 0.0
    """The mean number of calls for a dev pair."""
    uniform_labels: int = 0
    weighted: bool = False
    undependable: tuple[str, ...] = ()
    """The experts that answered too seldom to certify."""
    unjudged: int = 0
    """Labelled pairs that were left out for having no verdicts."""
    unjudged_examples: tuple[str, ...] = ()


class Frozen(StoredFile):
    model_config = pydantic.ConfigDict(extra="forbid", ser_json_inf_nan="strings", allow_inf_nan=True)

    kind: Literal["router"] = "router"
    fingerprint: str = ""
    findings: tuple[Finding, ...] = ()
    """People read these. The router words them afresh from `fit`, so the fingerprint leaves them out."""
    certificate: Certificate | None
    cascade: Cascade
    experts: tuple[Expert, ...] = Field(max_length=MOST_EXPERTS)
    dev: Development
    fit: FitRecord | None = None
    frozen_findings: tuple[Finding, ...] | None = None
    """A router from version 1 has these in place of `fit`."""

    def sealed(self) -> Self:
        """A copy whose fingerprint is a digest of its content.

        A field at its default leaves no trace. So a later release may add fields, but never change a default.
        """
        content = self.model_dump(exclude={"version", "fingerprint", "findings"}, exclude_defaults=True)
        if self.frozen_findings is not None:
            content["findings"] = content.pop("frozen_findings")
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
        return self.model_copy(update={"fingerprint": digest[:16]})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not {stage.expert for stage in self.cascade.stages} <= {expert.name for expert in self.experts}:
            raise ValueError("a stage names an expert that is not listed")
        return self


def read_frozen(path: Path) -> Frozen:
    """Read a router file, which must be just as `route fit` wrote it but for white space."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Make a router with `judge-audit route fit`.")
    with reading(path):
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over the limit of {_MOST_BYTES:,} bytes for a router.")
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    return parse_frozen(text, str(path))


def parse_frozen(text: str | bytes, name: str) -> Frozen:
    frozen = parse_stored(text, Frozen, name, "a router from `route fit`")
    if frozen.sealed().fingerprint != frozen.fingerprint:
        raise InputError(f"{name} was changed after it was frozen. Restore it, or fit the router again.")
    return frozen
