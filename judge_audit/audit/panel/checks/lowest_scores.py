"""On a scale: how many of the humans' lowest scores does a judge catch?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.measure.shares import share
from judge_audit.report import Block, Check, Details, Grid, readable


def check(panel: Panel) -> Check:
    table = panel.measured(lowest_scores)
    return Check("Agreement with humans", evidence=lambda: _evidence(panel, table) if len(table) else [])


def lowest_scores(panel: Panel) -> pd.DataFrame:
    """For each judge on each scale: the `lowest` units, and the share of them that it caught."""
    return panel.for_each_criterion_too(_caught)


def _caught(labels: HumanLabels) -> pd.DataFrame:
    """Scores are taken as the judge gives them, since one that never scores low flags nothing, whatever its order."""
    if not labels.outcome.is_graded or not labels.judgments.judges:
        return pd.DataFrame()
    [is_caught] = labels.outcome.recalled(labels.judge_scores, labels.truth[:, None])
    caught = share(is_caught, labels.weight, labels.cluster, labels.level)
    lowest = pd.DataFrame(is_caught).groupby(labels.level).count().to_numpy().ravel()
    return labels.table({"lowest": lowest, **caught.columns("lowest_caught")})


def _evidence(panel: Panel, table: pd.DataFrame) -> Iterator[Block]:
    table = table[table["dimension"].isin(panel.pooled) & (table["lowest"] > 0)]
    if len(table):
        caption = (
            "The lowest units are those that the humans put in the bottom third of the scale. "
            "A judge catches one by scoring it at the middle or below."
        )
        shown = readable(panel.shown(table), {"lowest_caught": ".0%"})
        yield Details("The humans' lowest scores", [Grid(shown, caption)])
