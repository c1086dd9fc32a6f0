"""The further rule: a judge must surely find most of each class, and must not miss most of a scale's lowest scores."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from judge_audit.audit.rule import MOST_FAILED, Ruling, labels_to_settle, round_up, settled_by
from judge_audit.errors import InputError, option
from judge_audit.measure.shares import TAIL
from judge_audit.report import count, with_interval

MIN_RECALL = 0.7
LEAST_LOWEST_CAUGHT = 0.5
_FEWEST_LOWEST = 3


class Recall(NamedTuple):
    """One judge's recall of one class."""

    verb: str
    noun: str
    plural: str
    labelled: int
    estimate: float
    low: float
    high: float
    of_humans: float = math.nan
    """Where one human gave the class, how often another did."""

    def __str__(self) -> str:
        return f"{self.verb} {with_interval(self.estimate, self.low, self.high, '.0%')} of {self.plural}"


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
    if not min_recall:
        return ""
    return (
        f"To pass, it also needs each class's recall, such as the share of failures caught, to be surely above "
        f"{min_recall:.0%}, which takes at least {fewest_of_a_class(min_recall)} labels of each. It also fails where "
        "a recall is surely below that."
    )


def lowest_in_words(min_recall: float) -> str:
    least = min(min_recall, LEAST_LOWEST_CAUGHT)
    return f"On a scale, a pass must also catch {least:.0%} of the humans' lowest scores." if least else ""


def with_classes(earlier: Ruling, row: Any, recalls: Sequence[Recall], min_recall: float) -> Ruling:
    """Revise the ruling that agreement alone gave. A `min_recall` of 0 changes none."""
    if not min_recall or not recalls or not row.units or earlier.needs in ("random labels", "agreeing humans"):
        return earlier
    short = sorted((each for each in recalls if each.high < min_recall), key=lambda each: each.high)
    if short and earlier.status != "not checked":
        if unexcused := [each for each in short if row.is_worse_than_a_human or not each.of_humans <= each.high]:
            return Ruling("fail", f"It {unexcused[0]}, which is below {min_recall:.0%}.")
        if earlier.status != "fail":
            unsure = f"two humans agree on only {short[0].of_humans:.0%} of them"
            return Ruling("not checked", f"It {short[0]}, but {unsure}. Tighten the rubric.", needs="agreeing humans")
    if earlier.status == "fail" or (earlier.status == "inconclusive" and row.failed > MOST_FAILED):
        return earlier
    rarest = min(recalls, key=lambda each: each.labelled)
    if rarest.labelled < fewest_of_a_class(min_recall):
        return _too_few(rarest, row.units, fewest_of_a_class(min_recall))
    open_ = [each for each in recalls if each.low <= min_recall]
    if earlier.status == "not checked" or not open_:
        return earlier

    weakest = min(open_, key=lambda each: each.estimate)
    needs = [labels_to_settle(row.units, each.estimate, each.low, each.high, min_recall) for each in open_]
    needs += [earlier.more_labels] * (earlier.status == "inconclusive")
    doubt = f"It {weakest}, which is not surely above {min_recall:.0%}."
    if None in needs:
        nearest = [f"recall of {each.plural}" for each in open_] + ["agreement"]
        too_near = f"Its {nearest[needs.index(None)]} is so near its bar that more labels are unlikely to settle it."
        return Ruling("inconclusive", f"{doubt} {too_near}")
    more = max(filter(None, needs))
    return Ruling("inconclusive", f"{doubt} {settled_by(more)}", more)


def with_lowest(earlier: Ruling, row: Any, lowest: Recall, min_recall: float) -> Ruling:
    """The same on a scale. Low scores are often too rare to prove anything, so only a poor record counts."""
    least = min(min_recall, LEAST_LOWEST_CAUGHT)
    if earlier.status not in ("pass", "inconclusive") or lowest.labelled < _FEWEST_LOWEST or lowest.estimate >= least:
        return earlier
    if lowest.high < least:
        return Ruling("fail", f"It {lowest}, which is below {least:.0%}.")
    if earlier.status == "inconclusive":
        return earlier
    more = labels_to_settle(row.units, lowest.estimate, lowest.low, lowest.high, least)
    return Ruling("inconclusive", f"It {lowest}, and a pass takes {least:.0%}.", more)


def _too_few(rarest: Recall, units: int, fewest: int) -> Ruling:
    have = f"The labels hold {count(rarest.labelled, rarest.noun, rarest.plural)}, and it takes at least {fewest}."
    if not rarest.labelled:
        return Ruling("not checked", f"{have} Label more units, until you have found them.", needs="labels")
    lacking = fewest - rarest.labelled
    more = round_up(lacking * units / rarest.labelled)
    return Ruling("not checked", f"{have} To find {lacking} more, label about {more:,} more units.", more, "labels")
