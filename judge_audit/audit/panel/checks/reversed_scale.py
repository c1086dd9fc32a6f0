"""Does a judge's scale run the other way from the humans'?"""

import numpy as np
import pandas as pd

from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding
from judge_audit.report.words import records

_CLEAR = 3.0
"""Standard errors, since many judges and dimensions are tested."""
_MATERIAL = 0.2


def check(panel: Panel) -> Check:
    table = panel.measured(reversed_scales)
    if table.empty:
        return Check("Agreement with humans")
    where = listing((f"{row.judge} on {panel.title_of(row.dimension)}" for row in records(table)), 3)
    detail = f"The scores fall as the humans' rise, for {where}."
    if table["is_mapped"].any():
        detail += " On a scale of its own, the mapping allows for that."
    if not table["is_mapped"].all():
        detail += " If 1, or a high score, means bad to the judge, turn its scores around and audit it again."
    finding = Finding(f"The scale seems reversed for {listing(table['judge'].unique(), 4)}.", detail, "warning")
    return Check("Agreement with humans", [finding])


def reversed_scales(panel: Panel) -> pd.DataFrame:
    """The judges and dimensions on which scores clearly fall as the humans' rise."""
    table = panel.measured(pooled_statuses)
    table = table[(table["status"] != "not checked") & table["offset"].notna()]
    maps = [panel.maps.get((row.dimension, row.judge)) for row in records(table)]
    is_mapped = np.array([mapping is not None for mapping in maps], bool)
    is_turned = np.array([mapping is not None and mapping.is_reversed for mapping in maps], bool)
    # Where a class is rare, kappa stays near zero however reversed a judge is, and the rank correlation does not.
    fall = table["spearman"].where(is_turned, -table["spearman"].mask(is_mapped))
    return table.assign(is_mapped=is_mapped)[(fall > _MATERIAL) & (fall > _CLEAR * table["spearman_se"])]
