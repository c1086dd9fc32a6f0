"""How well do the humans agree with each other?"""

import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.agreement import rank_correlation
from judge_audit.report import Check, Grid, readable


def check(panel: Panel) -> Check:
    table = panel.measured(human_agreement)
    caption = "Humans against each other. Spearman is each human against the mean of the others."
    return Check(
        "Agreement with humans",
        figures={"human_agreement": table},
        evidence=lambda: [Grid(readable(panel.shown(table)), caption)] if len(table) else [],
        not_checked={} if len(table) else {"human–human agreement": "It needs 20 units with two human labels each."},
    )


def human_agreement(panel: Panel) -> pd.DataFrame:
    """A row for each reference and dimension that has enough units with two labels."""
    return panel.for_each_dimension(_among_themselves, panel.dimensions)


def _among_themselves(labels: HumanLabels) -> pd.DataFrame:
    """One row for one dimension's labels, or none where too few units have two."""
    if labels.overlap < LEAST_UNITS:
        return pd.DataFrame()
    boot, moments = labels.rating_boot, labels.among_themselves()
    spearman = rank_correlation(boot, labels.ratings["score"].to_numpy(), labels.rest[0], labels.weight[labels.place])
    return pd.DataFrame(
        {
            "units": labels.overlap,
            **boot.interval(moments.alpha(values_per_row=1)).columns("alpha"),
            **boot.interval(moments.weighted_kappa).columns("kappa"),
            **boot.interval(spearman).columns("spearman"),
        }
    )
