"""The result of an estimate, and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from judge_audit.errors import InputError, option
from judge_audit.judgments import Judgments
from judge_audit.judgments.matrix import FEW_UNMATCHED
from judge_audit.measure.arrays import Ints
from judge_audit.report import Analysis, Check, Finding, Grid, Section, count
from judge_audit.systems import check_basis, check_comparison, check_leaderboard, check_order, check_scores
from judge_audit.systems.scores import Scores
from judge_audit.systems.wording import leading


def run_checks(scores: Scores, judgments: Judgments, origin: Ints) -> dict[str, Check]:
    """Every check that applies, in the report's order. `origin` is each pool unit's place in the judgments."""
    checks = {}
    if scores.compare:
        checks["comparison"] = check_comparison.check(scores, judgments.items, judgments.item_row[origin])
    if scores.board is not None:
        checks["leaderboard"] = check_leaderboard.check(scores, scores.board)
    checks["scores"], checks["order"] = check_scores.check(scores, judgments), check_order.check(scores)
    checks["basis"] = check_basis.check(scores, judgments)
    return checks


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SystemEstimates(Analysis):
    """What `estimate_systems` gives: each system's pass rate, score, class shares or win rate, by humans' standards."""

    KIND: ClassVar[str] = "estimates"
    TITLE: ClassVar[str] = "How good the systems are"

    found: Scores = field(repr=False)
    checks: Mapping[str, Check]
    unmatched_labels: int = 0
    """How many labelled units no judge was asked about."""

    @property
    def scores(self) -> pd.DataFrame:
        """One row per system and dimension, with `(all systems)` and `(mean)` as the margins."""
        return self.found.table

    @property
    def differences(self) -> pd.DataFrame:
        """One row for every two systems in a dimension. `order` is `ahead`, `level` or `open`."""
        return self.found.differences

    @property
    def comparisons(self) -> pd.DataFrame | None:
        """One row for each comparison asked for, in each dimension. The new system is first, and may be `behind`."""
        return self.tables.get("comparisons")

    @property
    def worse(self) -> pd.DataFrame | None:
        """The prompts on which a new system did worse than the old, with their texts."""
        return self.tables.get("worse")

    @property
    def leaderboard(self) -> pd.DataFrame | None:
        """For pairs of named models: ratings and ranks, best first."""
        return self.tables.get("leaderboard")

    @property
    def win_matrix(self) -> pd.DataFrame | None:
        """One row for each model and each opponent that it met."""
        return self.tables.get("win_matrix")

    @property
    def next_pairs(self) -> pd.DataFrame | None:
        """The meetings of models that would do most to settle the order."""
        return self.tables.get("next_pairs")

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that `save` writes, by name."""
        return {name: table for check in self.checks.values() for name, table in check.tables.items()}

    @property
    def level(self) -> float:
        return self.found.standard.level

    @property
    def precision(self) -> float | None:
        return self.found.standard.precision

    @property
    def this_pool(self) -> bool:
        """Whether the intervals describe only these prompts."""
        return not self.found.means.new_prompts

    @property
    def units(self) -> int:
        return int(self.found.pool.is_counted.sum())

    @property
    def labelled(self) -> int:
        return int((self.found.means.humans.known & self.found.pool.is_counted).sum())

    def gate_faults(self, margin: float = 0.0, strict: bool = False) -> list[str]:
        """Why the gate fails, or nothing: each comparison in which the new system is surely worse beyond `margin`.

        The margin is in points of the scale, or as a rate such as 0.02. With `strict`, the gate also fails where
        such a regression is not ruled out.
        """
        require_gate(self.found.compare, margin)
        pool, table = self.found.pool, self.tables["comparisons"]
        spans = [high - low for name, (low, high) in pool.scales.items() if pool.outcomes[name].is_ordered]
        if not spans:
            raise InputError(
                f"No class is better than another, so there is no gate. Of two {option('classes')}, the first passes."
            )
        if margin >= min(spans):
            raise InputError(f"A {option('margin')} of {margin:g} is the whole scale. Two points of a rate are 0.02.")
        faults = check_comparison.gate_faults(self.found, table, margin, strict)
        unmatched = f"{count(self.unmatched_labels, 'label')} match nothing that was judged"
        return faults + [unmatched] * (self.unmatched_labels > FEW_UNMATCHED)

    def subtitle(self) -> str:
        pool = self.found.pool
        systems = f"{count(len(pool.systems), 'system')}, " if pool.systems else ""
        return f"{systems}{self.labelled:,} of {count(self.units, pool.wording.unit)} labelled"

    def findings(self) -> Sequence[Finding]:
        findings = [finding for check in self.checks.values() for finding in check.findings]
        if self.found.compare:  # those hold for all systems at once, and so could seem to contradict the answer
            findings = [finding for finding in findings if finding.check not in ("leader", "order", "precision")]
        return sorted(findings, key=lambda finding: finding.check not in ("uncorrected", "unmatched_labels"))

    def headline(self) -> Grid:
        if self.leaderboard is not None:
            return check_leaderboard.grid(self.found, self.leaderboard)
        return check_scores.grid(self.found, leading(self.scores))

    def sections(self) -> Sequence[Section]:
        sections = (Section(check.question, list(check.evidence())) for check in self.checks.values())
        return [section for section in sections if section.blocks]

    def figures(self) -> Mapping[str, Any]:
        own = {name: getattr(self, name) for name in ("level", "precision", "this_pool", "units", "labelled")}
        return own | {name: figure for check in self.checks.values() for name, figure in check.figures.items()}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {f"{name}.csv": table for name, table in self.tables.items()}


def require_gate(compare: Sequence[tuple[str, str]], margin: float) -> None:
    if not compare:
        raise InputError(f"The gate needs {option('compare')}, which names the new system and the old.")
    if not margin >= 0:
        raise InputError(f"{option('margin')} is the regression to allow, so it is 0 or more, not {margin}.")
