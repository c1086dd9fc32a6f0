"""Does every human label meet a judgment?"""

import pandas as pd

from judge_audit.audit.checking import Audited
from judge_audit.report import Check
from judge_audit.report.notes import unmatched_labels
from judge_audit.report.words import records
from judge_audit.tables.sheet import quoted


def check(audited: Audited) -> Check:
    judgments = audited.judgments
    unmatched = audited.unmatched if judgments.judges else judgments.units[:0]
    figures = {"unmatched_labels": len(unmatched)}
    if unmatched.empty:
        return Check("The data", figures=figures)
    unit = next(iter(judgments.outcomes.values())).wording.unit
    with_dimension = len(judgments.outcomes) > 1
    examples = _examples(unmatched, with_dimension), _examples(judgments.units[judgments.asked], with_dimension)
    return Check("The data", [unmatched_labels(len(unmatched), unit, *examples)], figures)


def _examples(units: pd.DataFrame, with_dimension: bool) -> list[str]:
    return [quoted(unit.item) + f" on {quoted(unit.dimension)}" * with_dimension for unit in records(units.head(3))]
