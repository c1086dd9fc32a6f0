"""Wording that the benchmark reports share."""

from collections.abc import Sequence

import pandas as pd

from judge_audit.errors import listing


def in_points(table: pd.DataFrame, *gaps: str) -> pd.DataFrame:
    """Put differences of scores, with their intervals, in points. A percentage is only ever a score or a share.

    >>> in_points(pd.DataFrame({"gap": [0.25], "gap_low": [0.125]}), "gap").to_dict("list")
    {'gap_in_points': [25.0], 'gap_in_points_low': [12.5]}
    """
    names = {gap + end: f"{gap}_in_points{end}" for gap in gaps for end in ("", "_low", "_high") if gap + end in table}
    return table.assign(**{name: 100 * table[name] for name in names}).rename(columns=names)


def under(conditions: Sequence[str]) -> str:
    """The conditions that scores rest on, for a sentence.

    >>> under(["cot"]), under(["cot", "direct"])
    ('under cot', 'under the mean of cot, direct')
    """
    return f"under {'the mean of ' * (len(conditions) > 1)}{listing(conditions)}"
