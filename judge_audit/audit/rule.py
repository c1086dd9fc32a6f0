"""The rule that turns agreement into pass, fail, inconclusive or not checked."""

import math
from typing import Any, NamedTuple

import pandas as pd

from judge_audit.errors import InputError
from judge_audit.report import count

BAR = 0.4
LEAST_UNITS = 20
LEAST_SOURCES = 5
MOST_FAILED = 0.2
_MOST_GROWTH = 50
_CONSTANT_LABELS = "The humans gave every unit the same score."
_MEASURE = (
    "Agreement is quadratic-weighted kappa between the judge and one human, after the judge's constant offset is "
    "removed: 0 is chance, and 1 is the same ordering and spread. It is not checked where the humans agree so little "
    "with each other that a perfect judge could not pass."
)


class Ruling(NamedTuple):
    status: str
    reason: str
    more_labels: int | None = None


def check_bar(bar: float) -> None:
    if not 0 < bar < 1:
        raise InputError(f"The bar is a kappa between 0 and 1, not {bar}.")


def rule_in_words(bar: float, measure: str = _MEASURE) -> str:
    return (
        f"{measure} A judge passes when the lower end of its 95% interval is above {bar:g}, and fails when the "
        f"upper end is below {bar:g}. Otherwise it is inconclusive, as it is when over {MOST_FAILED:.0%} of its calls "
        f"failed. Intervals resample whole sources. It takes {LEAST_UNITS} labels in {LEAST_SOURCES} sources."
    )


def apply_rule(table: pd.DataFrame, bar: float, constant_labels: str = _CONSTANT_LABELS) -> pd.DataFrame:
    """Add `status`, `reason` and `more_labels`, from the agreement, `failed` and the humans' own `ceiling`."""
    rows = [_verdict(row, bar, constant_labels) for row in table.itertuples()]
    verdicts = pd.DataFrame(rows, table.index, Ruling._fields)
    return pd.concat([table, verdicts.astype({"more_labels": "Int64"})], axis=1)


def _verdict(row: Any, bar: float, constant_labels: str) -> Ruling:
    if row.failed == 1:
        return Ruling("fail", "None of its calls gave a score.")
    if not row.units > 0:
        return Ruling("not checked", "No unit has both this judge's score and a human label.")
    if row.units < LEAST_UNITS or row.sources < LEAST_SOURCES:
        have = f"{count(int(row.units), 'labelled unit')} in {count(int(row.sources), 'source')}"
        return Ruling("not checked", f"It has {have}, and needs {LEAST_UNITS} in {LEAST_SOURCES}.")
    if row.human_sd == 0:
        return Ruling("not checked", constant_labels)
    if row.judge_sd == 0:
        return Ruling("fail", "It gave every labelled unit the same score.")
    if row.agreement_low > bar:
        if row.failed > MOST_FAILED:
            return Ruling("inconclusive", f"It agrees where it answers, but {row.failed:.0%} of its calls failed.")
        return Ruling("pass", f"Agreement is above {bar:g}.")
    if row.ceiling < bar:
        return Ruling("not checked", "The humans agree too little with each other for any judge to pass.")
    if row.agreement_high < bar:
        return Ruling("fail", f"Agreement is below {bar:g}.")
    more = labels_to_settle(row.units, row.agreement, row.agreement_low, row.agreement_high, bar)
    if more is None:
        return Ruling("inconclusive", f"Agreement is so near {bar:g} that more labels are unlikely to settle it.")
    return Ruling("inconclusive", f"About {more:,} more labels, from new sources, would settle it.", more)


def labels_to_settle(units: int, estimate: float, low: float, high: float, bar: float) -> int | None:
    """The interval narrows as 1/√labels. This many more would clear the bar, if the estimate holds."""
    distance = abs(estimate - bar)
    reach = abs(estimate - (low if estimate > bar else high))
    if reach**2 >= _MOST_GROWTH * distance**2:
        return None
    return round_up(units * ((reach / distance) ** 2 - 1))


def round_up(labels: float) -> int:
    """To two digits, and at least to a ten.

    >>> round_up(3), round_up(1234)
    (10, 1300)
    """
    labels = max(labels, 10)
    step = 10 ** max(math.floor(math.log10(labels)) - 1, 1)
    return int(math.ceil(labels / step) * step)
