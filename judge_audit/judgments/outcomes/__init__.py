"""Outcomes: what kind of answer a judgment is. Code in higher packages asks the outcome, and never which it is.

A *label* is an answer as people write it, and a *value* is the same answer as a number. A *position* is a value
as a share of the way from the lowest to the highest.
"""

from judge_audit.judgments.outcomes.base import Outcome, Wording
from judge_audit.judgments.outcomes.classes import Categories, PassFail
from judge_audit.judgments.outcomes.preference import PREFERENCE, Preference
from judge_audit.judgments.outcomes.scale import OrderedScale
from judge_audit.tables.classes import ClassNames

__all__ = ["PREFERENCE", "Categories", "OrderedScale", "Outcome", "PassFail", "Preference", "Wording", "rating_outcome"]


def rating_outcome(ends: tuple[float, float], only_ends: bool, classes: ClassNames | None = None) -> Outcome:
    """The outcome of a dimension that is scored between these ends. `only_ends` says that no score lies between."""
    if classes:
        return PassFail(classes.names) if classes.is_pass_fail else Categories(classes.names)
    return PassFail() if ends == (0, 1) and only_ends else OrderedScale(*ends)
