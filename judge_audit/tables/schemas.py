"""The columns of the six tables."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    """One column. A `default` fills blank cells, and the whole column where it is absent."""

    name: str
    kind: Literal["id", "text", "number", "nested"] = "id"
    required: bool = False
    default: str | float | None = None
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (float("-inf"), float("inf"))
    is_name: bool = False
    """Whether it names a rater, a system or a group, so that two spellings of one name are a mistake."""
    ignores_case: bool = False
    """Whether it only sorts rows into slices, so that two spellings are safely taken as one."""
    classes: tuple[str, ...] | None = None
    """Where a column of numbers may hold class names instead: those that the user has declared."""
    implied_by: tuple[str, ...] = ()
    """Columns that together say what this one would, so that a table with them need not have it."""


@dataclass(frozen=True)
class Schema:
    """A table's columns, and those that tell one row from another."""

    name: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def value(self) -> str | None:
        """The column that the cells of a wide table hold."""
        held = [c.name for c in self.columns if c.required and (c.kind == "number" or c.choices)]
        return held[-1] if held else None


SIDES = ("a", "b", "tie")
LEARNED = "learned"
"""The `protocol` of a judge that `learn` wrote."""
ITEM_FACTS = ("source_id", "system", "source")
"""Columns of the items that a table of scores may hold in their place."""
_DIMENSION = Column("dimension", default="overall", is_name=True)
_PROTOCOL = Column("protocol", default="default", is_name=True)
_DOMAIN = Column("domain", default="all", is_name=True)
_RUN = Column("run", default="0")
_WEIGHT = Column("weight", "number", default=1.0, bounds=(1e-12, 1e12))
UNANSWERED = "unanswered_weight"
"""Beside a label: how many units like its own were asked about and got no answer."""
_UNANSWERED = Column(UNANSWERED, "number", bounds=(0, 1e12))
_CALL = (
    Column("failure", "text"),
    Column("explanation", "text"),
    Column("revision"),
    Column("template"),
    Column("in_tokens", "number"),
    Column("out_tokens", "number"),
    Column("cost", "number"),
    Column("text_digest"),
)

RATINGS = Schema(
    "ratings",
    ("item", "dimension", "rater", "protocol", "run"),
    (
        Column("item", required=True),
        _DIMENSION,
        Column("rater", required=True, is_name=True),
        Column("score", "number", required=True, classes=()),
        Column("panel", default="llm", choices=("human", "llm")),
        Column("rater_group", is_name=True),
        _PROTOCOL,
        _RUN,
        _WEIGHT,
        Column("sampling_weight", "number", bounds=_WEIGHT.bounds),
        _UNANSWERED,
        *_CALL,
    ),
)
ITEMS = Schema(
    "items",
    ("item",),
    (
        Column("item", required=True),
        Column("source_id"),
        Column("system", is_name=True),
        Column("source", "text"),
        Column("output", "text"),
        Column("reference", "text"),
        Column("history", "nested"),
        Column("context", "text"),
    ),
)
PAIRS = Schema(
    "pairs",
    ("pair",),
    (
        Column("pair", required=True),
        Column("prompt", "text", required=True),
        Column("response_a", "text", required=True),
        Column("response_b", "text", required=True),
        Column("label", choices=SIDES),
        Column("human_votes", "nested", choices=SIDES),
        Column("source_id"),
        Column("reference", "text"),
        Column("history", "nested"),
        Column("context", "text"),
        Column("model_a", is_name=True),
        Column("model_b", is_name=True),
        Column("subset", ignores_case=True),
        _WEIGHT,
        _UNANSWERED,
    ),
)
VERDICTS = Schema(
    "verdicts",
    ("pair", "backbone", "protocol", "order", "run"),
    (
        Column("pair", required=True),
        Column("backbone", required=True, is_name=True),
        _PROTOCOL,
        Column("order", default="ab", choices=("ab", "ba", "both")),
        _RUN,
        Column("verdict", required=True, choices=SIDES, implied_by=("score_a", "score_b")),
        Column("p_a", "number", bounds=(0, 1)),
        Column("score_a", "number"),
        Column("score_b", "number"),
        Column("blind", "number", bounds=(0, 1)),
        *_CALL,
    ),
)
RESPONSES = Schema(
    "responses",
    ("model", "item", "domain", "condition", "run"),
    (
        Column("model", required=True, is_name=True),
        Column("item", required=True),
        Column("score", "number", required=True),
        _DOMAIN,
        Column("condition", default="default", is_name=True),
        _RUN,
    ),
)
BATTLES = Schema(
    "battles",
    (),
    (
        Column("item", required=True),
        Column("model_a", required=True, is_name=True),
        Column("model_b", required=True, is_name=True),
        Column("probability", "number", required=True, bounds=(0, 1)),
        Column("both_bad", "number", default=0.0, bounds=(0, 1)),
        _DOMAIN,
    ),
)
TABLES = {schema.name: schema for schema in (RATINGS, ITEMS, PAIRS, VERDICTS, RESPONSES, BATTLES)}
