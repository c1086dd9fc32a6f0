"""The rule that turns agreement into pass, fail, inconclusive or not checked."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError
from judge_audit.report import count

BAR = 0.4
LEAST_UNITS = 20
LEAST_SOURCES = 5
MOST_FAILED = 0.2
FIRST_LABELS = 200
"""How many labels to ask for where the data cannot say."""
_MOST_GROWTH = 12
_AFFORDABLE_LABELS = 1000
_CONSTANT_LABELS = "The humans gave every unit the same score."


class Ruling(NamedTuple):
    status: str
    reason: str
    more_labels: int | None = None
    needs: Literal["labels", "random labels", "agreeing humans"] | None = None
    """What a judge that is not checked lacks."""


def check_bar(bar: float) -> None:
    if not 0 < bar < 1:
        raise InputError(f"The bar is a kappa between 0 and 1, not {bar}.")


def rule_in_words(bar: float, measure: str) -> str:
    return (
        f"{measure} A judge passes when the lower end of its 95% interval is above {bar:g}, and fails when the "
        f"upper end is below {bar:g}. Otherwise it is inconclusive, as it is when over {MOST_FAILED:.0%} of its calls "
        f"failed. Intervals resample whole sources. It takes {LEAST_UNITS} labels in {LEAST_SOURCES} sources."
    )


def with_rulings(table: pd.DataFrame, rulings: Sequence[Ruling]) -> pd.DataFrame:
    """Add each row's `status`, `reason`, `more_labels` and `needs`."""
    columns = pd.DataFrame(rulings, table.index, Ruling._fields)
    return pd.concat([table, columns.astype({"more_labels": "Int64", "needs": "str"})], axis=1)


def by_luck(judges: int) -> str:
    return f"One of {judges} judges may pass that narrowly by luck, so confirm it on new labels."


def least_worth(units: Any) -> Any:
    """What weighted labels on a scale must be worth for an interval, since a few heavy ones hide their spread."""
    return np.minimum(units, np.clip(units / 2, LEAST_UNITS, 2 * LEAST_UNITS))


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    """Rows in order of their status, and then of their agreement. A judge that has only few labels comes last."""
    status = table["status"].map({"pass": 0, "inconclusive": 1, "not checked": 2, "fail": 2})
    keys = pd.DataFrame({"status": status, "is_thin": table["units"] < LEAST_UNITS, "shortfall": -table["agreement"]})
    return table.loc[keys.sort_values(["status", "is_thin", "shortfall"], kind="stable").index]


def ruling_of(row: Any, bar: float, constant_labels: str = _CONSTANT_LABELS) -> Ruling:
    """From a row's agreement, its `failed` calls and, where two humans overlap, the `ceiling` that they set."""
    if row.failed == 1:
        return Ruling("fail", "None of its calls gave a score.")
    if not row.units > 0:
        return Ruling("not checked", "No unit has both this judge's score and a human label.", needs="labels")
    if row.units < LEAST_UNITS or row.sources < LEAST_SOURCES:
        have = f"{count(int(row.units), 'labelled unit')} in {count(int(row.sources), 'source')}"
        return Ruling("not checked", f"It has {have}, and needs {LEAST_UNITS} in {LEAST_SOURCES}.", needs="labels")
    if row.unseen:
        return Ruling(
            "not checked",
            "The labels stand for only a part of the judged units. Label a random sample too.",
            needs="random labels",
        )
    if math.isnan(row.agreement_low):
        worth = (
            f"Under their weights, its {row.units:,} labels are worth {row.worth:.0f}, "
            f"and it needs {least_worth(row.units):.0f}."
        )
        return Ruling("not checked", f"{worth} Label a random sample too.", needs="random labels")
    if row.labels_are_constant:
        return Ruling("not checked", constant_labels, needs="labels")
    is_below = row.agreement_high < bar
    if row.is_constant and is_below:
        return Ruling("fail", "It gave every labelled unit the same score.")
    if row.agreement_low > bar:
        if row.failed > MOST_FAILED:
            return Ruling("inconclusive", f"It agrees where it answers, but {row.failed:.0%} of its calls failed.")
        return Ruling("pass", f"Agreement is above {bar:g}.")
    if is_below and (row.is_worse_than_a_human or not row.ceiling_low < bar):
        return Ruling("fail", f"Agreement is below {bar:g}.")
    if is_below or (row.ceiling_high < bar and row.agreement < bar):
        reach = f"even a judge that knew the truth, at about {row.ceiling:.2f}, might not pass"
        return Ruling(
            "not checked",
            f"The humans agree so little with each other that {reach}. Tighten the rubric.",
            needs="agreeing humans",
        )
    more = labels_to_settle(row.units, row.agreement, row.agreement_low, row.agreement_high, bar)
    if more is None:
        return Ruling("inconclusive", f"Agreement is so near {bar:g} that more labels are unlikely to settle it.")
    return Ruling("inconclusive", settled_by(more), more)


def labels_to_settle(units: int, estimate: float, low: float, high: float, bar: float) -> int | None:
    """The interval narrows as 1/√labels. This many more would clear the bar, if the estimate holds."""
    distance = abs(estimate - bar)
    reach = abs(estimate - (low if estimate > bar else high))
    if reach**2 >= _MOST_GROWTH * distance**2:
        return None
    return round_up(units * ((reach / distance) ** 2 - 1))


def settled_by(labels: int) -> str:
    """No number of labels settles a judge that is really at a bar, so the sentence gives its condition."""
    return f"If its figures stay as they are, about {labels:,} more labels from new sources would settle it."


def is_worth_labelling(row: Any, labelled: int) -> bool:
    """Whether more labels are a better next step than a revised judge."""
    if pd.isna(row.more_labels):
        return row.needs in ("labels", "random labels")
    return bool(row.more_labels <= max(3 * labelled, _AFFORDABLE_LABELS))


def round_up(labels: float) -> int:
    """To two digits, and at least to a ten.

    >>> round_up(3), round_up(1234)
    (10, 1300)
    """
    labels = max(labels, 10)
    step = 10 ** max(math.floor(math.log10(labels)) - 1, 1)
    return int(math.ceil(labels / step) * step)
