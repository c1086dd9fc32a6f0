"""Does each backbone order the systems as the humans do?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing
from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.measure.bradley_terry import fit_bradley_terry
from judge_audit.report import Block, Check, Finding, Grid

MOST_SYSTEMS = 300


def check(compared: Comparisons) -> Check:
    systems = _ranks(compared)
    if systems.empty:
        why = f"It needs model_a and model_b, for 2 to {MOST_SYSTEMS} systems."
        return Check("Ranking of systems", figures={"systems": systems}, not_checked={"ranking of systems": why})
    return Check(
        "Ranking of systems", list(_findings(systems)), {"systems": systems}, evidence=lambda: _evidence(systems)
    )


def _ranks(compared: Comparisons) -> pd.DataFrame:
    """The systems' Bradley–Terry ranks by each backbone's best protocol, beside the humans' on the same pairs."""
    models = compared.judgments.items.reindex(columns=["model_a", "model_b"]).astype("str")
    codes, systems = pd.factorize(pd.concat([models["model_a"], models["model_b"]]), sort=True)
    if not 1 < len(systems) <= MOST_SYSTEMS:
        return pd.DataFrame()
    a, b = codes.reshape(2, -1)
    best, tables = compared.best_protocols, [pd.DataFrame()]
    for judge, backbone in zip(best.index, best["backbone"], strict=True):
        decision = compared.judgments.decision[:, judge]
        rows = (a >= 0) & (b >= 0) & (a != b) & ~np.isnan(decision)
        labelled = rows & ~np.isnan(compared.judgments.label)
        rows = labelled if labelled.sum() >= LEAST_UNITS else rows
        if rows.sum() >= LEAST_UNITS:
            table = pd.DataFrame({"backbone": backbone, "system": systems})
            for name, sides in (("strength", decision), ("human_strength", compared.judgments.label)):
                table[name] = _strengths(a[rows], b[rows], sides[rows], compared.judgments.weight[rows], len(systems))
            table = table.iloc[np.union1d(a[rows], b[rows])]
            ranks = table[["strength", "human_strength"]].round(9).rank(ascending=False, method="min")
            tables.append(table.assign(rank=ranks["strength"], human_rank=ranks["human_strength"]))
    return pd.concat(tables, ignore_index=True)


def _strengths(a: Ints, b: Ints, sides: Floats, weight: Floats, systems: int) -> Floats:
    if np.isnan(sides).any():
        return np.full(systems, np.nan)
    return fit_bradley_terry(a, b, PREFERENCE.position(sides), weight / weight.mean(), systems)


def _findings(systems: pd.DataFrame) -> Iterator[Finding]:
    moved = systems[(systems["rank"] != systems["human_rank"]) & systems["human_rank"].notna()]
    if len(moved):
        moves = (
            f"{b} puts {s} at {r:.0f} (humans: {h:.0f})"
            for b, s, r, h in moved[["backbone", "system", "rank", "human_rank"]].to_numpy()
        )
        detail = f"For example, {listing(moves, 2)}. Systems that are close can swap by chance."
        yield Finding(
            f"The systems' order differs from the humans' under {listing(moved['backbone'].unique(), 4)}.",
            detail,
        )
    elif systems["human_rank"].notna().any():
        yield Finding("Every backbone orders the systems as the humans do.", tone="good")


def _evidence(systems: pd.DataFrame) -> Iterator[Block]:
    human = systems["human_rank"].map(" (humans: {:.0f})".format).where(systems["human_rank"].notna(), "")
    cells = systems.assign(cell=systems["rank"].map("{:.0f}".format) + human).pivot(
        index="system", columns="backbone", values="cell"
    )
    order = systems.groupby("system")[["human_rank", "rank"]].mean().sort_values(["human_rank", "rank"]).index
    caption = "Each system's Bradley–Terry rank under a backbone's best protocol, and by the humans on the same pairs."
    yield Grid(cells.loc[order].reset_index(allow_duplicates=True), caption)
