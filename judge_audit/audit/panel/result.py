"""The result of a panel audit."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from judge_audit.audit.checking import Audit, unmatched_faults
from judge_audit.audit.checks.comparison import regressions
from judge_audit.audit.panel.checks.drift import unpaired_falls
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import best_first
from judge_audit.errors import option, require_choice
from judge_audit.judgments import RatingJudgments
from judge_audit.report import Grid, count, readable
from judge_audit.report.words import records
from judge_audit.tables.source import as_list


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PanelAudit(Audit):
    """What `audit_panel` gives: which judges to trust, and where they err.

    `statuses` says, by judge and dimension: pass, fail, inconclusive or not checked, with the agreement behind it. The
    other tables include `cases`, `weak_slices`, `raters`, `units`, `slices`, `length_bias`, `self_preference` and
    `drift`. Those with a `reference` column have rows for each group of humans, where groups disagree. A table is empty
    where its check could not be made, and `not_checked` says why.
    """

    KIND = "panel-audit"
    TITLE = "Judge panel audit"

    panel: Panel

    @property
    def judgments(self) -> RatingJudgments:
        return self.panel.judgments

    def gate_faults(self, judges: Sequence[str] = (), dimensions: Sequence[str] = ()) -> list[str]:
        """Why these judges do not all pass on these dimensions, or have fallen below what they are compared with.

        By default it is every dimension, and every judge but the old ones of `compare`. A checklist needs its pooled
        pass, and no exception.
        """
        panel, dimensions = self.panel, as_list(dimensions)
        for dimension in dimensions:
            require_choice("dimension", dimension, dict.fromkeys([*panel.pooled, *panel.pooled.index]))
        dimensions = dimensions or list(panel.pooled.unique())
        judges = self.judgments.judges_named(judges) or [panel.names[new] for new in panel.compare] or panel.names
        criteria = list(panel.pooled.index[panel.pooled.isin(dimensions)])

        def gated(table: pd.DataFrame, names: Sequence[str] = dimensions) -> pd.DataFrame:
            return table[table["judge"].isin(judges) & table["dimension"].isin(names)] if len(table) else table

        if self.humans_are_split:
            return [f"groups of humans disagree, so name the one to trust with {option('reference')}"]
        if (rows := gated(self.statuses)).empty:
            return ["there are no judges"]
        unmatched = self.judgments.unmatched
        return [
            *unmatched_faults(unmatched[unmatched["dimension"].isin([*dimensions, *criteria])]),
            *(
                f"{row.judge} on {panel.title_of(row.dimension)}: {row.status}"
                for row in records(rows)
                if row.status != "pass"
            ),
            *(f"{row.judge} on {row.dimension}: an exception" for row in records(gated(self.exceptions, criteria))),
            *regressions(panel, gated(self.comparisons), judges),
            *unpaired_falls(gated(self.drift), panel.max_drop),
        ]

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
        table = self.statuses[self.statuses["dimension"].isin(self.panel.pooled)]
        if not table["units"].any():
            columns = ["rater", "panel", "severity", "infit", "spread", "halo", "peer_correlation"]
            raters = self.raters[columns].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))
            return Grid(raters, "The raters, each relative to their own panel.", most_rows=30)
        if table["dimension"].nunique() == 1 and not self.humans_are_split:
            return self._on_one_dimension(best_first(table))
        figure = table["agreement"].map(" · {:z.2f}".format).where(table["status"] != "not checked", "")
        has_recalls = table[["failures_caught", "passes_kept"]].notna().all(axis=1)
        figure = figure.mask(has_recalls & (figure != ""), _recalls_in_brief(table))
        table = table.assign(cell=table["status"] + figure.mask(table["agreement"].isna(), ""))
        index = ["reference", "judge"] if self.humans_are_split else ["judge"]
        order = table.groupby(index)[["agreement"]].mean()
        order["group"] = order.groupby("reference")["agreement"].transform("max") if self.humans_are_split else 0
        order = order.sort_values(["group", "agreement"], ascending=False)
        cells = table.pivot(index=index, columns="dimension", values="cell").loc[order.index]
        return Grid(cells.reset_index(allow_duplicates=True), self._caption(table))

    def _on_one_dimension(self, table: pd.DataFrame) -> Grid:
        shares = ["failures_caught", "passes_kept", "precision", "lowest_caught"]
        shown = table[["judge", "status", "agreement", "agreement_low", "agreement_high", *shares, "auroc"]]
        shown = readable(shown.dropna(axis=1, how="all")).rename(columns={"auroc": "AUROC"})
        return Grid(shown, self._caption(table), {name.replace("_", " "): ".0%" for name in shares}, most_rows=40)

    def _caption(self, table: pd.DataFrame) -> str:
        offset = ", with any offset removed" * bool(table["lowest"].count())
        caption = f"Agreement is kappa with one human{offset}. A judge passes if that is surely above {self.bar:g}"
        if self.min_recall and table["lowest"].isna().any():
            caption += f", and it surely finds over {self.min_recall:.0%} of each class"
        return f"{caption}."


def _recalls_in_brief(statuses: pd.DataFrame) -> pd.Series:
    """The lower of the two."""
    caught, kept = statuses["failures_caught"], statuses["passes_kept"]
    return caught.map(" · catches {:.0%}".format).where(caught <= kept, kept.map(" · keeps {:.0%}".format))
