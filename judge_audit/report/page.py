"""The parts of a report. Every string in them is plain text, and is escaped when the page is rendered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from judge_audit.results import Finding, Grid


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
