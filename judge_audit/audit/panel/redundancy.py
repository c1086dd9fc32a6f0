"""How many independent judges the panel amounts to, what each adds, and which are enough."""

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import Labels
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.measure.agreement import Moments
from judge_audit.measure.arrays import Bools, Floats, combine
from judge_audit.measure.subsets import cheapest_subset, correlations, effective_count

EVERY_DIMENSION = "(all)"


def panel_size(labels: Labels, costs: Floats) -> pd.DataFrame:
    """One row: the effective number of judges, and the cheapest subset that does as well on held-out sources."""
    if (centred := _centred(labels)) is None:
        return pd.DataFrame()
    scores, truth, present = centred
    slope = Moments.of(labels.boot, scores, truth, labels.weight).slope[0]
    effective, shared = effective_count(correlations(scores - np.outer(truth, slope), labels.weight))
    subset = cheapest_subset(np.nan_to_num(scores), truth, labels.weight, labels.cluster, costs[present])
    held_out = subset.held_out
    row = {
        "judges": int(present.sum()),
        "effective_judges": effective,
        "error_correlation": shared,
        "subset": ", ".join(np.array(labels.study.judges)[present][subset.members]),
        "subset_size": int(subset.members.sum()),
        "cost_share": costs[present][subset.members].sum() / max(costs[present].sum(), 1e-300),
        "subset_r": held_out.estimate[0],
        "panel_r": held_out.estimate[1],
        "difference": held_out.estimate[2],
        "difference_low": held_out.low[2],
        "difference_high": held_out.high[2],
    }
    return pd.DataFrame([row])


def contributions(labels: Labels) -> pd.DataFrame:
    """How much the panel mean's correlation with the humans falls without each judge."""
    if (centred := _centred(labels)) is None:
        return pd.DataFrame()
    scores, truth, present = centred
    total = np.nansum(scores, 1, keepdims=True)
    draws = Moments.of(labels.boot, np.c_[total, total - np.nan_to_num(scores)], truth, labels.weight).correlation
    adds = labels.boot.interval(draws[:, :1] - draws[:, 1:])
    return pd.DataFrame({"judge": np.array(labels.study.judges)[present], **adds.columns("adds")})


def _centred(labels: Labels) -> tuple[Floats, Floats, Bools] | None:
    """Scores and labels as shares of their scale, less each dimension's mean, and which judges have enough."""
    present = (~np.isnan(labels.judge_scores)).sum(0) >= LEAST_UNITS
    if present.sum() < 2 or labels.boot.clusters < 2 * LEAST_SOURCES:
        return None
    dimension = combine(labels.study.units["dimension"].cat.codes.to_numpy(int)[labels.unit])[0]
    table = np.c_[labels.judge_scores[:, present], labels.mean] / labels.study.span[labels.unit, None]
    table -= labels.boot.means(table, labels.weight, dimension)[0][dimension]
    return (table[:, :-1], table[:, -1], present) if np.ptp(table[:, -1]) > 1e-9 else None
