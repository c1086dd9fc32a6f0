"""On pass/fail: how many failures does each judge catch, and how many passes does it keep?"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.measure.arrays import Floats
from judge_audit.measure.confusion import precision, recall
from judge_audit.report import Block, Check, Details, Grid, readable

_SHARES = ("failures_caught", "passes_kept", "precision")
SHARE_COLUMNS = ["failures", "passes", *(name + end for name in _SHARES for end in ("", "_low", "_high"))]
_MOST_PLOTS = 6


def check(panel: Panel) -> Check:
    cells = panel.for_each_dimension(_cells)
    return Check(
        "Failures caught and passes kept",
        tables={"confusion": cells} if len(cells) else {},
        objects={"confusion": cells},
        evidence=lambda: _evidence(panel, cells) if len(cells) else [],
    )


def class_shares(panel: Panel) -> pd.DataFrame:
    """For each judge on each pass/fail dimension, the `SHARE_COLUMNS`."""
    return panel.for_each_dimension(_shares)


def _decisions(labels: HumanLabels) -> tuple[Floats, Floats]:
    """Units × judges: the judge's class and the humans', by majority. Both are NaN where either is split evenly."""
    said, truth = np.broadcast_arrays(labels.judge_scores, labels.mean[:, None])
    undecided = np.isnan(said) | (said == 0.5) | (truth == 0.5)
    return np.where(undecided, np.nan, said > 0.5), np.where(undecided, np.nan, truth > 0.5)


def _shares(labels: HumanLabels) -> pd.DataFrame:
    if not labels.outcome.classes:
        return pd.DataFrame()
    said, truth = _decisions(labels)
    sample = labels.weight, labels.boot.cluster
    return pd.DataFrame(
        {
            "judge": labels.judgments.judges,
            "failures": (truth == 0).sum(axis=0),
            "passes": (truth == 1).sum(axis=0),
            **recall(said, truth, 0, *sample).columns("failures_caught"),
            **recall(said, truth, 1, *sample).columns("passes_kept"),
            **precision(said, truth, 0, *sample).columns("precision"),
        }
    )


def _cells(labels: HumanLabels) -> pd.DataFrame:
    """A row for each judge and cell of the matrix: its labelled units, and its weighted share of them all."""
    if not labels.outcome.classes:
        return pd.DataFrame()
    (said, truth), rows = _decisions(labels), []
    for place, judge in enumerate(labels.judgments.judges):
        total = labels.weight @ ~np.isnan(truth[:, place]) or np.nan
        for (by_humans, human), (by_judge, judged) in product(enumerate(labels.outcome.classes), repeat=2):
            in_cell = (truth[:, place] == by_humans) & (said[:, place] == by_judge)
            rows.append((judge, human, judged, in_cell.sum(), labels.weight @ in_cell / total))
    return pd.DataFrame(rows, columns=["judge", "human_label", "judge_label", "units", "share"])


def _evidence(panel: Panel, cells: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    table = panel.measured(class_shares).sort_values("failures_caught", ascending=False)
    for (reference, dimension), rows in list(table.groupby(["reference", "dimension"]))[:_MOST_PLOTS]:
        rows = rows.head(MOST_ROWS)
        series = {
            name.replace("_", " "): (100 * rows[name], 100 * rows[f"{name}_low"], 100 * rows[f"{name}_high"])
            for name in _SHARES[:2]
        }
        against = f", against {reference}" * panel.humans_are_split
        caption = f"{dimension}{against}, with 95% intervals. A pass is surely past the dashed line."
        marks = [100 * panel.min_recall]
        yield plots.intervals(list(rows["judge"]), series, caption, x="%", marks=marks, span=(0, 100), narrow=True)
    caption = (
        "Precision is the share of the judge's failures that humans fail too. A unit's label is the humans' majority, "
        "and an even split is left out."
    )
    shown = panel.shown(table.sort_values("dimension", kind="stable"))
    yield Grid(readable(shown, dict.fromkeys(_SHARES, ".0%")), caption)
    names = "humans " + cells["human_label"] + ", judge " + cells["judge_label"]
    matrices = cells.assign(cell=names).pivot(index=["reference", "dimension", "judge"], columns="cell", values="units")
    yield Details("Confusion matrices", [Grid(panel.shown(matrices.reset_index()), "Labelled units, unweighted.")])
