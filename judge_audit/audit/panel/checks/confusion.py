"""How much of each class does a judge find, and which classes does it confuse?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.measure.arrays import Floats, ratio, sums_by
from judge_audit.measure.confusion import recall_and_precision
from judge_audit.report import Block, Check, Details, Grid, readable

_MOST_PLOTS = 6
_MOST_MATRICES = 12
_PERCENT = dict.fromkeys(
    ["recall", "precision", "failures_caught", "passes_kept", "human_recall", "human recall"], ".0%"
)


def check(panel: Panel) -> Check:
    cells, classes = panel.measured(confusion), panel.measured(by_class)
    tables = {"confusion": cells, "classes": classes.drop(columns="place", errors="ignore")}
    return Check(
        "Class by class",
        tables=tables if len(cells) else {},
        objects=tables,
        evidence=lambda: _evidence(panel, cells, classes) if len(cells) else [],
    )


def by_class(panel: Panel) -> pd.DataFrame:
    """For each judge and class: its labelled units, recall and precision, and a second human's recall."""
    return panel.for_each_criterion_too(_by_class)


def confusion(panel: Panel) -> pd.DataFrame:
    """For each judge and cell of its matrix: the labelled units, and their weighted share of them all."""
    return panel.for_each_criterion_too(_cells)


def _decided(labels: HumanLabels) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """For each judge: the rows on which both it and the humans' majority name a class, and those two classes."""
    truth = labels.outcome.class_of(labels.truth)
    for judge, said in zip(labels.judgments.judges, labels.outcome.class_of(labels.judge_scores).T, strict=True):
        rows = np.flatnonzero(~np.isnan(said + truth))
        yield judge, rows, said[rows].astype(int), truth[rows].astype(int)


def _by_class(labels: HumanLabels) -> pd.DataFrame:
    if not (names := labels.outcome.classes) or not labels.judgments.judges:
        return pd.DataFrame()
    levels, tables, of_humans = len(labels.level_names), [], _human_recall(labels)
    for judge, rows, said, truth in _decided(labels):
        level = labels.level[rows]
        sample = labels.weight[rows], labels.cluster[rows], level, levels
        recall, precision = recall_and_precision(said, truth, len(names), *sample)
        columns = {
            "level": np.repeat(labels.level_names, len(names)),
            "judge": judge,
            "label": names * levels,
            "place": np.tile(np.arange(len(names)), levels),
            "labelled": np.bincount(level * len(names) + truth, minlength=levels * len(names)),
        }
        figures = recall.columns("recall") | precision.columns("precision")
        tables.append(pd.DataFrame(columns | figures | {"human_recall": of_humans}))
    return pd.concat(tables, ignore_index=True)


def _human_recall(labels: HumanLabels) -> Floats:
    """By level and class: where one human gave it, how often another did too. NaN where that is known too seldom."""
    own = labels.outcome.class_shares(labels.score) * (labels.count > 1)[labels.place, None]
    level, weight = labels.level[labels.place], labels.weight[labels.place, None]
    times, given, confirmed = (
        pd.DataFrame(part).groupby(level).sum().to_numpy()
        for part in (own, own * weight, own * weight * labels.rest_votes)
    )
    return np.where(times >= 10, ratio(confirmed, given), np.nan).ravel()


def _cells(labels: HumanLabels) -> pd.DataFrame:
    if not (names := labels.outcome.classes) or not labels.judgments.judges:
        return pd.DataFrame()
    shape, tables = (len(labels.level_names), len(names), len(names)), {}
    cells = pd.MultiIndex.from_product(
        [labels.level_names, names, names], names=["level", "human_label", "judge_label"]
    )
    for judge, rows, said, truth in _decided(labels):
        cell = np.ravel_multi_index((labels.level[rows], truth, said), shape)
        weights = sums_by(cell, labels.weight[rows], len(cells)).reshape(shape)
        shares = ratio(weights, weights.sum(axis=(1, 2), keepdims=True)).ravel()
        tables[judge] = pd.DataFrame({"units": np.bincount(cell, minlength=len(cells)), "share": shares}, cells)
    return pd.concat(tables, names=["judge"]).reset_index()


def _evidence(panel: Panel, cells: pd.DataFrame, classes: pd.DataFrame) -> Iterator[Block]:
    yield (
        "Recall is the share of the humans' class that the judge gives too, and precision the share of the judge's "
        "that the humans give too. A unit's label is the humans' majority, and an even split is left out."
    )
    for labels in [labels for labels in panel.labels if labels.outcome.classes][:_MOST_PLOTS]:
        own_cells, rows = (
            table[(table["reference"] == labels.reference) & (table["dimension"] == labels.dimension)]
            for table in (cells, classes)
        )
        title = panel.title_of(labels.dimension) + f", against {labels.reference}" * panel.humans_are_split
        judges = rows.groupby("judge")["recall"].mean().sort_values(ascending=False).index
        rows = rows.set_index("judge").loc[judges].reset_index()
        yield from _recall_plot(panel, rows, title)
        shown = rows[["judge", "label", "labelled", *rows.columns[rows.columns.str.contains("recall|precision")]]]
        table = Grid(readable(shown.dropna(axis=1, how="all"), _PERCENT), f"Each class, on {title}.", _PERCENT)
        yield table if len(shown) <= MOST_ROWS else Details(f"Each judge and class, on {title}", [table])
        matrices = [_matrix(own_cells[own_cells["judge"] == judge], judge) for judge in judges[:_MOST_MATRICES]]
        yield matrices[0]
        if matrices[1:]:
            yield Details(f"Other judges' confusion matrices on {title}", matrices[1:])


def _recall_plot(panel: Panel, rows: pd.DataFrame, title: str) -> Iterator[Block]:
    """A row for each judge where there are two classes, and else for each class, of the first few judges."""
    from judge_audit.report import plots

    across, down = ("label", "judge") if rows["label"].nunique() == 2 else ("judge", "label")
    names = (
        rows.sort_values("labelled", ascending=False, kind="stable")[down].unique()
        if down == "label"
        else rows[down].unique()
    )
    names = [name for name in names if rows["labelled"][rows[down] == name].any()][:MOST_ROWS]
    series = {}
    for name in rows[across].unique()[:2]:
        own = 100 * rows[rows[across] == name].set_index(down).reindex(names).filter(like="recall")
        series[name] = own["recall"], own["recall_low"], own["recall_high"]
    caption = f"Recall on {title}, with 95% intervals. To pass, each must be surely past the dashed line."
    yield plots.intervals(names, series, caption, x="%", marks=[100 * panel.min_recall], span=(0, 100))


def _matrix(cells: pd.DataFrame, judge: str) -> Grid:
    """A matrix where it fits the page, and else its fullest wrong cells."""
    if cells["human_label"].nunique() > 6:
        wrong = cells[(cells["human_label"] != cells["judge_label"]) & (cells["units"] > 0)]
        wrong = wrong.sort_values("units", ascending=False, kind="stable")[["human_label", "judge_label", "units"]]
        return Grid(readable(wrong), f"The classes that {judge} confuses most. confusion.csv has all.", most_rows=10)
    matrix = cells.pivot(index="human_label", columns="judge_label", values="units").add_prefix("judge: ")
    return Grid(matrix.rename_axis(index="humans").reset_index(), f"The labelled units of {judge}, unweighted.")
