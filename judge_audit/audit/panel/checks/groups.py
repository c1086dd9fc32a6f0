"""Do groups of humans agree well enough to be pooled?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import option
from judge_audit.report import Block, Check, Finding, Grid, readable, with_interval
from judge_audit.report.words import records


def check(panel: Panel) -> Check:
    table = panel.groups
    figures = {"reference": panel.judgments.reference, "humans_are_split": panel.humans_are_split, "groups": table}
    return Check("Groups of humans", list(_findings(panel, table)), figures, evidence=lambda: _evidence(table))


def _findings(panel: Panel, table: pd.DataFrame) -> Iterator[Finding]:
    for row in records(table[table["disagree"].astype(bool)].head(3)):
        detail = f"Agreement between the groups is {with_interval(row.between, row.low, row.high)}"
        detail += "." if pd.isna(row.within) else f", against {row.within:.2f} within the more consistent one."
        if panel.humans_are_split:
            detail += " So findings are given per group, and no gate passes."
            detail += f" Name the one to trust with {option('reference')}."
        else:
            detail += f" Judges are held against {panel.judgments.reference} alone."
        yield Finding(f"The humans are split: {row.group} and {row.other} disagree.", detail, "warning")


def _evidence(table: pd.DataFrame) -> Iterator[Block]:
    if len(table):
        shown = readable(table.rename(columns={"low": "between_low", "high": "between_high"}))
        yield Grid(shown, "Agreement between groups of humans, beside that within the more consistent group.")
