"""The parts of a report. Every string in them is plain text, and is escaped when the page is rendered."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import TypeAlias

from markupsafe import Markup

from judge_audit.report.browser import Browser
from judge_audit.results import Finding, Grid, answer_and_rest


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


Block: TypeAlias = str | Finding | Grid | Plot | Cards | Details | Browser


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
    links: Mapping[str, str] = field(default_factory=dict)

    def html(self) -> str:
        """One self-contained file, which makes no requests. It may run no script but that of a `Browser`."""
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("judge_audit.report"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        templates.filters["with_code"] = _with_code
        templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
        has_browser = any(isinstance(block, Browser) for section in self.sections for block in section.blocks)
        script = (resources.files("judge_audit.report.templates") / "browser.js").read_text("utf-8") * has_browser
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        answer, rest = answer_and_rest(self.findings)
        return templates.get_template("page.html").render(
            page=self, answer=answer, rest=rest, script=script, digest=digest
        )


def _with_code(text: str) -> Markup:
    """The text, escaped, with each name or command between backticks set as code."""
    parts = re.split(r"`([\w .=-]+)`", text)
    return Markup().join(
        Markup("<kbd>{}</kbd>").format(part) if place % 2 else part for place, part in enumerate(parts)
    )
