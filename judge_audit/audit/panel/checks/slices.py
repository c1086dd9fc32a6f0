"""Does agreement differ between systems, or between other groups of items?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from judge_audit.audit.panel.agreement_table import agreement_table
from judge_audit.audit.panel.checks.human_agreement import human_kappa
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.judgments.slices import levels_of
from judge_audit.report import Block, Check, Details, Grid

_MEASURES = [name + end for name in ("agreement", "offset", "alpha", "kappa") for end in ("", "_low", "_high")]


def check(panel: Panel) -> Check:
    table = panel.for_each_dimension(lambda labels: _by_slice(labels, panel.slices))
    return Check(
        "Agreement with humans",
        tables={"slices": table},
        evidence=lambda: [Details("Agreement by slice", list(_grids(panel, table)))] if len(table) else [],
    )


def _by_slice(labels: HumanLabels, slices: Mapping[str, pd.Series]) -> pd.DataFrame:
    """One row per judge and level of a slice, for one dimension's labels. Levels with few labels are left out."""
    tables = [pd.DataFrame()]
    for name, names, level in levels_of(slices, labels.judgments.item_row[labels.unit]):
        sliced = replace(labels, level=level, level_names=names)
        table = agreement_table(sliced, in_full=False)
        table = table.assign(slice=name, human_kappa=human_kappa(sliced).repeat(len(labels.judgments.judges)))
        enough = (table["units"] >= LEAST_UNITS) & (table["sources"] >= LEAST_SOURCES)
        tables.append(table.loc[enough, ["slice", "level", "judge", "units", *_MEASURES, "human_kappa"]])
    return pd.concat(tables, ignore_index=True)


def _grids(panel: Panel, every_slice: pd.DataFrame) -> Iterator[Block]:
    for name, table in every_slice.groupby("slice", sort=False):
        cells = table.groupby(["reference", "level", "judge"])["agreement"].mean().unstack()
        if table["human_kappa"].notna().any():
            humans = table.groupby(["reference", "level"])["human_kappa"].mean()
            cells.insert(0, "two humans", humans, allow_duplicates=True)
        caption = f"By {name}, averaged over dimensions. slices.csv has each dimension, with intervals."
        yield Grid(cells.droplevel([] if panel.humans_are_split else [0]).reset_index(allow_duplicates=True), caption)
