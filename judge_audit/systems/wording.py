"""The words that the findings on systems share."""

from typing import Any

import pandas as pd

from judge_audit.judgments import PREFERENCE
from judge_audit.report import count, with_interval
from judge_audit.systems.means import BORROWED, BY_JUDGES
from judge_audit.systems.pool import ALL_SYSTEMS, MEAN, Pool

_MARKS = {BORROWED: ", borrowed", BY_JUDGES: ", uncorrected"}


def mark(row: Any) -> str:
    """What follows a figure that has no labels of its own."""
    return _MARKS.get(row.basis, "")


def leading(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that the findings are about: the systems' means over dimensions, where there are such."""
    systems = table[table["system"] != ALL_SYSTEMS]
    if systems.empty:
        return table[table["dimension"] != MEAN]
    return systems[systems["dimension"] == MEAN] if (systems["dimension"] == MEAN).any() else systems


def spec_of(pool: Pool, dimension: str) -> str:
    return pool.outcome_of(dimension).wording.format


def score_in_words(pool: Pool, row: Any) -> str:
    return with_interval(row.estimate, row.low, row.high, spec_of(pool, row.dimension))


def gap_in_words(pool: Pool, dimension: str, gap: float, low: float = float("nan"), high: float = float("nan")) -> str:
    """A difference with its sign and any interval. One between rates is in percentage points."""
    if pd.isna(gap):
        return "–"
    is_rate = spec_of(pool, dimension).endswith("%")
    gap_text, low_text, high_text = (f"{100 * v:+z.1f}" if is_rate else f"{v:+z.2f}" for v in (gap, low, high))
    return gap_text + " points" * is_rate + ("" if pd.isna(low) else f" ({low_text} to {high_text})")


def size_in_words(pool: Pool, dimension: str, size: float) -> str:
    return gap_in_words(pool, dimension, abs(size)).lstrip("+")


def dimension_name(dimension: str) -> str:
    return "mean over dimensions" if dimension == MEAN else dimension


def in_dimension(pool: Pool, dimension: str) -> str:
    """The dimension in brackets, unless it is the only one."""
    is_alone = len(pool.outcomes) == 1 or dimension == PREFERENCE.DIMENSION
    return "" if is_alone else f" ({dimension_name(dimension)})"


def about(number: float, noun: str) -> str:
    """A forecast count, to two figures."""
    return f"about {count(int(float(f'{number:.2g}')), noun)}"


def what_is_short(rows: pd.DataFrame, goal: str) -> str:
    """A sentence on what would meet a goal for all of these rows, which fall short of it."""
    short = set(rows["short"])
    if "answers" in short:
        return f"The unanswered tasks alone leave too much open to {goal}. Get those answered."
    if "annotators" in short:
        return f"The annotators' noise alone is too large to {goal}. Have more people label each unit."
    if "prompts" in short:
        prompts = about(rows["prompts_needed"].max(), "more prompt")
        if (rows["basis"] == BY_JUDGES).all():
            return f"By the judges alone, it would take {prompts} to {goal}."
        return f"More labels on these prompts seem not enough. It would take {prompts}, labelled as often, to {goal}."
    if rows["labels_needed"].hasnans:
        return f"It takes labels on every system and dimension to {goal}."
    return f"It would take {about(rows['labels_needed'].max(), 'more label')} to {goal}."
