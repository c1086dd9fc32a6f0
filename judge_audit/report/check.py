"""A check: one question about the data, and all that answers it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from judge_audit.report.page import Block
from judge_audit.results import Finding


@dataclass(frozen=True, eq=False)
class Check:
    """One file makes each. The analysis that lists it gathers its parts into findings, a report and files."""

    question: str
    """The heading of its evidence in the report."""
    findings: Sequence[Finding] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    """What goes into `summary.json`."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """Each is saved as NAME.csv."""
    evidence: Callable[[], Iterable[Block]] = field(default=tuple, repr=False)
    """Gives its tables and plots. It is called only when a report is drawn."""
    not_checked: Mapping[str, str] = field(default_factory=dict)
    """Each part of the question that the data cannot answer, with what it would need."""
    objects: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What Python callers get beside the figures, such as a fitted model."""
    columns: pd.DataFrame | None = field(default=None, repr=False)
    """A row for each judge, whose columns join those of other checks in one table."""
    files: Mapping[str, pd.DataFrame | str] = field(default_factory=dict, repr=False)
    """Other files to save, by name."""
