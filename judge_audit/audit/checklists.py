"""Checklists: many dimensions with one outcome, which are audited together."""

import pandas as pd

from judge_audit.judgments import RatingJudgments

EVERY_DIMENSION = "(all)"
FEWEST_CRITERIA = 10


def pooled_names(judgments: RatingJudgments) -> pd.Series:
    """By dimension: the name under which it is audited, which is its own unless it is a criterion of a checklist."""
    names = pd.Series(list(judgments.outcomes), list(judgments.outcomes), dtype="str")
    groups = sorted(judgments.dimensions_by_outcome().items(), key=lambda group: int(group[1].argmax()))
    for outcome, is_its in groups:
        if is_its.sum() >= FEWEST_CRITERIA:
            low, high = outcome.ends
            kind = "/".join(outcome.classes[::-1]) or f"{low:g}-{high:g}"
            name = EVERY_DIMENSION if is_its.all() else f"(all {kind})"
            while name in names.index:
                name = f"({name})"
            names[is_its] = name
    return names
