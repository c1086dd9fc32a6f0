"""On which kinds of units does a judge err most?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judge_audit.audit.checking import Audited, Ranking
from judge_audit.audit.conditions import conditions_of
from judge_audit.audit.labels import LabelledUnits
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.measure.arrays import Bools
from judge_audit.measure.slice_search import Conditions, Trial, are_confirmed, try_slices
from judge_audit.report import Block, Check, Finding, Grid, readable
from judge_audit.report.words import records

MOST_JUDGES = 12
_SAME = 0.6
"""Two slices that share this much of their units are one."""
_CLEARLY_LOWER = 0.05
_COLUMNS = ["reference", "dimension", "judge", "slice", "units", "agreement", "agreement_elsewhere"]
_UNSEEN = ["unseen_units", "error_rate", "error_rate_elsewhere", "p_value"]


class _Searched(NamedTuple):
    labels: LabelledUnits
    judges: Sequence[int]
    names: list[str]
    conditions: Conditions
    trials: list[Trial]


def check(audited: Audited, ranking: Ranking) -> Check:
    searches = list(_searches(audited, ranking))
    confirmed = iter(are_confirmed([trial for search in searches for trial in search.trials]))
    kept = [search._replace(trials=list(compress(search.trials, confirmed))) for search in searches]
    table = pd.DataFrame([row for search in kept for row in _rows(audited, search)], columns=[*_COLUMNS, *_UNSEEN])
    needs = f"It needs {2 * LEAST_UNITS} labels in {2 * LEAST_SOURCES} sources, and the items' texts or other columns."
    return Check(
        "Where it errs",
        list(_findings(audited, table, ranking)),
        tables={"weak_slices": table} if searches else {},
        objects={"weak_slices": table},
        evidence=lambda: _evidence(audited, table) if searches else (),
        not_checked={} if searches else {"weak slices": needs},
    )


def _searches(audited: Audited, ranking: Ranking) -> Iterator[_Searched]:
    built: dict[bytes, tuple[list[str], Conditions]] = {}  # dimensions mostly have the same items
    for labels in audited.labels:
        judges = ranking(labels)[:MOST_JUDGES]
        if not judges or len(labels.unit) < 2 * LEAST_UNITS or labels.boot.clusters < 2 * LEAST_SOURCES:
            continue
        if (items := audited.judgments.item_row[labels.unit].tobytes()) not in built:
            built = {items: conditions_of(audited.described(labels))}
        names, conditions = built[items]
        if names:
            sample = labels.errors[:, judges], labels.stratum, labels.weight, labels.cluster
            yield _Searched(labels, judges, names, conditions, try_slices(conditions, *sample, audited.seed))


def _rows(audited: Audited, search: _Searched) -> Iterator[tuple[Any, ...]]:
    """Each judge's distinct slices: a column's values first, and among equals those that hold most of its errors."""
    labels, conditions = search.labels, search.conditions
    as_sampled = replace(labels, boot=labels.boot.without_resamples(), level_names=["elsewhere", "inside"])

    def order(trial: Trial) -> tuple[int, bool, float]:
        is_plain = len(trial.conditions) == 1 and conditions.column[trial.conditions[0]] >= 0
        return trial.column, not is_plain, trial.rows * (trial.elsewhere - trial.error_rate)

    earlier: dict[int, list[Bools]] = {}
    for trial in sorted(search.trials, key=order):
        judge, inside = search.judges[trial.column], conditions.rows(trial.conditions)
        if any((inside & other).sum() > _SAME * (inside | other).sum() for other in earlier.setdefault(judge, [])):
            continue
        earlier[judge].append(inside)
        scores = labels.judge_scores[:, [judge]]
        elsewhere, agreement = replace(as_sampled, level=inside.astype(int)).agreement(scores).ravel()
        words = " and ".join(search.names[condition] for condition in trial.conditions)
        where = labels.reference, labels.dimension, audited.names[judge], words
        units = int(np.isfinite(scores[inside]).sum())
        yield (*where, units, agreement, elsewhere, trial.rows, trial.error_rate, trial.elsewhere, trial.p_value)


def _findings(audited: Audited, table: pd.DataFrame, ranking: Ranking) -> Iterator[Finding]:
    """Two findings at most: those of each dimension's best judge first, and then the surest."""
    best = {
        (each.reference, each.dimension, audited.names[place]) for each in audited.labels for place in ranking(each)[:1]
    }
    surest = table.groupby(_COLUMNS[:3], sort=False)["p_value"].min()
    for key in sorted(surest.index, key=lambda key: (key not in best, surest[key]))[:2]:
        first, *others = records(table[(table[_COLUMNS[:3]] == list(key)).all(axis=1)].head(3))
        detail = f"On sources that the search did not see, it errs on {_rates(first)} elsewhere."
        if first.agreement < first.agreement_elsewhere - _CLEARLY_LOWER:  # errors that all lean one way leave it high
            detail += f" Its agreement there is {first.agreement:z.2f}, against {first.agreement_elsewhere:z.2f}."
        if others:
            detail += f" Also {', and '.join(f'where {row.slice} ({_rates(row)})' for row in others)}."
        where = audited.on(first.reference, first.dimension)
        yield Finding(f"{first.judge} errs more{where} where {first.slice}.", detail, "warning")


def _rates(row: Any) -> str:
    return f"{row.error_rate:.0%} against {row.error_rate_elsewhere:.0%}"


def _evidence(audited: Audited, table: pd.DataFrame) -> Iterator[Block]:
    who = "a judge" if len(audited.names) <= MOST_JUDGES else f"one of the best {MOST_JUDGES} judges"
    outcome = "These held." if len(table) else "Nothing held."
    yield (
        f"The items' columns, lengths and words were searched for slices in which {who} errs more than the slice's "
        "mix of labels explains. Each half of the sources was searched, and what it suggested was tried on the "
        f"other half. {outcome}"
    )
    if len(table):
        caption = "Error rates are from the half that the search did not see. Units and agreement are from both."
        shown = readable(audited.shown(table).drop(columns=["unseen_units", "p_value"]))
        yield Grid(shown, caption, {"error rate": ".0%", "error rate elsewhere": ".0%"}, most_rows=24)
