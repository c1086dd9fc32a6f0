"""What has moved since an earlier audit?"""

import os
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from judge_audit.audit.panel.checks.agreement import statuses
from judge_audit.audit.panel.checks.raters import rater_table
from judge_audit.audit.panel.panel import EVERY_DIMENSION, Panel
from judge_audit.errors import InputError, listing
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.report import Check, Finding, Grid, count, readable
from judge_audit.report.words import records
from judge_audit.tables.stored import StoredFile, read_stored

_KEY = ["measure", "judge", "dimension", "reference"]
_MATERIAL = {"agreement": 0.05, "kappa": 0.05, "offset": 0.05, "mean score": 0.05, "severity": 0.25}


class _Tracked(BaseModel):
    measure: Literal["agreement", "kappa", "offset", "mean score", "severity"]
    judge: str
    dimension: str
    reference: str
    value: float
    se: float


class _Summary(StoredFile):
    kind: Literal["panel-audit"] = "panel-audit"
    tracked: list[_Tracked]


def check(panel: Panel) -> Check:
    tracked = _tracked(panel)
    if panel.baseline is None:
        return Check("Drift", figures={"tracked": tracked, "drift": pd.DataFrame()})
    changes = _changes(panel.baseline, tracked)
    caption = "Changes since the baseline. A mean score also moves when the items do."
    return Check(
        "Drift",
        [_finding(changes)],
        figures={"tracked": tracked, "drift": changes},
        evidence=lambda: [
            Grid(readable(panel.shown(changes)), caption, most_rows=max(int(changes["moved"].sum()), 12))
        ],
    )


def summary_path(baseline: str | os.PathLike[str]) -> Path:
    return Path(baseline, "summary.json") if Path(baseline).is_dir() else Path(baseline)


def load_tracked(path: Path) -> pd.DataFrame:
    summary = read_stored(path, _Summary, "the summary of a panel audit")
    return pd.DataFrame([row.model_dump() for row in summary.tracked], columns=list(_Tracked.model_fields))


def _tracked(panel: Panel) -> pd.DataFrame:
    """The figures that a later audit compares, each with its standard error."""
    judgments, raters = panel.judgments, panel.measured(rater_table)
    checked = panel.measured(statuses).query("status != 'not checked'")
    tables = [
        checked[_KEY[1:]].assign(measure=name, value=checked[name], se=checked[f"{name}_se"])
        for name in ("agreement", "offset")
    ]
    # Earlier audits' agreement on pass/fail had an offset removed, so plain kappa goes under a name of its own.
    tables[0]["measure"] = np.where(checked["failures"].isna(), "agreement", "kappa")
    judges = raters[raters["panel"] == "llm"].rename(columns={"rater": "judge", "severity": "value"})
    tables.append(judges[["judge", "value", "se"]].assign(measure="severity", dimension=EVERY_DIMENSION))
    if judgments.judges:
        boot = ClusterBootstrap(judgments.source, resamples=200, seed=panel.seed)
        means = boot.interval(boot.means(judgments.value, by=judgments.dimension))
        cells = pd.MultiIndex.from_product([list(judgments.scales), judgments.judges], names=["dimension", "judge"])
        figures = {"value": means.estimate.ravel(), "se": means.se.ravel()}
        tables.append(cells.to_frame(index=False).assign(measure="mean score", **figures))
    table = pd.concat(tables, ignore_index=True).fillna({"reference": ""})
    return table[[*_KEY, "value", "se"]].dropna(ignore_index=True)


def _changes(before: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """Each shared figure's change. It has `moved` when that is material, and clear at 5% over all figures."""
    table = before.merge(now, on=_KEY, suffixes=("_before", ""))
    if table.empty:
        raise InputError("The baseline audit has no judge in common with this one.")
    change = table["value"] - table["value_before"]
    # Severity is relative to the panel, which may have changed. So it is compared with the typical change.
    severity = table["measure"] == "severity"
    change[severity] -= change[severity].median()
    se = np.hypot(table["se"], table["se_before"])
    clear = change.abs() > -special.ndtri(0.025 / len(table)) * se
    moved = clear & (change.abs() > table["measure"].map(_MATERIAL))
    table = table[_KEY].assign(before=table["value_before"], now=table["value"], change=change, se=se, moved=moved)
    return table.sort_values(["moved", *_KEY], ascending=[False, *[True] * len(_KEY)], ignore_index=True)


def _finding(changes: pd.DataFrame) -> Finding:
    moved = changes[changes["moved"]]
    if moved.empty:
        return Finding(
            "No drift since the baseline.", f"None of {count(len(changes), 'figure')} moved beyond noise.", "good"
        )
    moves = (
        f"{row.judge}'s {row.measure} on {row.dimension} went from {row.before:.2f} to {row.now:.2f}"
        for row in records(moved)
    )
    return Finding(f"Drift since the baseline: {listing(moved['judge'].unique())}.", f"{listing(moves, 4)}.", "warning")
