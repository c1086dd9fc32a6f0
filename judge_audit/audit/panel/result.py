"""The result of a panel audit."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from judge_audit.audit.checking import Audit, unmatched_faults
from judge_audit.errors import option, require_choice
from judge_audit.judgments import RatingJudgments
from judge_audit.report import Grid, count
from judge_audit.tables.source import as_list


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PanelAudit(Audit):
    """`statuses` says, by judge and dimension: pass, fail, inconclusive or not checked, with the agreement behind it.

    The other tables include `raters`, `units`, `slices`, `length_bias`, `self_preference` and `drift`. Those with a
    `reference` column have rows for each group of humans, where groups disagree. A table is empty where its check
    could not be made, and `not_checked` says why.
    """

    KIND = "panel-audit"
    TITLE = "Judge panel audit"

    judgments: RatingJudgments

    def gate_faults(self, judges: Sequence[str] = (), dimensions: Sequence[str] = ()) -> list[str]:
        """Why these judges do not all pass on these dimensions. By default it is all of both."""
        dimensions = as_list(dimensions)
        for dimension in dimensions:
            require_choice("dimension", dimension, self.judgments.scales)
        rows = self.statuses[
            self.statuses["judge"].isin(self.judgments.judges_named(judges) or self.judgments.judges)
            & self.statuses["dimension"].isin(dimensions or list(self.judgments.scales))
        ]
        if self.humans_are_split:
            return [f"groups of humans disagree, so name the one to trust with {option('reference')}"]
        if rows.empty:
            return ["there are no judges"]
        faults = [f"{row.judge} on {row.dimension}: {row.status}" for row in rows.itertuples() if row.status != "pass"]
        unmatched = self.judgments.unmatched
        return unmatched_faults(unmatched[unmatched["dimension"].isin(rows["dimension"])]) + faults

    def passes(self, judges: Sequence[str] = (), dimensions: Sequence[str] = ()) -> bool:
        """The gate. Anything short of a pass, such as "not checked", does not pass it."""
        return not self.gate_faults(judges, dimensions)

    def subtitle(self) -> str:
        flight, humans = self.preflight, int((self.raters["panel"] == "human").sum())
        return (
            f"{count(len(self.judgments.judges), 'judge')} and {count(humans, 'human')} gave "
            f"{count(flight.ratings, 'rating')} of {count(flight.items, 'item')}, from "
            f"{count(flight.sources, 'source')}, on {count(len(self.judgments.scales), 'dimension')}."
        )

    def headline(self) -> Grid | None:
        table = self.statuses
        if not table["units"].any():
            columns = ["rater", "panel", "severity", "infit", "spread", "halo", "peer_correlation"]
            raters = self.raters[columns].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))
            return Grid(raters, "The raters, each relative to their own panel.", most_rows=30)
        figure = table["agreement"].map(" · {:z.2f}".format).where(table["status"] != "not checked", "")
        has_recalls = table[["failures_caught", "passes_kept"]].notna().all(axis=1)
        figure = figure.mask(has_recalls & (figure != ""), _recalls_in_brief(table))
        table = table.assign(cell=table["status"] + figure.mask(table["agreement"].isna(), ""))
        index = ["reference", "judge"] if self.humans_are_split else ["judge"]
        order = table.groupby(index)[["agreement"]].mean()
        order["group"] = order.groupby("reference")["agreement"].transform("max") if self.humans_are_split else 0
        order = order.sort_values(["group", "agreement"], ascending=False)
        cells = table.pivot(index=index, columns="dimension", values="cell").loc[order.index]
        captions = []
        if table["failures"].isna().any():
            captions.append(
                f"Each judge's agreement with one human, offset removed. A pass is surely above {self.bar:g}."
            )
        if table["failures"].notna().any():
            captions.append("On pass/fail, a judge catches the humans' failures and keeps their passes.")
        return Grid(cells.reset_index(allow_duplicates=True), " ".join(captions))


def _recalls_in_brief(statuses: pd.DataFrame) -> pd.Series:
    """Both recalls or, where a table has no width for both, the lower."""
    caught, kept = statuses["failures_caught"], statuses["passes_kept"]
    catches, keeps = caught.map("catches {:.0%}".format), kept.map("keeps {:.0%}".format)
    if statuses["dimension"].nunique() == 1:
        return " · " + catches + ", " + keeps
    return " · " + catches.where(caught <= kept, keeps)
