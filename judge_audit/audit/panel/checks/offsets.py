"""Does a judge score higher or lower than the humans throughout?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.report import Block, Check, Details, Finding, Grid, readable

_LARGE_OFFSET = 0.125
"""This share of the scale's length is half a point on a scale from 1 to 5."""


def check(panel: Panel) -> Check:
    table = panel.measured(pooled_statuses)
    return Check("Agreement with humans", list(_findings(panel)), evidence=lambda: _evidence(panel, table))


def large_offsets(panel: Panel) -> pd.DataFrame:
    """The rows of the statuses in which a judge that may yet be of use is clearly off."""
    table = panel.measured(pooled_statuses).query("status in ('pass', 'inconclusive')")
    spans = {each.dimension: np.ptp(each.outcome.ends) for each in panel.labels if each.outcome.is_graded}
    span = table["dimension"].map(spans).astype(float)
    size = table["offset"].abs()
    return table[(size > _LARGE_OFFSET * span) & (size > 2 * table["offset_se"])]


def _findings(panel: Panel) -> Iterator[Finding]:
    if len(large := large_offsets(panel)):
        judges, figures = panel.largest(large, "offset")
        detail = f"Points against the humans. {figures} "
        detail += "An offset leaves rankings intact. Take it out before you quote a score, as `route fit` does."
        yield Finding(f"Scores need an offset for {judges}.", detail, "warning")


def _evidence(panel: Panel, table: pd.DataFrame) -> Iterator[Block]:
    checked = table[table["units"] > 0]
    if len(checked):
        bounded = checked.filter(regex="^(offset|alpha|kappa|spearman)(_low|_high)?$")
        table = checked[["reference", "dimension", "judge"]].join(
            [bounded, checked[["replaceable_humans", "advantage"]]]
        )
        caption = (
            "Offset is the judge's mean less the humans'. Krippendorff's alpha and weighted kappa count it as "
            "disagreement. Spearman is against the human mean."
        )
        if checked["advantage"].notna().any():
            caption += (
                " Replaceable humans and advantage are the alternative-annotator test, which a constant judge can win, "
                "so it never decides a finding."
            )
        yield Details(
            "Offsets and other measures of agreement",
            [Grid(readable(panel.shown(table).dropna(axis=1, how="all")), caption)],
        )
