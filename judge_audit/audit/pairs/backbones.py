"""What changes with the backbone: its errors, its accuracy by subset, and its ranking of the systems."""

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.ballots import Ballots
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.arrays import Floats, Ints, combine, sums_by
from judge_audit.measure.regression import logistic
from judge_audit.measure.subsets import correlations

MOST_SYSTEMS = 300
MOST_SUBSETS = 50


def error_correlations(ballots: Ballots, best: pd.DataFrame) -> pd.DataFrame:
    """Backbones × backbones: how their best protocols' errors go together."""
    names = best["backbone"].tolist()
    return pd.DataFrame(correlations(ballots.correct[:, best.index], ballots.weight), names, names)


def subset_accuracy(ballots: Ballots) -> pd.DataFrame:
    """One row per subset and expert."""
    if "subset" not in ballots.pairs or not 1 < ballots.pairs["subset"].nunique() <= MOST_SUBSETS:
        return pd.DataFrame()
    level, names = pd.factorize(ballots.pairs["subset"].fillna("(blank)"), sort=True)
    accuracy = ballots.boot.interval(ballots.boot.means(ballots.correct, ballots.weight, level))
    table = pd.DataFrame({"subset": names}).merge(ballots.experts[["backbone", "protocol"]], how="cross")
    labelled = pd.DataFrame(~np.isnan(ballots.correct)).groupby(level).sum().to_numpy().ravel()
    table = table.assign(labelled=labelled, **accuracy.columns("accuracy"))
    return table[table["labelled"] >= LEAST_UNITS / 2].reset_index(drop=True)


def system_ranks(ballots: Ballots, best: pd.DataFrame) -> pd.DataFrame:
    """The systems' Bradley–Terry ranks by each backbone's best protocol, beside the humans' on the same pairs."""
    models = ballots.pairs.reindex(columns=["model_a", "model_b"]).astype("str")
    codes, systems = pd.factorize(pd.concat([models["model_a"], models["model_b"]]), sort=True)
    if not 1 < len(systems) <= MOST_SYSTEMS:
        return pd.DataFrame()
    a, b = codes.reshape(2, -1)
    tables = [pd.DataFrame()]
    for expert, backbone in zip(best.index, best["backbone"], strict=True):
        decision = ballots.decision[:, expert]
        rows = (a >= 0) & (b >= 0) & (a != b) & ~np.isnan(decision)
        labelled = rows & ~np.isnan(ballots.label)
        rows = labelled if labelled.sum() >= LEAST_UNITS else rows
        if rows.sum() >= LEAST_UNITS:
            table = pd.DataFrame({"backbone": backbone, "system": systems})
            for name, outcome in (("strength", decision), ("human_strength", ballots.label)):
                table[name] = _strengths(a[rows], b[rows], outcome[rows], ballots.weight[rows], len(systems))
            table = table.iloc[np.union1d(a[rows], b[rows])]
            ranks = table[["strength", "human_strength"]].round(9).rank(ascending=False, method="min")
            tables.append(table.assign(rank=ranks["strength"], human_rank=ranks["human_strength"]))
    return pd.concat(tables, ignore_index=True)


def _strengths(a: Ints, b: Ints, outcome: Floats, weight: Floats, systems: int) -> Floats:
    """Each meeting enters from both sides, so the regression's intercept is zero."""
    if np.isnan(outcome).any():
        return np.full(systems, np.nan)
    meeting, first = combine(a, b)
    total = sums_by(meeting, weight / weight.mean())
    wins = sums_by(meeting, weight / weight.mean() * (1 + outcome) / 2) / total
    design = np.eye(systems)[a[first]] - np.eye(systems)[b[first]]
    return logistic(np.r_[design, -design], np.r_[wins, 1 - wins], np.r_[total, total] / 2, penalty=0.01)[1:]
