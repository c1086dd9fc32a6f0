"""Numbers as they appear in sentences and cells."""

import math


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun.

    >>> count(1, "judge"), count(1600, "summary", "summaries")
    ('1 judge', '1,600 summaries')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def with_interval(estimate: float, low: float, high: float, spec: str = ".2f") -> str:
    """An estimate with its interval, or a dash where there is none.

    >>> with_interval(0.5, 0.41, 0.6, ".0%")
    '50% (41% to 60%)'
    """
    if math.isnan(estimate):
        return "–"
    shown = f"{estimate:z{spec}}" if spec[0] == "." else f"{estimate:{spec}}"
    return shown if math.isnan(low) else f"{shown} ({low:{spec}} to {high:{spec}})"
