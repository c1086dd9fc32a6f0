"""The table of findings: every figure of a judge on a dimension, and the status that they give it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.audit.panel.agreement_table import agreement_table
from judge_audit.audit.panel.checks.confusion import by_class
from judge_audit.audit.panel.checks.human_agreement import against_a_human, human_agreement
from judge_audit.audit.panel.checks.lowest_scores import lowest_scores
from judge_audit.audit.panel.checks.scored_judges import scored_judges
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.recall import Recall, with_classes, with_lowest
from judge_audit.audit.rule import Ruling, ruling_of, with_rulings
from judge_audit.judgments import Outcome
from judge_audit.report.words import records

KEY = ["reference", "dimension", "judge"]
_MOST_UNSEEN = 0.05
"""Picked labels cannot speak for the pool where they leave out verdicts that make up more of it than this."""
_LEAST_REACH = 0.5


def _bounded(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


_COLUMNS = [
    *[
        "judge",
        "dimension",
        "reference",
        "status",
        "reason",
        "more_labels",
        "needs",
        "outcome",
        "units",
        "sources",
        "worth",
    ],
    *[
        *_bounded("agreement"),
        "agreement_se",
        *_bounded("offset"),
        "offset_se",
        *_bounded("alpha", "kappa", "spearman"),
        "spearman_se",
    ],
    *["replaceable_humans", "advantage", "tied_for_best", "failed", "ceiling", *_bounded("lead_over_human")],
    *["failures", "passes", *_bounded("failures_caught", "passes_kept", "precision")],
    *["lowest", *_bounded("lowest_caught"), *_bounded("auroc"), "threshold"],
]


def statuses(panel: Panel) -> pd.DataFrame:
    """A row for every group of humans, dimension and judge, whether or not there is evidence on it.

    A checklist has a row of its own, before those of its criteria.
    """
    outcomes = panel.measured(_outcomes)
    cells = pd.MultiIndex.from_product([list(panel.references) or ["humans"], list(outcomes), panel.judgments.judges])
    table = cells.to_frame(index=False, name=KEY).astype("str")
    parts = [panel.measured(measure) for measure in (against_a_human, lowest_scores, scored_judges)]
    agreement = panel.for_each_criterion_too(agreement_table) if panel.judgments.judges else pd.DataFrame()
    for part in (agreement, *parts, _pass_fail_shares(panel), _ceilings(panel), _failed(panel)):
        if len(part):
            table = table.merge(part, how="left")
    for_the_rule = ["is_constant", "labels_are_constant", "ceiling_low", "ceiling_high"]
    table = table.reindex(columns=[*KEY, *_COLUMNS[7:], *for_the_rule]).fillna({"units": 0, "sources": 0})
    table = table.astype({"units": int, "sources": int, "failures": "Int64", "passes": "Int64", "lowest": "Int64"})
    flags = ["tied_for_best", "is_constant", "labels_are_constant"]
    table[flags] = table[flags].eq(True)
    table["outcome"] = table["dimension"].map({name: outcome.name for name, outcome in outcomes.items()})
    table["is_worse_than_a_human"] = table["lead_over_human_high"] < 0
    partial = {(labels.reference, labels.dimension) for labels in panel.labels if _miss_part_of_the_pool(panel, labels)}
    table["unseen"] = [(r.reference, panel.pooled.get(r.dimension, r.dimension)) in partial for r in records(table)]
    table.loc[table["unseen"], table.columns.str.contains("_low$|_high$|_se$")] = np.nan
    return with_rulings(table, [_ruling(panel, row) for row in records(table)])[_COLUMNS]


def pooled_statuses(panel: Panel) -> pd.DataFrame:
    """The same without the rows of single criteria."""
    table = panel.measured(statuses)
    return table[table["dimension"].isin(panel.pooled)]


def recalls(panel: Panel, row: Any) -> list[Recall]:
    """Each class's recall in a row of the statuses, or that of the lowest scores."""
    if not pd.isna(row.lowest):
        figures = row.lowest_caught, row.lowest_caught_low, row.lowest_caught_high
        lowest = Recall("catches", "low score", "the humans' lowest scores", int(row.lowest), *figures)
        return [lowest] if row.lowest else []
    return panel.measured(_class_recalls).get((row.reference, row.dimension, row.judge), [])


def _miss_part_of_the_pool(panel: Panel, labels: HumanLabels) -> bool:
    """Picked labels may lack some verdicts. And a sample that was aimed at a few units may hold none of the rest.

    Its weights then add up to a small part of the judged units. Weights that were scaled down cannot show that.
    """
    if picked := panel.picked.get((labels.reference, labels.dimension)):
        return picked.unseen > _MOST_UNSEEN
    judgments = panel.judgments
    pool = (judgments.asked & np.isin(judgments.dimension, judgments.dimension[labels.unit])).sum()
    return bool(np.ptp(labels.weight) and labels.weight.min() >= 1 and labels.weight.sum() < _LEAST_REACH * pool)


def _ruling(panel: Panel, row: Any) -> Ruling:
    ruling, found = ruling_of(row, panel.bar), recalls(panel, row)
    if pd.isna(row.lowest):
        return with_classes(ruling, row, found, panel.min_recall)
    return with_lowest(ruling, row, found[0], panel.min_recall) if found else ruling


def _outcomes(panel: Panel) -> dict[str, Outcome]:
    outcomes = panel.judgments.outcomes
    return {name: outcomes[str(first)] for first, name in panel.pooled.items() if name != first} | dict(outcomes)


def _class_recalls(panel: Panel) -> Mapping[tuple[str, str, str], list[Recall]]:
    """Among categories, a class that no human gave needs no recall. Pass/fail needs both of its own."""
    found: dict[tuple[str, str, str], list[Recall]] = {}
    outcomes = panel.measured(_outcomes)
    for row in records(panel.measured(by_class)):
        outcome = outcomes[row.dimension]
        if row.labelled or outcome.is_ordered:
            figures = row.labelled, row.recall, row.recall_low, row.recall_high, row.human_recall
            found.setdefault((row.reference, row.dimension, row.judge), []).append(
                Recall(*outcome.recall_words(row.place), *figures)
            )
    return found


def _pass_fail_shares(panel: Panel) -> pd.DataFrame:
    classes, outcomes = panel.measured(by_class), panel.measured(_outcomes)
    if classes.empty:
        return classes
    classes = classes[classes["dimension"].map({name: outcome.is_ordered for name, outcome in outcomes.items()})]
    failures, passes = (
        classes[classes["place"] == place].rename(columns=lambda name, to=to: name.replace("recall", to))  # type: ignore[misc]
        for place, to in enumerate(["failures_caught", "passes_kept"])
    )
    failures = failures.rename(columns={"labelled": "failures"})[
        [*KEY, "failures", *_bounded("failures_caught", "precision")]
    ]
    return failures.merge(passes.rename(columns={"labelled": "passes"})[[*KEY, "passes", *_bounded("passes_kept")]])


def _ceilings(panel: Panel) -> pd.DataFrame:
    """A judge that gives the true score agrees with one human at 2ρ / (1 + ρ), where two humans agree at ρ."""
    humans = panel.measured(human_agreement)
    if humans.empty:
        return humans
    rho = humans[_bounded("kappa")].to_numpy().clip(0)
    ceiling, low, high = (2 * rho / (1 + rho)).T
    return humans[KEY[:2]].assign(ceiling=ceiling, ceiling_low=low, ceiling_high=high)


def _failed(panel: Panel) -> pd.DataFrame:
    """The share of each judge's calls that gave no score, by dimension and by checklist."""
    rows = panel.judgments.rows
    calls = rows["score"].isna().groupby([rows["dimension"], rows["rater"]]).agg(["sum", "size"]).reset_index()
    calls = calls.astype({"dimension": "str", "rater": "str"}).rename(columns={"rater": "judge"})
    pooled = calls.assign(dimension=calls["dimension"].map(panel.pooled))
    totals = pd.concat([calls, pooled[pooled["dimension"] != calls["dimension"]]]).groupby(KEY[1:]).sum()
    return pd.DataFrame({"failed": np.divide(totals["sum"], totals["size"])}).reset_index()
