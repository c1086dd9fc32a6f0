"""What has moved since an earlier audit."""

import os
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from judge_audit.audit.panel.redundancy import EVERY_DIMENSION
from judge_audit.audit.study import Study
from judge_audit.errors import InputError
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.tables.stored import read_stored

_KEY = ["measure", "judge", "dimension", "reference"]
_MATERIAL = {"agreement": 0.05, "offset": 0.05, "mean score": 0.05, "severity": 0.25}


class _Tracked(BaseModel):
    measure: Literal["agreement", "offset", "mean score", "severity"]
    judge: str
    dimension: str
    reference: str
    value: float
    se: float


class _Summary(BaseModel):
    kind: Literal["panel-audit"]
    version: Literal[1]
    tracked: list[_Tracked]


def tracked_measures(study: Study, statuses: pd.DataFrame, raters: pd.DataFrame) -> pd.DataFrame:
    """The figures that a later audit compares, each with its standard error."""
    checked = statuses[statuses["status"] != "not checked"]
    tables = [
        checked[_KEY[1:]].assign(measure=name, value=checked[name], se=checked[f"{name}_se"])
        for name in ("agreement", "offset")
    ]
    judges = raters[raters["panel"] == "llm"].rename(columns={"rater": "judge", "severity": "value"})
    tables.append(judges[["judge", "value", "se"]].assign(measure="severity", dimension=EVERY_DIMENSION))
    if study.judges:
        boot = ClusterBootstrap(study.units["cluster"], resamples=200)
        means = boot.interval(boot.means(study.judge_scores, by=study.units["dimension"].cat.codes.to_numpy(int)))
        cells = pd.MultiIndex.from_product([list(study.scales), study.judges], names=["dimension", "judge"])
        figures = {"value": means.estimate.ravel(), "se": means.se.ravel()}
        tables.append(cells.to_frame(index=False).assign(measure="mean score", **figures))
    table = pd.concat(tables, ignore_index=True).fillna({"reference": ""})
    return table[[*_KEY, "value", "se"]].dropna(ignore_index=True)


def summary_path(baseline: str | os.PathLike[str]) -> Path:
    return Path(baseline, "summary.json") if Path(baseline).is_dir() else Path(baseline)


def load_tracked(path: Path) -> pd.DataFrame:
    summary = read_stored(path, _Summary, "the summary of a panel audit")
    return pd.DataFrame([row.model_dump() for row in summary.tracked], columns=list(_Tracked.model_fields))


def drift(before: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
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
