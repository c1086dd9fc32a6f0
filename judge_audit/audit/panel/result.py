"""The result of a panel audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from judge_audit.audit.hardness import Hardness
from judge_audit.audit.panel.preflight import Preflight
from judge_audit.audit.predictor import Prediction
from judge_audit.audit.rule import rule_in_words
from judge_audit.audit.study import Study
from judge_audit.errors import require_choice
from judge_audit.report import Analysis, Finding, Grid, Section, count
from judge_audit.tables.source import as_list


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PanelAudit(Analysis):
    """Tables with a `reference` column have rows for each group of humans, where groups disagree.

    A table is empty where its check could not be made, and `not_checked` says why.
    """

    KIND = "panel-audit"
    TITLE = "Judge panel audit"

    study: Study
    bar: float
    preflight: Preflight
    raters: pd.DataFrame
    statuses: pd.DataFrame
    """By judge and dimension: pass, fail, inconclusive or not checked, with the agreement behind it."""
    human_agreement: pd.DataFrame
    groups: pd.DataFrame
    slices: pd.DataFrame
    length_bias: pd.DataFrame
    self_preference: pd.DataFrame
    panel_size: pd.DataFrame
    contributions: pd.DataFrame
    hardness: Hardness
    alignment: pd.DataFrame
    gaps: pd.DataFrame
    noise: pd.DataFrame
    noise_correlation: float
    """The panels' correlation in unit hardness, when both are drawn from their fitted models."""
    sensitivity: pd.DataFrame
    checks_sampled: bool
    tracked: pd.DataFrame
    drift: pd.DataFrame
    prediction: Prediction | None

    @property
    def units(self) -> pd.DataFrame:
        """Each item × dimension unit's hardness in both panels."""
        return self.hardness.units

    @property
    def humans_are_split(self) -> bool:
        """Groups of humans disagree, and none was named as the reference."""
        return self.study.reference is None and bool(self.groups["disagree"].any())

    @property
    def not_checked(self) -> dict[str, str]:
        """Each check that could not be made, and why."""
        labels = "It needs enough units with both a judge's score and a human label"
        reasons = {
            "human–human agreement": (self.human_agreement, "It needs 20 units with two human labels each."),
            "length bias": (self.length_bias, f"{labels}, and their output texts in an items table."),
            "self-preference": (self.self_preference, f"{labels}, and each judge's own systems (--own)."),
            "independent judges": (self.panel_size, f"{labels}, and two judges."),
            "halo": (self.raters.dropna(subset="halo"), "It needs two dimensions, rated on the same items."),
        }
        missing = {
            f"{'LLM' if panel == 'llm' else panel} hardness": why for panel, why in self.hardness.not_checked.items()
        }
        if self.prediction is None:
            missing["the hard-case predictor"] = "It needs two labels on some hundreds of units, and no --no-predictor."
        if self.sensitivity.empty:
            missing["human against LLM hardness"] = "It needs both panels' hardness on the same units."
        return missing | {check: why for check, (table, why) in reasons.items() if table.empty}

    def gate_faults(self, judges: Sequence[str] = (), dimensions: Sequence[str] = ()) -> list[str]:
        """Why these judges do not all pass on these dimensions. By default it is all of both."""
        dimensions = as_list(dimensions)
        for dimension in dimensions:
            require_choice("dimension", dimension, self.study.scales)
        rows = self.statuses[
            self.statuses["judge"].isin(self.study.judges_named(judges) or self.study.judges)
            & self.statuses["dimension"].isin(dimensions or list(self.study.scales))
        ]
        if self.humans_are_split:
            return ["groups of humans disagree, so name the one to trust with --reference"]
        if rows.empty:
            return ["there are no judges"]
        return [f"{row.judge} on {row.dimension}: {row.status}" for row in rows.itertuples() if row.status != "pass"]

    def passes(self, judges: Sequence[str] = (), dimensions: Sequence[str] = ()) -> bool:
        """The gate. Anything short of a pass, such as "not checked", does not pass it."""
        return not self.gate_faults(judges, dimensions)

    def subtitle(self) -> str:
        flight, humans = self.preflight, int((self.raters["panel"] == "human").sum())
        return (
            f"{count(len(self.study.judges), 'judge')} and {count(humans, 'human')} gave "
            f"{count(flight.ratings, 'rating')} of {count(flight.items, 'item')}, from "
            f"{count(flight.sources, 'source')}, on {count(len(self.study.scales), 'dimension')}."
        )

    def findings(self) -> Sequence[Finding]:
        return self._findings

    @cached_property
    def _findings(self) -> Sequence[Finding]:
        from judge_audit.audit.panel.findings import findings

        return findings(self)

    def headline(self) -> Grid | None:
        table = self.statuses
        if not table["units"].any():
            columns = ["rater", "panel", "severity", "infit", "spread", "halo", "peer_correlation"]
            raters = self.raters[columns].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))
            return Grid(raters, "The raters, each relative to their own panel.", most_rows=30)
        figure = table["agreement"].map(" · {:z.2f}".format).where(table["status"] != "not checked", "")
        table = table.assign(cell=table["status"] + figure.mask(table["agreement"].isna(), ""))
        index = ["reference", "judge"] if self.humans_are_split else ["judge"]
        order = table.groupby(index)[["agreement"]].mean()
        order["group"] = order.groupby("reference")["agreement"].transform("max") if self.humans_are_split else 0
        order = order.sort_values(["group", "agreement"], ascending=False)
        cells = table.pivot(index=index, columns="dimension", values="cell").loc[order.index]
        caption = f"Each judge's agreement with one human, offset removed. A pass is surely above {self.bar:g}."
        return Grid(cells.reset_index(allow_duplicates=True), caption)

    def sections(self) -> Sequence[Section]:
        from judge_audit.audit.panel.sections import sections

        return sections(self)

    def figures(self) -> Mapping[str, Any]:
        tables = "statuses human_agreement groups length_bias self_preference panel_size contributions"
        hardness = "alignment gaps noise noise_correlation sensitivity"
        return {
            "rule": rule_in_words(self.bar),
            "bar": self.bar,
            "reference": self.study.reference,
            "humans_are_split": self.humans_are_split,
            "not_checked": self.not_checked,
            "scales": self.study.scales,
            "preflight": self.preflight,
            **{name: getattr(self, name) for name in tables.split()},
            "rasch": {
                name: {
                    "method": panel.fit.method,
                    "iterations": panel.fit.iterations,
                    "reliability": dict(panel.fit.reliability),
                    **{
                        part: getattr(panel.fit, part)
                        for part in ("dimensions", "thresholds", "categories", "blocks", "notes")
                    },
                }
                for name, panel in self.hardness.fitted.items()
            },
            "hardness": {name: getattr(self, name) for name in hardness.split()},
            "predictor": self.prediction and self.prediction.scores,
            "tracked": self.tracked,
            "drift": self.drift,
        }

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        files: dict[str, pd.DataFrame | str] = {
            "raters.csv": self.raters,
            "units.csv": self.units,
            "findings.csv": self.statuses,
            "slices.csv": self.slices,
        }
        if self.prediction:
            files["predictor.json"] = self.prediction.predictor.model_dump_json()
        return files
