"""The further rule for pass/fail: a judge must surely catch most failures, and surely keep most passes."""

import math
from typing import Any, NamedTuple

import pandas as pd

from judge_audit.audit.rule import MOST_FAILED, Ruling, labels_to_settle, round_up
from judge_audit.errors import InputError, option
from judge_audit.measure.confusion import TAIL
from judge_audit.report import count, with_interval
from judge_audit.report.words import records

MIN_RECALL = 0.7


class Recall(NamedTuple):
    """One class's recall in one row of the findings."""

    verb: str
    noun: str
    plural: str
    labelled: int
    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.verb} {with_interval(self.estimate, self.low, self.high, '.0%')} of {self.plural}"


def recalls(row: Any) -> list[Recall]:
    """A row's two recalls, or none where its outcome has no classes."""
    if pd.isna(row.failures):
        return []
    caught = row.failures_caught, row.failures_caught_low, row.failures_caught_high
    kept = row.passes_kept, row.passes_kept_low, row.passes_kept_high
    return [
        Recall("catches", "failure", "failures", int(row.failures), *caught),
        Recall("keeps", "pass", "passes", int(row.passes), *kept),
    ]


def check_min_recall(min_recall: float) -> None:
    if not 0 <= min_recall < 1:
        raise InputError(f"{option('min_recall')} is a share from 0 to below 1, such as 0.7, not {min_recall}.")


def fewest_of_a_class(min_recall: float) -> int:
    """With fewer labels of a class than this, not even a flawless judge could pass.

    >>> fewest_of_a_class(0.7)
    11
    """
    return math.ceil(math.log(TAIL) / math.log(min_recall))


def recall_in_words(min_recall: float) -> str:
    words = "On pass/fail, no offset is removed."
    if min_recall:
        words += (
            f" A pass there also needs the shares of failures caught and of passes kept to be surely above "
            f"{min_recall:.0%}, which takes at least {fewest_of_a_class(min_recall)} labels of each."
        )
    return words


def apply_recall_rule(table: pd.DataFrame, min_recall: float) -> pd.DataFrame:
    """Revise the `status`, `reason` and `more_labels` that agreement alone gave. A `min_recall` of 0 changes none."""
    if not min_recall or table.empty:
        return table
    revised = pd.DataFrame([_revised(row, min_recall) for row in records(table)], table.index)
    return table.assign(**revised.astype({"more_labels": "Int64"}))


def _revised(row: Any, min_recall: float) -> Ruling:
    earlier = Ruling(row.status, row.reason, None if pd.isna(row.more_labels) else row.more_labels)
    both = recalls(row)
    if not both or not row.units:
        return earlier
    if earlier.status != "not checked" and (short := [each for each in both if each.high < min_recall]):
        return Ruling("fail", f"It {short[0]}, which is below {min_recall:.0%}.")
    if earlier.status == "fail" or (earlier.status == "inconclusive" and row.failed > MOST_FAILED):
        return earlier
    rarer = min(both, key=lambda each: each.labelled)
    if rarer.labelled < fewest_of_a_class(min_recall):
        return _too_few(rarer, row.units, fewest_of_a_class(min_recall))
    unsure = [each for each in both if each.low <= min_recall]
    if earlier.status == "not checked" or not unsure:
        return earlier

    weakest = min(unsure, key=lambda each: each.estimate)
    needs = [labels_to_settle(row.units, each.estimate, each.low, each.high, min_recall) for each in unsure]
    needs += [earlier.more_labels] * (earlier.status == "inconclusive")
    doubt = f"It {weakest}, which is not surely above {min_recall:.0%}."
    if None in needs:
        return Ruling("inconclusive", f"{doubt} It is too near a bar to say how many labels would settle it.")
    more = max(filter(None, needs))
    return Ruling("inconclusive", f"{doubt} About {more:,} more labels, from new sources, would settle it.", more)


def _too_few(rarer: Recall, units: int, fewest: int) -> Ruling:
    have = f"The labels hold {count(rarer.labelled, rarer.noun, rarer.plural)}, and it takes at least {fewest}."
    if not rarer.labelled:
        return Ruling("not checked", f"{have} Label more units, until you have found them.")
    lacking = fewest - rarer.labelled
    more = round_up(lacking * units / rarer.labelled)
    return Ruling("not checked", f"{have} To find {lacking} more, label about {more:,} more units.", more)
