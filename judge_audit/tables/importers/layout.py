"""A platform's export, declared as the paths to its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import pandas as pd

from judge_audit.errors import InputError
from judge_audit.tables.importers.collected import Collected
from judge_audit.tables.nested import Nested
from judge_audit.tables.sheet import quoted
from judge_audit.tables.text import as_series, as_text, encode

ANY_TABLE = ("*.json", "*.jsonl", "*.csv", "*.parquet")
_TEXTS = ("source", "output", "reference", "explanation")
Group: TypeAlias = Literal["llm", "rule", "human", "unknown"]


@dataclass(frozen=True)
class Layout:
    """Where a platform keeps each score, and what it says of who gave it."""

    columns: Mapping[str, str | Sequence[str]]
    """The paths to the columns that `scores.py` lists, and to any that the format's own code needs."""
    groups: Mapping[str, Group] = field(default_factory=dict)
    """Who judged, by the platform's own word in the column `kind`. Any other word is `unknown`."""

    def read(self, export: Nested, collected: Collected) -> pd.DataFrame:
        """A row of texts for each score, under its record's number."""
        moved = {name: path for name, path in collected.paths.items() if name in self.columns}
        collected.followed.update(moved)
        rows = export.select({**self.columns, **moved})
        if not export.is_json:  # a flat file may have spaces beside its separators
            rows = rows.assign(**{name: rows[name].str.strip() for name in self.columns if name not in _TEXTS})
        collected.read["scores"] += len(rows)
        if "kind" in rows:
            codes, kinds = encode(rows["kind"])
            groups = [self.groups.get((kind or "").strip().lower(), "unknown") for kind in kinds.to_pylist()]
            rows["group"] = as_series(as_text(pd.Series(groups, dtype="str")).take(codes), rows.index)
        return rows


def add_scores(rows: pd.DataFrame, export: Nested, collected: Collected) -> None:
    """Hand over a file's scores. Each must say what was scored, and under which name."""
    for column, what in (("item", "what was scored"), ("dimension", "the score's name")):
        if rows[column].hasnans:
            raise InputError(
                f"{export.name}, {export.unit} {rows[column].isna().idxmax()}: nothing says {what}. "
                "Check that the file is of the format that you named, and has all of its fields."
            )
    if len(rows):
        collected.platform_scores.append(rows)


def turned_over(rows: pd.DataFrame, dimension: str, tool: str, collected: Collected) -> pd.Series:
    """The rows' scores, with one dimension's reversed. Some tools give 1 to a toxic output. In our tables 1 passes."""
    numbers = pd.to_numeric(rows["score"].where(rows["dimension"] == dimension), errors="coerce")
    collected.note(f"{tool} marks lower scores of {quoted(dimension)} as better, so each score s is read as 1 − s.")
    return rows["score"].mask(numbers.notna(), (1 - numbers).round(12).astype("str"))
