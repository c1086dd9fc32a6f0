"""Checking what a user's own judge answers, so that a slip in its code never passes for a judgment."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from judge_audit.errors import InputError, listing
from judge_audit.judgments import Outcome
from judge_audit.tables.numbers import WORDS
from judge_audit.tables.schemas import SIDES


def checked_answer(answer: object, outcome: Outcome, judge: str) -> dict[str, Any]:
    """The answer as a table holds it. Raises unless it has a `failure`, or a score or a verdict that is allowed.

    >>> from judge_audit.judgments import PassFail
    >>> checked_answer({"score": "Pass"}, PassFail(), "rule")
    {'score': 1.0}
    """
    column = "verdict" if outcome.has_sides else "score"
    if not isinstance(answer, Mapping) or not (column in answer or answer.get("failure")):
        raise InputError(f"{judge} answered {answer!r:.80}. Return a dictionary with a {column} or a failure.")
    if answer.get("failure"):
        return {**answer, column: None}
    said = answer[column].strip().lower() if isinstance(answer[column], str) else answer[column]
    if (value := _verdict(said) if outcome.has_sides else _score(said, outcome)) is None:
        allowed = listing(outcome.labels, 11) or "a number from {:g} to {:g}".format(*outcome.ends)
        raise InputError(f"{judge} gave the {column} {answer[column]!r:.80}. Return a failure, or else {allowed}.")
    if (p_a := answer.get("p_a")) is not None and not (isinstance(p_a, Real) and 0 <= float(p_a) <= 1):
        raise InputError(f"{judge} gave a p_a of {p_a!r:.80}. It must be from 0 to 1.")
    return {**answer, column: value}


def _verdict(said: object) -> object:
    return said if said in SIDES else None


def _score(said: Any, outcome: Outcome) -> float | str | None:
    named = [name for name in outcome.classes if name.lower() == said]
    if not outcome.is_ordered or (named and said not in WORDS):
        return next(iter(named), None)
    try:
        score = float(WORDS.get(said, said))
    except (TypeError, ValueError):
        score = math.nan
    return score if outcome.allows(np.array([score]))[0] else None
