"""What the two audits share: the thing that their checks look at, and the result that gathers those checks."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import pandas as pd

from judge_audit.judgments import Judgments
from judge_audit.judgments.matrix import FEW_UNMATCHED
from judge_audit.report import Analysis, Block, Check, Finding, Section, named

T = TypeVar("T")


@dataclass(frozen=True, eq=False, kw_only=True)
class Audited:
    """The judgments under audit, and the user's choices. Every check takes one."""

    judgments: Judgments
    unmatched: pd.DataFrame
    """The labelled units that no judge was asked about."""
    bar: float
    seed: int
    _measured: dict[object, Any] = field(default_factory=dict, repr=False)

    def measured(self, measure: Callable[[Self], T]) -> T:
        """What `measure` gives, worked out once however many checks read it."""
        if measure not in self._measured:
            self._measured[measure] = measure(self)
        result: T = self._measured[measure]
        return result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Analysis):
    """Findings and sections come in the order of the checks. Checks that ask one question share a section.

    Each check's objects, figures and tables are attributes of the audit, under their own names.
    """

    checks: Mapping[str, Check]

    def __post_init__(self) -> None:
        names = Counter(name for check in self.checks.values() for name in {*check.figures, *check.tables})
        if shared := [name for name, checks in names.items() if checks > 1]:
            raise ValueError(f"More than one check has a figure or a table named {shared[0]}.")

    def __getattr__(self, name: str) -> Any:
        for part in ("objects", "figures", "tables"):
            for check in vars(self).get("checks", {}).values():
                if name in getattr(check, part):
                    return getattr(check, part)[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def not_checked(self) -> dict[str, str]:
        """Each check that could not be made, and why."""
        return {topic: why for check in self.checks.values() for topic, why in check.not_checked.items()}

    def findings(self) -> Sequence[Finding]:
        findings = [finding for name, check in self.checks.items() for finding in named(name, check.findings)]
        if self.not_checked:
            headline = f"Not checked: {', '.join(self.not_checked)}."
            findings.append(Finding(headline, "The report's last section gives each reason.", check="not_checked"))
        return findings

    def sections(self) -> Sequence[Section]:
        by_question: dict[str, list[Block]] = {}
        for check in self.checks.values():
            if blocks := list(check.evidence()):
                by_question.setdefault(check.question, []).extend(blocks)
        if self.not_checked:
            by_question["What was not checked"] = [
                Finding(f"{topic[0].upper()}{topic[1:]}: not checked.", why) for topic, why in self.not_checked.items()
            ]
        return [Section(question, blocks) for question, blocks in by_question.items()]

    def figures(self) -> Mapping[str, Any]:
        figures = {name: figure for check in self.checks.values() for name, figure in check.figures.items()}
        return {"not_checked": self.not_checked, **figures}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        files: dict[str, pd.DataFrame | str] = {}
        for check in self.checks.values():
            files |= {f"{name}.csv": table for name, table in check.tables.items()} | dict(check.texts)
        return files


def unmatched_faults(unmatched: pd.DataFrame) -> list[str]:
    """What keeps a gate from passing over these labelled units, which no judge was asked about."""
    return [f"{len(unmatched):,} human labels match nothing that was judged"] if len(unmatched) > FEW_UNMATCHED else []
