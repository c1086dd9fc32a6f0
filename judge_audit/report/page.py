"""The parts of a report. Every string in them is plain text, and is escaped when the page is rendered."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import pandas as pd

Tone: TypeAlias = Literal["good", "bad", "warning", "note"]

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "warning", "not checked": "note"}


@dataclass(frozen=True)
class Finding:
    """A conclusion in plain words: a headline, then what supports it or what to do."""

    headline: str
    detail: str = ""
    tone: Tone = "note"


@dataclass(frozen=True)
class Grid:
    """A table. `formats` maps columns to format specs. Cells that start with a status are coloured."""

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    most_rows: int = 200

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    @property
    def numeric(self) -> list[bool]:
        return [kind.kind in "iuf" for kind in self.frame.dtypes]

    @property
    def rows(self) -> list[list[str]]:
        specs = [self.formats.get(name) for name in self.frame.columns]
        shown = self.frame.head(self.most_rows).itertuples(index=False, name=None)
        return [[_cell(value, spec) for value, spec in zip(row, specs, strict=True)] for row in shown]

    @property
    def hidden_rows(self) -> int:
        return max(len(self.frame) - self.most_rows, 0)

    @staticmethod
    def tone(cell: str) -> Tone | None:
        return _TONES.get(cell.partition(" · ")[0])


@dataclass(frozen=True)
class Plot:
    """A drawing from `report.plots`. Narrow plots stand side by side."""

    svg: str
    caption: str
    narrow: bool = False


@dataclass(frozen=True)
class Card:
    """One case: a title, a line of facts, and named texts. Long ones after the first start folded."""

    title: str
    facts: str
    texts: Mapping[str, str]


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]


@dataclass(frozen=True)
class Details:
    """Evidence that starts folded."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = str | Finding | Grid | Plot | Cards | Details


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report: findings first, then a headline table, then the evidence."""

    title: str
    subtitle: str
    findings: Sequence[Finding]
    headline: Grid | None
    sections: Sequence[Section]

    def html(self) -> str:
        """One self-contained file, with no scripts and no requests."""
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("judge_audit.report"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        return templates.get_template("page.html").render(page=self)


def _cell(value: Any, spec: str | None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, numbers.Real):
        return format(value, spec or ("," if isinstance(value, numbers.Integral) else "z,.2f"))
    return str(value)
