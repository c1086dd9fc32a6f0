"""Finding the columns of a wide table that a formula has made from the others."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_NAMED_SO = re.compile(
    r"avg|average|mean|median|mode\b|majority|consensus|vote|ensemble|combined|aggregate|total|sum|final|overall|"
    r"\bmin|\bmax|\bany\b|\ball\b",
    re.IGNORECASE,
)
_MOST_ROWS = 400
_FEW_COLUMNS = 16
"""With more columns than this, only formulas over all the other columns are tried."""
_DIFFERING = 3
_CONTESTED = 50
"""A rater can match the others' median or rounded mean by skill, but hardly on this many rows where they differ."""

Scores = NDArray[np.float64]


def computed_columns(scores: Scores, headers: Sequence[str], candidates: NDArray[np.bool_]) -> list[int]:
    """The places of the `candidates` that sum up two or more other columns. `scores` is rows × columns.

    >>> scores = np.array([[1, 2, 1.5], [4, 5, 4.5], [3, 2, 2.5], [5, 1, 3], [2, 2, 2]])
    >>> computed_columns(scores, ["ana", "ben", "Both"], np.ones(3, bool))
    [2]
    """
    scores = scores[:: len(scores) // _MOST_ROWS + 1]
    if len(headers) > _FEW_COLUMNS:  # a summary stands at an edge, or says what it is
        at_edge = np.isin(np.arange(len(headers)), [0, len(headers) - 2, len(headers) - 1])
        named = np.array([_is_named_so(header) for header in headers])
        candidates = candidates & (at_edge | (named & (named.cumsum() <= _FEW_COLUMNS)))
    found: list[int] = []
    for place in np.flatnonzero(candidates)[::-1].tolist():
        others = [other for other in range(len(headers)) if other != place and other not in found]
        rows = ~np.isnan(scores[:, place])
        groups = _groups(others, place)
        if rows.any() and _is_computed(scores[rows], place, others, groups, _is_named_so(headers[place])):
            found.append(place)
    return sorted(found)


def _is_named_so(header: str) -> bool:
    return _NAMED_SO.search(header.replace("_", " ")) is not None


def _groups(others: list[int], place: int) -> Iterator[list[int]]:
    """The ranges of columns that a formula might cover: any run of neighbours, or all."""
    if len(others) >= _FEW_COLUMNS:
        yield from (group for group in (others, others[:-1]) if len(group) > 1)
        return
    for start in range(len(others) - 1):
        yield from (others[start:stop] for stop in range(start + 2, len(others) + 1))


def _is_computed(scores: Scores, place: int, others: list[int], groups: Iterator[list[int]], named_so: bool) -> bool:
    own = scores[:, place]
    decimals = next((digits for digits in range(7) if np.allclose(own, own.round(digits), rtol=0, atol=1e-9)), 6)
    rounding = 0.5 * 10.0**-decimals + 1e-9
    exact = rounding if decimals else 1e-9

    def fits(values: Scores, slack: float) -> bool:
        return bool((np.abs(values - own) <= slack).all())

    # A column that nearly repeats another is a rater who agrees with it.
    apart = ~(np.abs(scores[:, others] - own[:, None]) <= 2 * exact)
    is_distinct = bool(len(others)) and apart.sum(axis=0).min() >= _DIFFERING
    if not is_distinct and not named_so:
        return False
    with warnings.catch_warnings(action="ignore"):  # about rows that are blank throughout
        for group in groups:
            cells = scores[:, group]
            low, high, mean = np.nanmin(cells, axis=1), np.nanmax(cells, axis=1), np.nanmean(cells, axis=1)
            contested = int((high - low > 4 * exact).sum())
            if contested >= _DIFFERING and decimals and fits(mean, exact):
                return True
            if contested >= _DIFFERING * (1 if named_so else 3) and fits(np.nansum(cells, axis=1), exact):
                return True
            within = ((low - rounding <= own) & (own <= high + rounding)).all()
            if within and contested >= (_DIFFERING if named_so else _CONTESTED):
                summaries = [np.nanmedian(cells, axis=1), *([low, high] if named_so else [])]
                if fits(mean, rounding) or any(fits(summary, exact) for summary in summaries):
                    return True
    return (
        is_distinct and decimals > 0 and len(others) < _FEW_COLUMNS and _is_weighted_sum(own, scores[:, others], exact)
    )


def _is_weighted_sum(own: Scores, others: Scores, slack: float) -> bool:
    complete = ~np.isnan(others).any(axis=1)
    if complete.sum() < 4 * others.shape[1] + 10:
        return False
    weights = np.linalg.lstsq(others[complete], own[complete])[0]
    is_exact = np.abs(others[complete] @ weights - own[complete]).max() <= min(1.5 * slack, own.std() / 8)
    return bool(is_exact and weights.min() > -0.02 and (weights > 0.02).sum() > 1)
