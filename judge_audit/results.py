"""How every result describes itself: a title, findings in plain words, and perhaps one table."""

import html
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import pandas as pd

from judge_audit.errors import printable

Tone: TypeAlias = Literal["good", "bad", "warning", "note"]

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "warning", "not checked": "note"}


@dataclass(frozen=True)
class Finding:
    """A conclusion in plain words: a headline, then what supports it or what to do."""

    headline: str
    detail: str = ""
    tone: Tone = "note"
    check: str = ""
    """The name of the check that gave it. Programs go by this, since the words may change."""


@dataclass(frozen=True)
class NextStep(Finding):
    """What to do now. The findings up to this one are a result's answer, and the rest are its detail."""

    command: str = ""
    """It names the tables by stand-ins, so that a report is the same wherever they lie, and gives no path away."""
    as_typed: str = field(default="", repr=False)
    """The same with the user's own paths and table options. It is shown in the terminal, and never saved."""


def answer_and_rest(findings: Sequence[Finding]) -> tuple[Sequence[Finding], Sequence[Finding]]:
    """With no next step, all the findings are the answer."""
    end = next((place for place, finding in enumerate(findings, 1) if isinstance(finding, NextStep)), len(findings))
    return findings[:end], findings[end:]


def named(check: str, findings: Finding | Iterable[Finding]) -> list[Finding]:
    """The findings, with `check` as the name of those that have none."""
    findings = [findings] if isinstance(findings, Finding) else findings
    return [finding if finding.check else replace(finding, check=check) for finding in findings]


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


class Result(ABC):
    """Base of what a public function returns. The command, `print` and a notebook all show the same words."""

    @abstractmethod
    def title(self) -> str:
        """One line on what was done."""

    @abstractmethod
    def findings(self) -> Sequence[Finding]:
        """The conclusions in plain words, most important first."""

    def headline(self) -> Grid | None:
        """The one table that follows the findings, if there is one."""
        return None

    def summary(self) -> list[str]:
        """The title and the findings' headlines, as lines of text."""
        return [self.title(), *(finding.headline for finding in self.findings())]

    def __repr__(self) -> str:
        return printable("\n- ".join(self.summary()))

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary())
        grid = self.headline()
        return lines + (pd.DataFrame(grid.rows, columns=grid.header).to_html(index=False) if grid else "")


def _cell(value: Any, spec: str | None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, numbers.Real):
        return format(value, spec or ("," if isinstance(value, numbers.Integral) else "z,.2f"))
    return str(value)
