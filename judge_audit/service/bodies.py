"""What requests and answers hold."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from judge_audit.judges.conversation import turns
from judge_audit.judges.messages import text_of
from judge_audit.service.monitor import Monitor
from judge_audit.tables.schemas import UNANSWERED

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


def _with_turns(history: JsonValue) -> JsonValue:
    turns(history, {})
    return history


Text = Annotated[str, _as_text(dict, str | list[dict[str, JsonValue]])]
"""A text, or a list of messages or of content parts."""
Passages = Annotated[str, _as_text(object, str | list[JsonValue])]
Turns = Annotated[
    list[dict[str, JsonValue]] | dict[str, JsonValue] | None,
    Field(description="Earlier turns: role and content or, for a pair, prompt, response_a and response_b."),
    AfterValidator(_with_turns),
]
ABOUT_LABELS = frozenset({"label", "human_votes", "human_voters", "weight", UNANSWERED, "draw"})
"""Columns of a labelled table that no judge is ever shown. A request may keep them."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Surroundings(BaseModel):
    """What a pair, an item and a choice may all have."""

    reference: str | None = None
    context: Passages | None = Field(default=None, description="What was retrieved: one text, or a list of them.")
    history: Turns = None
    source_id: Name | None = Field(default=None, description="Groups what shares a prompt. Default: its text.")


class Unit(BaseModel):
    """A pair or an item. The replica refuses any field that is neither listed nor read by a judge."""

    model_config = ConfigDict(extra="allow")

    @property
    def row(self) -> dict[str, Any]:
        return vars(self) | self.__pydantic_extra__ if self.__pydantic_extra__ else vars(self)


class _PairTexts(Unit):
    """These stand first, since a stored idempotency key holds a digest of the fields in their order."""

    pair: Name | None = Field(default=None, description="Your id. Recorded verdicts are found by it.")
    prompt: Text
    response_a: Text
    response_b: Text


class Pair(Surroundings, _PairTexts):
    """One row of a pairs table. Any other field must be a column that one of the router's judges reads."""

    model_a: Name | None = None
    model_b: Name | None = None
    subset: Name | None = None


class Item(Surroundings, Unit):
    """One row of an items table. Any other field must be a column that one of the router's judges reads."""

    item: Name | None = Field(default=None, description="Your id. Recorded ratings are found by it.")
    output: Text | None = Field(default=None, description="Only a replay that reads no text can do without it.")
    source: Text | None = Field(default=None, description="What the output answers or sums up.")
    dimension: Name | None = Field(default=None, description="One of the router's. Default: all of them.")
    system: Name | None = None


class Pairs(Strict):
    pairs: list[Pair] = Field(min_length=1, fail_fast=True)


class Items(Strict):
    items: list[Item] = Field(min_length=1, fail_fast=True)


class Candidates(Surroundings, Strict):
    """Several responses to one prompt."""

    prompt: Text
    responses: list[Text] = Field(min_length=1, fail_fast=True)
    dimension: Name | None = Field(default=None, description="What to choose by, where the router rates several.")


class RatingAnswer(BaseModel):
    """One row of `route apply`, with the id that it is stored under and the router's version."""

    id: Id
    router: str
    item: str | None
    dimension: str
    decision: str = Field(description="A label, `abstain` or `error`.")
    score: float | None = Field(description="What humans are expected to give.")
    calls: int
    cost: float
    reason: str
    explanation: str | None = Field(description="The reasons that a judge wrote for this decision, if any did.")


class RatingAnswers(BaseModel):
    decisions: list[RatingAnswer]


class BestAnswer(BaseModel):
    router: str
    index: int | None = Field(description="The place of the best response, where one was chosen.")
    decision: Literal["best", "abstain", "error"]
    contenders: list[int] = Field(description="The response that leads, and any that it could not be told from.")
    comparisons: int
    calls: int
    cost: float
    ids: list[Id] = Field(description="Those of the stored decisions that it rests on.")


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


class Label(Strict):
    """A human's label for a past decision. It replaces any earlier one."""

    id: Id
    label: str | bool | float = Field(description="a, b or tie; or a score, pass or fail, or a class.")
    annotator: Name | None = None


class Labels(Strict):
    labels: list[Label] = Field(min_length=1, fail_fast=True)


class Receipt(BaseModel):
    labels: int
    spot_checks: int = Field(description="How many of the labels count in the drift monitor.")


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    problems: list[str]
    router: str
    monitor: Monitor = Field(description="The one that is nearest to its alarm.")
    monitors: list[Monitor]


class Problem(BaseModel):
    detail: str


class Refusal(Exception):
    """A request that is not served. Its message goes to the client, and repeats none of their text."""

    def __init__(self, status: int, detail: str, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.retry_after = retry_after
