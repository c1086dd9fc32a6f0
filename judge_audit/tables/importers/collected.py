"""What every importer shares: checked records in, and rows, skips and notes out."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from judge_audit.errors import InputError
from judge_audit.tables.records import read_records
from judge_audit.tables.schemas import TABLES
from judge_audit.tables.sheet import quoted
from judge_audit.tables.text import text_of


class Record(BaseModel):
    """The fields that we use of another tool's record."""

    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)


R = TypeVar("R", bound=Record)
Id = Annotated[str, BeforeValidator(text_of)]


def parse(shape: type[R], content: object, place: object) -> R:
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = f", field {quoted('.'.join(map(str, first['loc'])))}" if first["loc"] else ""
        raise InputError(
            f"{place}{where}: {first['msg'].lower()}. Check that the file is of the format that you named."
        ) from error


def parse_each(shape: type[R], path: Path) -> Iterator[R]:
    """The records of a JSON list or of JSON Lines."""
    records, numbers, unit = read_records(path)
    for number, record in zip(numbers, records, strict=True):
        yield parse(shape, record, f"{path}, {unit} {number}")


def digest(text: str) -> str:
    """An id for something that has none, the same in every file."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass
class Collected:
    """The user's choices, and all that has been gathered so far."""

    metric: str | None = None
    filter: str | None = None
    model: str | None = None
    scores: Mapping[str, float] = field(default_factory=dict)

    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    read: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)
    scale: str | None = None
    chosen: dict[tuple[str, str], str] = field(default_factory=dict)
    """Defaults that one file settled, and that later files must follow."""
    _versions: dict[tuple[str, str], dict[object, str]] = field(default_factory=dict)
    _seen: Counter[tuple[object, ...]] = field(default_factory=Counter)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def is_new(self, *key: object) -> bool:
        self._seen[key] += 1
        return self._seen[key] == 1

    def name(self, kind: str, name: str, content: object) -> str:
        """The id of this content: `name`, with a number added if other content has taken that."""
        versions = self._versions.setdefault((kind, name), {})
        return versions.setdefault(content, f"{name}#{len(versions) + 1}" if versions else name)

    def item(self, name: str, **row: object) -> str:
        """Add an item, once, and give its id. An item is one output, so another output is another item."""
        item = self.name("item", name, (row.get("source"), row.get("output")))
        if self.is_new("item", item):
            self.rows["items"].append({"item": item, **row})
        return item

    def pair(self, name: str, **row: object) -> str:
        """Add a pair, once, and give its id."""
        pair = self.name("pair", name, (row["prompt"], row["response_a"], row["response_b"]))
        if self.is_new("pair", pair):
            self.rows["pairs"].append({"pair": pair, **row})
        return pair

    def add(self, table: str, **row: object) -> None:
        """Add a judgment. One that repeats an earlier one is kept, as a further run."""
        if names := TABLES[table].key:
            key = (table, *(row.get(name) for name in names))
            if not self.is_new(*key):
                self.note("Judgments that were made more than once are all kept, and numbered in `run`.")
                row["run"] = f"{row['run']}-{self._seen[key]}" if "run" in row else str(self._seen[key] - 1)
        self.rows[table].append(row)
