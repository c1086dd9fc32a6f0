"""What has moved since an earlier audit?"""

import numpy as np
import pandas as pd
from scipy import special

from judge_audit.audit.checklists import EVERY_DIMENSION
from judge_audit.audit.checks.comparison import BASELINE, comparisons
from judge_audit.audit.panel.checks.answer import ranking
from judge_audit.audit.panel.checks.raters import rater_table
from judge_audit.audit.panel.checks.statuses import pooled_statuses
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import InputError, listing
from judge_audit.measure.arrays import ratio
from judge_audit.measure.bootstrap import ClusterBootstrap
from judge_audit.report import Check, Details, Finding, Grid, count, readable
from judge_audit.report.words import records

_KEY = ["measure", "judge", "dimension", "reference"]
AGREEMENTS = ("agreement", "kappa")
_MATERIAL = {"agreement": 0.05, "kappa": 0.05, "offset": 0.05, "mean score": 0.05, "severity": 0.25}


def check(panel: Panel) -> Check:
    tracked = _tracked(panel)
    if panel.baseline is None:
        return Check("Drift", figures={"tracked": tracked, "drift": pd.DataFrame()})
    paired = comparisons(panel, panel.measured(ranking))
    paired = paired[(paired["against"] == BASELINE) & (paired["measure"] == "agreement")]
    if paired.empty and panel.baseline.tracked.merge(tracked, on=_KEY).empty:
        raise InputError("The baseline audit has no judge in common with this one, or too few labels.")
    changes = _changes(panel.baseline.tracked, tracked, paired, _fewest_sources(panel))
    caption = "Changes since the baseline. A mean score also moves when the items do."
    return Check(
        "Did the change help?",
        [_finding(changes)] if changes["moved"].any() or paired.empty else [],
        figures={"tracked": tracked, "drift": changes},
        evidence=lambda: (
            [Details("Drift in every figure", [Grid(readable(panel.shown(changes)), caption)])] * bool(len(changes))
        ),
    )


def _tracked(panel: Panel) -> pd.DataFrame:
    """The figures that a later audit compares, each with its standard error."""
    judgments, raters = panel.judgments, panel.measured(rater_table)
    checked = panel.measured(pooled_statuses).query("status != 'not checked'")
    tables = [
        checked[_KEY[1:]].assign(measure=name, value=checked[name], se=checked[f"{name}_se"])
        for name in ("agreement", "offset")
    ]
    # Earlier audits' agreement on pass/fail had an offset removed, so plain kappa goes under a name of its own.
    tables[0]["measure"] = np.where(checked["failures"].isna(), "agreement", "kappa")
    judges = raters[raters["panel"] == "llm"].rename(columns={"rater": "judge", "severity": "value"})
    se = judges["se"] * judges["judge"].map(_design_effects(panel)).astype(float)
    tables.append(judges[["judge", "value"]].assign(se=se, measure="severity", dimension=EVERY_DIMENSION))
    if judgments.judges and (ordered := judgments.is_ordered).any():
        level, names = pd.factorize(panel.pooled.to_numpy()[judgments.dimension[ordered]])
        boot = ClusterBootstrap(judgments.source[ordered], resamples=200, seed=panel.seed)
        means = boot.interval(boot.means(panel.as_given.value[ordered], by=level))
        cells = pd.MultiIndex.from_product([list(names), judgments.judges], names=["dimension", "judge"])
        figures = {"value": means.estimate.ravel(), "se": means.se.ravel()}
        tables.append(cells.to_frame(index=False).assign(measure="mean score", **figures))
    table = pd.concat(tables, ignore_index=True).fillna({"reference": ""})
    return table[[*_KEY, "value", "se"]].dropna(ignore_index=True)


def _design_effects(panel: Panel) -> dict[str, float]:
    """For each judge, how much shared sources widen the error of its severity. The Rasch model knows no sources."""
    judgments = panel.judgments
    if not judgments.judges:
        return {}
    positions = np.ma.masked_invalid(judgments.positions(judgments.value))
    apart = positions - positions.mean(axis=1, keepdims=True)
    centred = (apart - apart.mean(axis=0)).filled(0)
    by_source = pd.DataFrame(centred).groupby(judgments.source).sum().to_numpy()
    effects = np.sqrt(np.fmax(ratio((by_source**2).sum(axis=0), (centred**2).sum(axis=0)), 1))
    return dict(zip(judgments.judges, effects.tolist(), strict=True))


def _fewest_sources(panel: Panel) -> int:
    """Behind any tracked figure. A baseline does not record its own number."""
    checked = panel.measured(pooled_statuses).query("status != 'not checked' and sources >= 2")
    return max(int(min([len(np.unique(panel.judgments.source)), *checked["sources"]])), 2)


def _changes(before: pd.DataFrame, now: pd.DataFrame, paired: pd.DataFrame, sources: int) -> pd.DataFrame:
    """Each shared figure's change. It has `moved` when that is material, and clear at 5% over all figures.

    Where the two audits share enough labelled units, agreement is the `paired` comparison's.
    """
    table = before.merge(now, on=_KEY, suffixes=("_before", ""))
    change = table["value"] - table["value_before"]
    # Severity is relative to the panel, which may have changed. So it is compared with the typical change.
    severity = table["measure"] == "severity"
    change[severity] -= change[severity].median()
    se = np.hypot(table["se"], table["se_before"])
    quantile = -special.stdtrit(2 * (sources - 1), 0.025 / max(len(table), 1)) * np.sqrt(sources / (sources - 1))
    clear = change.abs() > quantile * se
    moved = clear & (change.abs() > table["measure"].map(_MATERIAL).astype(float))
    table = table[_KEY].assign(
        before=table["value_before"], now=table["value"], change=change, se=se, moved=moved, paired=False
    )
    in_pairs = table[_KEY].reset_index().merge(paired.drop(columns="measure")).set_index("index")
    in_pairs = in_pairs[in_pairs["measure"].isin(AGREEMENTS)].assign(paired=True)
    table.update(in_pairs.assign(moved=in_pairs["verdict"] != "no clear change")[table.columns])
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


def unpaired_falls(changes: pd.DataFrame, max_drop: float) -> list[str]:
    """What keeps a gate from passing where the baseline was audited on other units."""
    return [
        f"{row.judge} on {row.dimension}: agreement is {-row.change:.2f} below that of the baseline"
        for row in records(changes)
        if row.moved and not row.paired and row.measure in AGREEMENTS and row.change + 1.96 * row.se < -max_drop
    ]
