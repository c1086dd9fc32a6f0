"""What requests and answers hold."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, field_validator

from judge_audit.judges.conversation import turns
from judge_audit.judges.messages import text_of
from judge_audit.service.monitor import Monitor
from judge_audit.tables.cells import meaning
from judge_audit.tables.schemas import SIDES

Name = Annotated[
    str,
    Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$"),  # PostgreSQL cannot hold a NUL
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="The id that came with the decision.")]


def _as_text(kind: type, declared: object) -> BeforeValidator:
    """A list of this kind becomes JSON text, which is how a table holds it."""

    def convert(value: object) -> object:
        return text_of(value) if isinstance(value, list) and all(isinstance(each, kind) for each in value) else value

    return BeforeValidator(convert, json_schema_input_type=declared)


Text = Annotated[str, _as_text(dict, str | list[dict[str, JsonValue]])]
"""A text, or a list of messages or of content parts."""
Passages = Annotated[str, _as_text(object, str | list[JsonValue])]
Side = Annotated[
    Literal["a", "b", "tie"],
    BeforeValidator(lambda value: meaning(value, SIDES) if isinstance(value, str) else value),
]


class Pair(BaseModel):
    """One row of a pairs table. Other columns are ignored."""

    pair: Name | None = Field(default=None, description="Your id. Recorded verdicts are found by it.")
    prompt: Text
    response_a: Text
    response_b: Text
    reference: str | None = None
    context: Passages | None = Field(default=None, description="What was retrieved: one text, or a list of them.")
    history: list[dict[str, JsonValue]] | dict[str, JsonValue] | None = Field(
        default=None, description="Earlier turns: role and content, or prompt, response_a and response_b."
    )
    source_id: Name | None = None
    model_a: Name | None = None
    model_b: Name | None = None
    subset: Name | None = None

    @field_validator("history")
    @classmethod
    def _has_turns(cls, history: JsonValue) -> JsonValue:
        turns(history, {})
        return history


class Pairs(BaseModel):
    pairs: list[Pair] = Field(min_length=1, fail_fast=True)


class Answer(BaseModel):
    """One row of `route apply`, with the id that it is stored under and the router's version."""

    id: Id
    router: str
    pair: str | None
    decision: Literal["a", "b", "tie", "abstain", "error"]
    p_a: float | None
    calls: int
    cost: float
    reason: str
    explanation: str | None = Field(description="The reasons that a judge wrote for this decision, if any did.")


class Answers(BaseModel):
    decisions: list[Answer]


class Label(BaseModel):
    """A human's label for a past decision. It replaces any earlier one."""

    id: Id
    label: Side
    annotator: Name | None = None


class Labels(BaseModel):
    labels: list[Label] = Field(min_length=1, fail_fast=True)


class Receipt(BaseModel):
    labels: int
    spot_checks: int = Field(description="How many of the labels count in the drift monitor.")


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    problems: list[str]
    router: str
    monitor: Monitor


class Problem(BaseModel):
    detail: str


class Refusal(Exception):
    """A request that is not served. Its message goes to the client, and repeats none of their text."""

    def __init__(self, status: int, detail: str, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.retry_after = retry_after
