"""A panel audit's conclusions in plain words, most important first."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from judge_audit.audit.hardness.residual import NAMES
from judge_audit.audit.panel.result import PanelAudit
from judge_audit.errors import listing
from judge_audit.report import Finding, count, with_interval

_LARGE_OFFSET = 0.125
"""Of the scale's length: half a point on a scale from 1 to 5."""
_MOST_DIMENSIONS = 12


def findings(audit: PanelAudit) -> list[Finding]:
    doubts = _data, _unmatched, _groups, _blocks
    faults = _failures, _drift, _misfit, _offsets, _biases, _styles
    return [finding for part in (*doubts, _trust, *faults, _redundancy, _hardness, _gaps) for finding in part(audit)]


def _data(audit: PanelAudit) -> Iterator[Finding]:
    unlisted, scores = audit.preflight.unlisted_items, audit.study.ratings["score"]
    if scores.nunique() == 1:
        detail = "Nothing tells the items or the raters apart, so nothing can be measured."
        yield Finding(f"Every score is the same: {scores.iloc[0]:g}.", detail, "bad")
    if unlisted:
        detail = f"Such as {listing(unlisted, 3)}. They have no text, and only the ratings can give their source."
        yield Finding(f"The items table lacks {count(len(unlisted), 'rated item')}.", detail, "warning")


def _unmatched(audit: PanelAudit) -> Iterator[Finding]:
    study, overlap = audit.study, audit.preflight.overlap
    if len(study.llm) and overlap["both"].sum() < overlap["labelled"].sum() / 2:
        judged = study.llm.iloc[0]
        stray = study.humans[~study.humans["unit"].isin(study.llm["unit"])].iloc[0]
        detail = (
            f"A human rated item {stray['item']!r} on {stray['dimension']!r}, and a judge item {judged['item']!r} on "
            f"{judged['dimension']!r}. Ids and dimensions must be spelt alike, letter case included."
        )
        share = "Most" if overlap["both"].any() else "All"
        yield Finding(f"{share} human labels are of units that no judge scored.", detail, "bad")


def _failures(audit: PanelAudit) -> Iterator[Finding]:
    calls = audit.preflight.failures
    if len(failing := calls[calls["failed"] > 0.02 * calls["calls"]]):
        shares = (f"{row.judge} on {row.failed / row.calls:.0%} ({row.reason})" for row in _rows(failing))
        detail = f"Calls failed for {listing(shares)}. A failed call is left out, and never counts as a score."
        yield Finding(f"Often gave no score: {listing(failing['judge'])}.", detail, "warning")


def _gaps(audit: PanelAudit) -> Iterator[Finding]:
    if reasons := audit.not_checked:
        first = [f"For {check}: {reasons[check]}" for check in ("human hardness", "LLM hardness") if check in reasons]
        detail = " ".join([*first, "The report's last section gives each reason."])
        yield Finding(f"Not checked: {', '.join(reasons)}.", detail)


def _groups(audit: PanelAudit) -> Iterator[Finding]:
    for row in _rows(audit.groups[audit.groups["disagree"].astype(bool)].head(3)):
        detail = f"Agreement between the groups is {with_interval(row.between, row.low, row.high)}"
        detail += "." if pd.isna(row.within) else f", against {row.within:.2f} within the more consistent one."
        if audit.humans_are_split:
            detail += " So findings are given per group, and no gate passes. Name the one to trust with --reference."
        else:
            detail += f" Judges are held against {audit.study.reference} alone."
        yield Finding(f"The humans are split: {row.group} and {row.other} disagree.", detail, "warning")


def _blocks(audit: PanelAudit) -> Iterator[Finding]:
    for name, panel in audit.hardness.fitted.items():
        if len(blocks := panel.fit.blocks) > 1:
            headline = f"The {NAMES[name]} raters fall into {len(blocks)} disconnected blocks."
            detail = (
                f"No item links {listing([f'[{listing(block)}]' for block in blocks])}. Severities do not compare "
                "across blocks. To join them, have a rater from each score some of the same items."
            )
            yield Finding(headline, detail, "warning")


def _trust(audit: PanelAudit) -> Iterator[Finding]:
    if not audit.study.judges:
        yield Finding("There are no LLM judges in these ratings.", "Only the human raters are audited.")
        return
    if audit.study.humans.empty:
        detail = (
            "Without human labels no judge can pass or fail. What follows compares the judges with each other. "
            "Mark humans in a panel column or with --human, or pick about 200 units with annotate select."
        )
        yield Finding("No human labels: agreement with humans is not checked.", detail, "warning")
        return
    strength = audit.statuses.groupby("reference")["agreement"].max().sort_values(ascending=False)
    for reference in strength.index:
        table = audit.statuses[audit.statuses["reference"] == reference]
        against = f" (against {reference})" if audit.humans_are_split else ""
        statuses = table.groupby("dimension")["status"].agg(frozenset)
        hopeless = statuses.index[[found <= {"fail", "not checked"} and "fail" in found for found in statuses]]
        unchecked = statuses.index[[found == {"not checked"} for found in statuses]]
        for dimension in statuses.index.difference([*hopeless, *unchecked])[:_MOST_DIMENSIONS]:
            yield _dimension(audit, table[table["dimension"] == dimension], f"{dimension}{against}")
        if len(hopeless):
            detail = _best(audit, table[table["dimension"].isin(hopeless)], name_ties=len(hopeless) == 1)
            yield Finding(f"No judge can be trusted on {listing(hopeless, 8)}{against}.", detail, "bad")
        reasons = table[table["dimension"].isin(unchecked)].groupby("dimension")["reason"].first()
        for reason, names in list(reasons.groupby(reasons))[:3]:
            yield Finding(f"Judges are not checked on {listing(names.index, 8)}{against}.", str(reason), "warning")


def _dimension(audit: PanelAudit, table: pd.DataFrame, name: str) -> Finding:
    table = table.sort_values("agreement", ascending=False)
    passed = table["judge"][table["status"] == "pass"]
    if len(passed):
        return Finding(f"Judges that pass on {name}: {listing(passed, 6)}.", _best(audit, table), "good")
    nearest = table[table["status"] == "inconclusive"].iloc[0]
    detail = f"{_best(audit, table)} {nearest['judge']} is inconclusive. {nearest['reason']}"
    return Finding(f"No judge has passed yet on {name}.", detail, "warning")


def _best(audit: PanelAudit, table: pd.DataFrame, name_ties: bool = True) -> str:
    ranked = table[table["status"] != "not checked"].dropna(subset="agreement")
    if ranked.empty:
        return str(table["reason"].iloc[0])
    ranked = ranked.sort_values("agreement", ascending=False)
    best = next(_rows(ranked))
    figure = with_interval(best.agreement, best.agreement_low, best.agreement_high)
    words = f"The highest agreement is {figure}, by {best.judge}"
    if not name_ties:
        words += f" on {best.dimension}"
    humans = audit.human_agreement.merge(ranked[["reference", "dimension"]].head(1))
    words += f"; two humans reach {humans['kappa'].iloc[0]:.2f}." if len(humans) else "."
    if len(humans) and humans["kappa"].iloc[0] < best.agreement and best.status != "pass":
        words += " So noise in the labels holds the judges down: tighten the rubric, or lower --bar."
    tied = ranked["judge"][ranked["tied_for_best"]]
    return f"{words} Tied for best: {listing(tied, 6)}." if name_ties and len(tied) > 1 else words


def _drift(audit: PanelAudit) -> Iterator[Finding]:
    if audit.drift.empty:
        return
    moved = audit.drift[audit.drift["moved"]]
    if moved.empty:
        yield Finding(
            "No drift since the baseline.",
            f"None of {count(len(audit.drift), 'figure')} moved beyond noise.",
            "good",
        )
        return
    changes = (
        f"{row.judge}'s {row.measure} on {row.dimension} went from {row.before:.2f} to {row.now:.2f}"
        for row in _rows(moved)
    )
    yield Finding(
        f"Drift since the baseline: {listing(moved['judge'].unique())}.", f"{listing(changes, 4)}.", "warning"
    )


def _misfit(audit: PanelAudit) -> Iterator[Finding]:
    for panel, table in audit.raters[audit.raters["misfit"]].sort_values("infit", ascending=False).groupby("panel"):
        who = "human rater" if panel == "human" else "judge"
        detail = (
            f"Infit is {listing(f'{row.infit:.1f} for {row.rater}' for row in _rows(table))}, where 1 is expected. "
            "Such scores are less predictable than the rest of their panel's, even allowing for severity."
        )
        if panel == "llm" and len(audit.study.humans):
            detail += " A judge can also misfit by being better than its peers, so go by its agreement."
        yield Finding(f"Misfitting {who}{'s' * (len(table) > 1)}: {listing(table['rater'])}.", detail, "warning")


def _offsets(audit: PanelAudit) -> Iterator[Finding]:
    table = audit.statuses[audit.statuses["status"].isin(["pass", "inconclusive"])]
    span = table["dimension"].map({name: high - low for name, (low, high) in audit.study.scales.items()}).astype(float)
    size = table["offset"].abs()
    large = table[(size > _LARGE_OFFSET * span) & (size > 2 * table["offset_se"])]
    if len(large):
        detail = f"Points against the humans. {_by_judge(audit, large, 'offset')} "
        detail += "An offset leaves rankings intact. Subtract it before you quote a score."
        yield Finding(f"Scores need an offset for {_worst(large, 'offset')}.", detail, "warning")


def _biases(audit: PanelAudit) -> Iterator[Finding]:
    for table, bias, unit in (
        (audit.length_bias, "Length bias", "Points per doubling of length"),
        (audit.self_preference, "Self-preference", "Points given to its own outputs"),
    ):
        if len(table) and len(biased := table[table["biased"]]):
            detail = f"{unit}, beyond what humans give. {_by_judge(audit, biased, 'excess')}"
            yield Finding(f"{bias}: {_worst(biased, 'excess')}.", detail, "warning")


def _worst(table: pd.DataFrame, column: str) -> str:
    return listing(table.sort_values(column, key=abs, ascending=False)["judge"].unique(), 4)


def _by_judge(audit: PanelAudit, table: pd.DataFrame, column: str) -> str:
    """The largest figures of the two judges that have the largest."""
    table = table.sort_values(column, key=abs, ascending=False)
    where = table["dimension"] + (" against " + table["reference"] if audit.humans_are_split else "")
    figures = (table[column].map("{:+.2f} on ".format) + where).groupby(table["judge"], sort=False)
    return " ".join(f"{judge}: {listing(own, 3)}." for judge, own in list(figures)[:2])


def _styles(audit: PanelAudit) -> Iterator[Finding]:
    raters, peer = audit.raters, "human" if len(audit.study.humans) else "judge"
    if len(narrow := raters[raters["narrow"]]):
        spreads = listing(f"{row.spread:.0%} for {row.rater}" for row in _rows(narrow))
        yield Finding(
            f"Little of the scale is used by {listing(narrow['rater'])}.",
            f"The spread of scores, against a typical {peer}'s, is {spreads}.",
        )
    if len(halo := raters[raters["halo_effect"]]):
        figures = listing(f"{row.halo:.2f} for {row.rater}" for row in _rows(halo))
        detail = f"One impression colours every dimension. The correlation between dimensions is {figures}."
        yield Finding(f"Halo effect: {listing(halo['rater'])}.", detail)
    if len(extreme := raters[raters["extreme"]]):
        detail = "Their severity is a finite stand-in, flagged as extreme."
        yield Finding(f"Only top or only bottom scores from {listing(extreme['rater'])}.", detail)


def _redundancy(audit: PanelAudit) -> Iterator[Finding]:
    for row in _rows(audit.panel_size.drop_duplicates("reference")):
        if row.panel_r < 0.2 or pd.isna(row.effective_judges):
            continue
        against = f" (against {row.reference})" if audit.humans_are_split else ""
        detail = f"Their errors correlate at {row.error_correlation:.2f}. "
        if row.subset_size < row.judges:
            detail += (
                f"A subset does as well ({row.subset}): on held-out sources one chosen this way correlates "
                f"{row.subset_r:.2f} with the humans, and the whole panel {row.panel_r:.2f}."
            )
        else:
            detail += "No smaller subset does as well on held-out sources."
        yield Finding(
            f"The {row.judges} judges amount to {row.effective_judges:.1f} independent ones{against}.", detail
        )


def _hardness(audit: PanelAudit) -> Iterator[Finding]:
    gaps = audit.gaps[audit.gaps["slice"] == "dimension"]
    r = audit.alignment.set_index("measure").get("pearson", pd.Series()).dropna()
    if {"quality", "unit hardness"} <= set(r.index):
        overall = audit.gaps.iloc[0]
        same = (
            "largely the same"
            if r["unit hardness"] > 0.5
            else "partly the same"
            if r["unit hardness"] > 0.3
            else "different"
        )
        detail = (
            f"The panels correlate {r['quality']:.2f} on quality and {r['unit hardness']:.2f} on which units are hard. "
            f"{overall['human_easy_llm_hard']:.0%} of units are easy for humans and hard for judges."
        )
        if audit.humans_are_split:
            detail += " This pools the groups of humans, and the report gives each group's figures."
        for who, side in (("judges", gaps[gaps["gap_low"] > 0]), ("humans", gaps[gaps["gap_high"] < 0])):
            if len(side):
                detail += f" Harder for {who}: {listing(side['level'])}."
        yield Finding(f"Humans and judges find {same} cases hard.", detail)
    elif "llm" in audit.hardness.measured and len(gaps) > 1 and len(hard := gaps[gaps["llm_hard_low"] > 0.5]):
        rates = listing(f"{row.llm_hard:.0%} on {row.level}" for row in _rows(hard))
        yield Finding(
            f"The judges disagree most on {listing(hard['level'])}.",
            f"Hard units, against half overall: {rates}.",
        )


def _rows(table: pd.DataFrame) -> Iterator[Any]:
    return iter(table.itertuples())
