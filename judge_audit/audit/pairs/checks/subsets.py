"""How accurate is each judge on each subset of the pairs?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import Comparisons
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.measure.shares import share
from judge_audit.report import Block, Check, Details, Grid

MOST_SUBSETS = 50


def check(compared: Comparisons) -> Check:
    table = _by_subset(compared)
    return Check("Accuracy", figures={"subsets": table}, evidence=lambda: _evidence(table))


def _by_subset(compared: Comparisons) -> pd.DataFrame:
    """One row per subset and judge."""
    if "subset" not in compared.judgments.items or not 1 < compared.judgments.items["subset"].nunique() <= MOST_SUBSETS:
        return pd.DataFrame()
    level, names = pd.factorize(compared.judgments.items["subset"].fillna("(blank)"), sort=True)
    accuracy = share(compared.correct, compared.judgments.weight, compared.boot.cluster, level)
    table = pd.DataFrame({"subset": names}).merge(compared.judges, how="cross")
    labelled = pd.DataFrame(~np.isnan(compared.correct)).groupby(level).sum().to_numpy().ravel()
    table = table.assign(labelled=labelled, **accuracy.columns("accuracy"))
    return table[table["labelled"] >= LEAST_UNITS / 2].reset_index(drop=True)


def _evidence(table: pd.DataFrame) -> Iterator[Block]:
    if len(table):
        cells = table.pivot(index=["backbone", "protocol"], columns="subset", values="accuracy")
        formats = dict.fromkeys(cells.columns, ".0%")
        shown = Grid(cells.reset_index(allow_duplicates=True), "summary.json has the intervals.", formats)
        yield Details("Accuracy by subset", [shown])
