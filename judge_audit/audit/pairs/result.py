"""The result of a pairwise audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.ballots import Ballots
from judge_audit.audit.rule import rule_in_words
from judge_audit.errors import require_choice
from judge_audit.measure.subsets import effective_count
from judge_audit.report import Analysis, Finding, Grid, Section, count, readable
from judge_audit.tables.source import as_list

MEASURE = (
    "Agreement is kappa between a judge's decisions and the humans' labels: 0 is chance, and where the labels are "
    "balanced, 0.4 is about 70% accuracy. Pairs that humans called a tie are left out, and a judge's tie scores a half."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PairsAudit(Analysis):
    """A table is empty, or a column blank, where its check could not be made. `not_checked` says why."""

    KIND = "pairs-audit"
    TITLE = "Pairwise judge audit"

    ballots: Ballots
    bar: float
    judges: pd.DataFrame
    """One row per backbone and protocol, the most accurate first."""
    votes: pd.DataFrame
    """Agreement with one human's vote. The first row is another human's."""
    error_correlations: pd.DataFrame
    subsets: pd.DataFrame
    systems: pd.DataFrame

    @property
    def names(self) -> pd.Series:
        """Each row of `judges` by name, with the protocol where there are several."""
        judges = self.judges
        return judges["backbone"] + (" (" + judges["protocol"] + ")" if judges["protocol"].nunique() > 1 else "")

    @property
    def effective_backbones(self) -> tuple[float, float]:
        """How many independent judges the backbones amount to, and the mean correlation of their errors."""
        return effective_count(self.error_correlations.to_numpy())

    @property
    def not_checked(self) -> dict[str, str]:
        """Each check that could not be made, and why."""
        columns = {
            "accuracy": ("accuracy", "It needs pairs whose label is a or b."),
            "position bias": ("flip_rate", "It needs verdicts in both orders, recorded apart."),
            "length bias": ("longer_excess", "It needs 20 labelled pairs whose responses differ in length."),
            "self-preference": (
                "own_excess",
                "It needs 20 labelled pairs with a backbone's own system (--own).",
            ),
            "calibration": ("calibration_error", "It needs p_a on 20 labelled pairs."),
        }
        tables = {
            "human–human agreement": (self.votes, "It needs 20 pairs with two human votes for a side."),
            "ranking of systems": (self.systems, "It needs model_a and model_b, for 2 to 300 systems."),
        }
        missing = {check: why for check, (column, why) in columns.items() if self.judges[column].isna().all()}
        return missing | {check: why for check, (table, why) in tables.items() if table.empty}

    def gate_faults(self, backbones: Sequence[str] = ()) -> list[str]:
        """Why these backbones do not pass under all of their protocols. By default it is every backbone."""
        backbones = as_list(backbones)
        for backbone in backbones:
            require_choice("backbone", backbone, self.judges["backbone"].unique())
        gated = self.judges["backbone"].isin(backbones or self.judges["backbone"])
        return (self.names + ": " + self.judges["status"])[gated & (self.judges["status"] != "pass")].tolist()

    def subtitle(self) -> str:
        pairs, labelled = self.ballots.pairs, int(np.isfinite(self.ballots.label).sum())
        return (
            f"{count(self.judges['backbone'].nunique(), 'backbone')} under "
            f"{count(self.judges['protocol'].nunique(), 'protocol')} compared {count(len(pairs), 'pair')}, from "
            f"{count(pairs['source_id'].nunique(), 'source')}. Humans labelled {labelled:,}."
        )

    def findings(self) -> Sequence[Finding]:
        from judge_audit.audit.pairs.findings import findings

        return findings(self)

    def headline(self) -> Grid:
        many = len(self.judges) > 20
        judges = self.judges.drop_duplicates("backbone") if many else self.judges
        columns = [
            "backbone",
            "protocol",
            "status",
            "accuracy",
            "accuracy_low",
            "accuracy_high",
            "agreement",
            "flip_rate",
            "failed",
        ]
        caption = "Each backbone's most accurate protocol. " * many
        caption += "Accuracy is with both orders together, and the flip rate is how often they differ. "
        caption += f"Agreement is accuracy beyond chance (kappa). A pass is surely above {self.bar:g}."
        return Grid(
            readable(judges[columns], {"accuracy": ".1%"}),
            caption,
            dict.fromkeys(["flip rate", "failed"], ".1%"),
        )

    def sections(self) -> Sequence[Section]:
        from judge_audit.audit.pairs.sections import sections

        return sections(self)

    def figures(self) -> Mapping[str, Any]:
        return {
            "rule": rule_in_words(self.bar, MEASURE),
            "bar": self.bar,
            "not_checked": self.not_checked,
            "unmatched_pairs": self.ballots.unmatched,
            "effective_backbones": self.effective_backbones[0],
            "error_correlations": self.error_correlations.to_dict(),
            **{name: getattr(self, name) for name in ("judges", "votes", "subsets", "systems")},
        }

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {"judges.csv": self.judges}
