"""Does agreement differ between systems, or between other groups of items?"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.audit.slices import levels_of
from judge_audit.report import Block, Check, Details, Grid


def check(panel: Panel) -> Check:
    table = panel.for_each_dimension(lambda labels: _by_slice(labels, panel.slices))
    return Check(
        "Agreement with humans",
        tables={"slices": table},
        evidence=lambda: [Details("Agreement by slice", list(_grids(panel, table)))] if len(table) else [],
    )


def _by_slice(labels: HumanLabels, slices: Mapping[str, pd.Series]) -> pd.DataFrame:
    """One row per judge and level of a slice, for one dimension's labels. Levels with few labels are left out."""
    boot, judges, tables = labels.boot, labels.judgments.judges, [pd.DataFrame()]
    for name, levels, level in levels_of(slices, labels.judgments.item_row[labels.unit]):
        moments = labels.against(labels.judge_scores, level)
        agreement = moments.weighted_kappa if labels.outcome.classes else moments.ordering
        humans = labels.among_themselves(level)
        table = pd.DataFrame(
            {
                "slice": name,
                "level": np.repeat(levels, len(judges)),
                "judge": judges * len(levels),
                "units": moments.rows[0].ravel().astype(int),
                **boot.interval(agreement).columns("agreement"),
                **boot.interval(moments.offset).columns("offset"),
                **boot.interval(moments.alpha()).columns("alpha"),
                **boot.interval(moments.weighted_kappa).columns("kappa"),
                "human_kappa": np.where(humans.rows[0] >= LEAST_UNITS, humans.weighted_kappa[0], np.nan).repeat(
                    len(judges)
                ),
            }
        )
        tables.append(table[(table["units"] >= LEAST_UNITS) & (labels.sources(level).ravel() >= LEAST_SOURCES)])
    return pd.concat(tables, ignore_index=True)


def _grids(panel: Panel, every_slice: pd.DataFrame) -> Iterator[Block]:
    for name, table in every_slice.groupby("slice", sort=False):
        cells = table.groupby(["reference", "level", "judge"])["agreement"].mean().unstack()
        cells.insert(
            0,
            "two humans",
            table.groupby(["reference", "level"])["human_kappa"].mean(),
            allow_duplicates=True,
        )
        caption = f"By {name}, averaged over dimensions. slices.csv has each dimension, with intervals."
        yield Grid(cells.droplevel([] if panel.humans_are_split else [0]).reset_index(allow_duplicates=True), caption)
