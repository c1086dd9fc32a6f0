"""Findings about the human labels that every analysis words alike."""

from collections.abc import Sequence

from judge_audit.errors import listing, option
from judge_audit.report.words import count
from judge_audit.results import Finding


def unmatched_labels(number: int, unit: str, examples: Sequence[str], judged: Sequence[str] = ()) -> Finding:
    """The finding for labelled units that no judge has a row about. `judged` gives some that judges do have."""
    detail = f"Such as {listing(examples[:3])}."
    if judged:
        detail += f" Judges have rows for {listing(judged[:2])} and others."
    detail += " Those labels are left out, and every figure rests on the rest. Spell the ids alike, or judge those too."
    headline = f"{count(number, f'labelled {unit}')} {'matches' if number == 1 else 'match'} nothing that was judged."
    return Finding(headline, detail, "warning", "unmatched_labels")


def weighted_labels() -> Finding:
    detail = (
        "Each label counts as often as its `weight` says, which is taken to be one over its chance of being picked. "
        f"If that column means something else, pass {option('ignore', 'weight')}."
    )
    return Finding("This analysis is weighted.", detail, "note", "weights")


def selected_labels(number: int, unit: str) -> list[Finding]:
    """The finding, if any, for labels that were set aside as no sample."""
    detail = (
        "The `draw` column does not mark them `uniform`, and no `weight` says what they stand for, so they would bias "
        f"every figure. To take them for a sample all the same, pass {option('ignore', 'draw')}."
    )
    headline = f"Left out of the figures: the labels of {count(number, unit)} that were picked on purpose."
    return [Finding(headline, detail, "warning", "selected_labels")] * bool(number)
