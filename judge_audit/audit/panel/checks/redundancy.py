"""How many independent judges does the panel amount to, what does each add, and which are enough?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from judge_audit.audit.checklists import EVERY_DIMENSION
from judge_audit.audit.panel.bias import NEEDS_LABELS
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.measure.agreement import Moments, correlations, effective_count, pull_on_pooled
from judge_audit.measure.arrays import Bools, Floats, combine
from judge_audit.measure.multiplicity import surest_of
from judge_audit.report import Block, Check, Finding, Grid, readable
from judge_audit.report.words import records
from judge_audit.scoring import CheapestSubset

_NEARLY = 0.05
"""A subset does nearly as well where its correlation is surely no further than this below the panel's."""
_CHOICES = 50
"""A subset is named because its held-out figures looked good, so they get the bounds of the best of so many."""


def check(panel: Panel) -> Check:
    judgments = panel.judgments
    by_dimension = [labels for labels in panel.labels if labels.outcome.is_ordered and len(judgments.judges) > 1]
    pooled = []
    if len({labels.dimension for labels in by_dimension}) > 1:
        for reference, ratings in panel.references.items():
            if len(ordered := ratings[judgments.is_ordered[ratings["unit"]]]):
                pooled.append(HumanLabels.of(judgments, reference, EVERY_DIMENSION, ordered, panel.seed))
    prices = np.ones(len(judgments.judges)) if panel.prices is None else panel.prices
    sizes = panel.for_each_dimension(lambda labels: _panel_size(labels, prices), pooled + by_dimension)
    contributions = panel.for_each_dimension(_contributions, pooled or by_dimension)
    return Check(
        "Which judges are enough",
        list(_findings(panel, sizes)),
        figures={"panel_size": sizes, "contributions": contributions},
        evidence=lambda: _evidence(panel, sizes, contributions),
        not_checked={}
        if len(sizes) or len(judgments.judges) < 2
        else {"independent judges": f"{NEEDS_LABELS}, on scores that have an order."},
    )


def _panel_size(labels: HumanLabels, costs: Floats) -> pd.DataFrame:
    """One row: the effective number of judges, and the cheapest subset that does as well on held-out sources."""
    if (centred := _centred(labels)) is None:
        return pd.DataFrame()
    scores, truth, present = centred
    slope = Moments.of(labels.boot, scores, truth, labels.weight).slope[0]
    effective, shared = effective_count(correlations(scores - np.outer(truth, slope), labels.weight))
    subset = CheapestSubset(costs[present], labels.seed).fit(
        np.nan_to_num(scores), truth, labels.weight, labels.cluster
    )
    members, held_out = subset.weights_ > 0, subset.held_out_
    low, high = (surest_of(held_out.estimate, end, _CHOICES) for end in (held_out.low, held_out.high))
    held_out = replace(held_out, low=low, high=high).allowing_for(0 if members.all() else _pull(labels))
    row = {
        "judges": int(present.sum()),
        "effective_judges": effective,
        "error_correlation": shared,
        "subset": ", ".join(np.array(labels.judgments.judges)[present][members]),
        "subset_size": int(members.sum()),
        "cost_share": costs[present][members].sum() / max(costs[present].sum(), 1e-300),
        "subset_r": held_out.estimate[0],
        "panel_r": held_out.estimate[1],
        "difference": held_out.estimate[2],
        "difference_low": held_out.low[2],
        "difference_high": held_out.high[2],
    }
    return pd.DataFrame([row])


def _contributions(labels: HumanLabels) -> pd.DataFrame:
    """How much the panel mean's correlation with the humans falls without each judge."""
    if (centred := _centred(labels)) is None:
        return pd.DataFrame()
    scores, truth, present = centred
    total = np.nansum(scores, 1, keepdims=True)
    draws = Moments.of(labels.boot, np.c_[total, total - np.nan_to_num(scores)], truth, labels.weight).correlation
    adds = labels.boot.interval(draws[:, :1] - draws[:, 1:]).allowing_for(_pull(labels))
    return pd.DataFrame({"judge": np.array(labels.judgments.judges)[present], **adds.columns("adds")})


def _pull(labels: HumanLabels) -> float:
    return pull_on_pooled(labels.truth, labels.weight, combine(labels.judgments.dimension[labels.unit])[0])


def _centred(labels: HumanLabels) -> tuple[Floats, Floats, Bools] | None:
    """Scores and labels as shares of their scale, less each dimension's mean, and which judges have enough."""
    present = (~np.isnan(labels.judge_scores)).sum(0) >= LEAST_UNITS
    if present.sum() < 2 or labels.boot.clusters < 2 * LEAST_SOURCES:
        return None
    dimension = combine(labels.judgments.dimension[labels.unit])[0]
    table = np.c_[labels.judge_scores[:, present], labels.truth] / labels.judgments.span[labels.unit, None]
    table -= labels.boot.means(table, labels.weight, dimension)[0][dimension]
    return (table[:, :-1], table[:, -1], present) if np.ptp(table[:, -1]) > 1e-9 else None


def _findings(panel: Panel, sizes: pd.DataFrame) -> Iterator[Finding]:
    for row in records(sizes.drop_duplicates("reference")):
        if row.panel_r < 0.2 or pd.isna(row.error_correlation):
            continue
        against = f" (against {row.reference})" if panel.humans_are_split else ""
        detail = f"Their errors correlate at {row.error_correlation:.2f}. "
        if row.subset_size < row.judges and row.difference_low > -_NEARLY:
            detail += (
                f"A subset does nearly as well ({row.subset}): on held-out sources one chosen this way correlates "
                f"{row.subset_r:.2f} with the humans, and the whole panel {row.panel_r:.2f}."
            )
        else:
            detail += "No smaller subset surely does nearly as well on held-out sources."
        yield Finding(
            f"The {row.judges} judges amount to {row.effective_judges:.1f} independent ones{against}.", detail
        )


def _evidence(panel: Panel, sizes: pd.DataFrame, contributions: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    if len(sizes):
        table = sizes.drop(columns=["judges", "subset_size", "error_correlation"])
        caption = (
            "The cheapest subset whose mean does as well as the whole panel's. Each r is a correlation with the "
            "human mean, on sources that took no part in choosing."
        )
        yield Grid(readable(panel.shown(table)), caption, {"cost share": ".0%", "effective judges": ".1f"})
    for reference, table in contributions.groupby("reference"):
        table = table.nlargest(MOST_ROWS, "adds")
        caption = f"What each judge adds to the panel mean's correlation with {reference}."
        series = {"adds": (table["adds"], table["adds_low"], table["adds_high"])}
        yield plots.intervals(list(table["judge"]), series, caption, x="gain in correlation", marks=[0], narrow=True)
