"""What the checks of length bias and of self-preference share."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools, Floats, ratio
from judge_audit.measure.bootstrap import Interval
from judge_audit.report import Block, Details, Finding, Grid, readable

_CLEAR = 3.0
"""Standard errors. Many judges and dimensions are tested, so two would raise false alarms."""
_MATERIAL = 0.02
"""The least bias that matters, as a share of the scale's length."""
_RULE = f"A bias takes an excess of over {_CLEAR:g} standard errors, so an interval above zero may not be enough."
NEEDS_LABELS = "It needs enough units with both a judge's score and a human label"


def excess_in(error: Moments, labels: HumanLabels) -> Interval:
    """The slope of each judge's error on what might bias it."""
    pull = ratio(labels.outcome.least_error, error.rows[0] * np.sqrt(error.var_y[0]))
    return labels.boot.interval(error.slope).allowing_for(pull)


def is_clear(effect: Interval, labels: HumanLabels) -> Bools:
    """Whether each judge's effect is both material and well beyond noise."""
    least: Floats = np.maximum(_CLEAR * effect.se, _MATERIAL * labels.judgments.span[labels.unit[0]])
    return np.abs(effect.estimate) > least


def bias_findings(panel: Panel, table: pd.DataFrame, bias: str, unit: str) -> Iterator[Finding]:
    """`table` has each judge's `excess`, in this unit, and whether that makes it `biased`."""
    if len(table) and len(biased := table[table["biased"]]):
        judges, figures = panel.largest(biased, "excess")
        yield Finding(f"{bias}: {judges}.", f"{unit}, beyond what humans give. {figures}", "warning")


def bias_evidence(panel: Panel, table: pd.DataFrame, title: str, caption: str) -> Iterator[Block]:
    if len(table):
        table = readable(panel.shown(table).sort_values("excess", key=abs, ascending=False))
        biased = table[table["biased"]].drop(columns="biased")
        yield Grid(biased, caption, most_rows=12) if len(biased) else f"{title}: no clear bias in any judge."
        yield Details(f"{title}: every judge and dimension", [Grid(table, f"{caption} {_RULE}")])
