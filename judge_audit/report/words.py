"""Numbers as they appear in sentences and cells."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd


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
    spec = f"z{spec}" if spec.startswith(".") else spec  # no sign on a zero
    shown = f"{estimate:{spec}}"
    return shown if math.isnan(low) else f"{shown} ({low:{spec}} to {high:{spec}})"


def readable(table: pd.DataFrame, formats: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A table for people: `x`, `x_low` and `x_high` become one cell, and headers lose their underscores.

    >>> readable(pd.DataFrame({"hit_rate": [0.5], "hit_rate_low": [0.4], "hit_rate_high": [0.6]})).to_dict("list")
    {'hit rate': ['0.50 (0.40 to 0.60)']}
    """
    table = table.copy()
    for name in [name for name in table.columns if f"{name}_low" in table and f"{name}_high" in table]:
        cells = zip(table[name], table.pop(f"{name}_low"), table.pop(f"{name}_high"), strict=True)
        table[name] = [with_interval(*cell, (formats or {}).get(name, ".2f")) for cell in cells]
    return table.rename(columns=lambda name: name.replace("_", " "))


def records(table: pd.DataFrame) -> Iterator[Any]:
    """A table's rows, with its columns as attributes, to make sentences from."""
    return iter(table.itertuples())
