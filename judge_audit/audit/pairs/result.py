"""The result of a pairwise audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audit, unmatched_faults
from judge_audit.audit.checks.comparison import regressions
from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.errors import require_choice
from judge_audit.judgments import PairJudgments
from judge_audit.report import Grid, count, readable
from judge_audit.tables.source import as_list

_FIRST = ["backbone", "protocol", "accuracy", "flip_rate", "status", "reason"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PairsAudit(Audit):
    """What `audit_pairs` gives: how well each pairwise judge agrees with the humans, and its biases.

    Beside `judges`, its tables are `votes`, `subsets`, `error_correlations` and `systems`. A table is empty, or a
    column blank, where its check could not be made. `not_checked` says why.
    """

    KIND = "pairs-audit"
    TITLE = "Pairwise judge audit"

    compared: Comparisons

    @property
    def judgments(self) -> PairJudgments:
        return self.compared.judgments

    @cached_property
    def judges(self) -> pd.DataFrame:
        """One row per backbone and protocol, the most accurate first."""
        parts = [check.columns for check in self.checks.values() if check.columns is not None]
        table = pd.concat(parts, axis="columns")
        table = table.loc[:, ~table.columns.duplicated()]
        return table[[*_FIRST, *table.columns.drop(_FIRST)]]

    def gate_faults(self, backbones: Sequence[str] = ()) -> list[str]:
        """Why these backbones do not pass under all of their protocols, or have fallen below an old judge.

        By default it is every judge but the old ones of `compare`.
        """
        backbones = as_list(backbones)
        for backbone in backbones:
            require_choice("backbone", backbone, self.judges["backbone"].unique())
        compared = self.compared
        places = self.judges.index[self.judges["backbone"].isin(backbones)].tolist() or list(
            compared.compare or self.judges.index
        )
        statuses = {compared.names[place]: self.judges["status"][place] for place in places}
        return [
            *unmatched_faults(compared.unmatched),
            *(f"{name}: {status}" for name, status in statuses.items() if status != "pass"),
            *regressions(compared, self.comparisons[self.comparisons["judge"].isin(statuses)], statuses),
        ]

    def subtitle(self) -> str:
        pairs, labelled = self.judgments.items, int(np.isfinite(self.judgments.label).sum())
        return (
            f"{count(self.judges['backbone'].nunique(), 'backbone')} under "
            f"{count(self.judges['protocol'].nunique(), 'protocol')} compared {count(len(pairs), 'pair')}, from "
            f"{count(pairs['source_id'].nunique(), 'source')}. Humans labelled {labelled:,}."
        )

    def headline(self) -> Grid:
        many = len(self.judges) > 20
        judges = self.judges.drop_duplicates("backbone") if many else self.judges
        columns = ["status", "accuracy", "accuracy_low", "accuracy_high", "agreement", "flip_rate"]
        shown = judges[columns + ["failed"] * bool(judges["failed"].any())].dropna(axis=1, how="all")
        shown.insert(0, "judge", self.compared.names_of(judges.index))
        caption = "Each backbone's most accurate protocol. " * many
        caption += "Accuracy is with both orders together, and the flip rate is how often they differ. "
        caption += f"Agreement is accuracy beyond chance (kappa). A judge passes if that is surely above {self.bar:g}."
        return Grid(
            readable(shown, {"accuracy": ".1%"}),
            caption,
            dict.fromkeys(["flip rate", "failed"], ".1%"),
        )

    def figures(self) -> Mapping[str, Any]:
        return {**super().figures(), "judges": self.judges}

    def files(self) -> Mapping[str, pd.DataFrame | str]:
        return {**super().files(), "judges.csv": self.judges}
