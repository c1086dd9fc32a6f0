"""The result of evaluating a router, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from judge_audit.report import Analysis, Finding, Grid, Section, count
from judge_audit.report.notes import unmatched_labels, weighted_labels
from judge_audit.routing.findings import of_dimension, one
from judge_audit.routing.router import Router
from judge_audit.routing.trial import RouteTrial
from judge_audit.routing.trial_report import TrialReport
from judge_audit.tables.sheet import quoted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RouterEvaluation(Analysis):
    """What `evaluate_router` gives: a router beside its baselines.

    Accuracy leaves out human ties. For ratings, each table has a `dimension`.
    """

    KIND = "router-evaluation"
    TITLE = "Router evaluation"

    router: Router
    trials: Sequence[RouteTrial]
    decisions: pd.DataFrame
    sources: int
    shared_prompts: int
    """How many scored units have a dev unit's prompt. Such a prompt is kept where several test sources share it."""
    from_dev_sources: int
    """How many labelled units were left out, because the router was fitted on a prompt of their source."""
    unjudged: Sequence[str]
    """The labelled units that were left out for having no judgments."""
    weighted: bool

    @property
    def methods(self) -> pd.DataFrame:
        """Accuracy, calls and cost of each method. Here the router decides every unit, whatever its bound."""
        return self._joined("methods")

    @property
    def selective(self) -> pd.DataFrame:
        """Coverage, error, strict disagreement, calls and cost as served, and on pass/fail the share missed."""
        return self._joined("selective")

    @property
    def frontier(self) -> pd.DataFrame:
        return self._joined("frontier")

    @property
    def risk_coverage(self) -> pd.DataFrame:
        return self._joined("risk_coverage")

    @property
    def calibration(self) -> pd.DataFrame:
        return self._joined("calibration")

    @property
    def lacking_evidence(self) -> int:
        """Units on which an expert that was asked gave less than its usual answers."""
        return sum(int(trial.routed.lacks_evidence.sum()) for trial in self.trials)

    def subtitle(self) -> str:
        units = count(self.decisions[self._unit].nunique(), f"unseen {self._unit}")
        return f"Router {self.router.fingerprint} on {units} from {count(self.sources, 'source')}"

    def findings(self) -> Sequence[Finding]:
        findings = []
        if self.unjudged:
            findings.append(unmatched_labels(len(self.unjudged), self._unit, list(map(quoted, self.unjudged[:3]))))
        for report in self._reports:
            findings += of_dimension(report.findings(), report.trial.route, self.router.frozen)
        return [*findings, *self._cautions()]

    def headline(self) -> Grid:
        reports, unit = self._reports, self._unit
        table = pd.concat({each.trial.route.dimension: each.table() for each in reports}, names=["dimension"])
        table = table.reset_index(level=0, drop=len(reports) == 1).reset_index(drop=True)
        caption = "Intervals are 95%, paired for leads, and allow for shared sources."
        if "decides" in table:
            caption = f"As served, accuracy is on the {unit}s decided. Leads are with the bound lifted. {caption}"
        else:
            caption = f"Every method decides every {unit}. {caption}"
        formats = {f"calls {one(unit)}": ".1f", f"cost {one(unit)}": ".3g", "decides": ".0%", "failures caught": ".1%"}
        return Grid(table, caption + reports[0].shared_rows() * (len(reports) == 1), formats)

    def sections(self) -> Sequence[Section]:
        sections = []
        for report in self._reports:
            about = f": {report.trial.route.dimension}" * (len(self.trials) > 1)
            sections.append(Section(f"Against the baselines{about}", [*report.against_baselines()]))
            sections.append(Section(f"When it can be trusted{about}", [*report.trust()]))
        return [*sections, Section("The frozen router", [*self.router.findings(), self.router.headline()])]

    def figures(self) -> Mapping[str, Any]:
        router = self.router
        names = "methods", "selective", "frontier", "risk_coverage", "calibration"
        about = {"router": router.fingerprint, "head": router.head, "certificate": router.certificate}
        counts = {name: getattr(self, name) for name in ("sources", "shared_prompts", "from_dev_sources")}
        counts[f"{self._unit}s"] = self.decisions[self._unit].nunique()
        return {**about, "certificates": router.certificates, **counts, **{name: self._joined(name) for name in names}}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {f"{name}.csv": getattr(self, name) for name in ("methods", "decisions", "frontier", "risk_coverage")}

    @property
    def _unit(self) -> str:
        return self.router.subject.key

    @property
    def _reports(self) -> list[TrialReport]:
        return [TrialReport(trial, self.router) for trial in self.trials]

    def _joined(self, name: str) -> pd.DataFrame:
        tables: dict[str, pd.DataFrame] = {trial.route.dimension: getattr(trial, name) for trial in self.trials}
        joined = pd.concat(tables, names=["dimension"])
        return joined.reset_index(level=0, drop="dimension" not in self.decisions).reset_index(drop=True)

    def _cautions(self) -> Iterator[Finding]:
        unit = self._unit
        if self.from_dev_sources:
            headline = f"Left out {count(self.from_dev_sources, unit)} from sources that the router was fitted on."
            yield Finding(
                headline, "They would flatter it. Split dev from test by source_id.", "warning", "dev_sources"
            )
        if self.shared_prompts:
            headline = f"The dev {unit}s hold the prompt of {count(self.shared_prompts, unit)} here."
            detail = "They were scored, as source_id calls them unrelated. If they are not, that flatters the router."
            yield Finding(headline, detail, "warning", "shared_prompts")
        if self.lacking_evidence:
            headline = (
                f"Evidence was missing on {count(self.lacking_evidence, unit if len(self.trials) == 1 else 'unit')}."
            )
            detail = "A judge failed, or has no recorded answer. See decisions.csv."
            yield Finding(headline, detail, "warning", "failures")
        if self.weighted:
            yield weighted_labels()
