"""Rating scales: those that the user declares, those that the scores imply, and scores that fit neither."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judge_audit.errors import InputError, listing, option
from judge_audit.tables import limits

Ends: TypeAlias = tuple[float, float]
Scale: TypeAlias = str | Ends | Sequence[str] | Mapping[str, str | Ends] | None
"""`"1-5"`, `(1, 5)`, `["1-5", "fluency=1-3"]` or `{"*": (1, 5), "fluency": "1-3"}`."""

_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_FEW = 0.05
USUAL_TOPS = (1, 5, 7, 10, 100)


class Tally(NamedTuple):
    """One dimension's distinct scores in rising order, and how often each was given."""

    values: NDArray[np.float64]
    counts: NDArray[np.int64]

    def share(self, chosen: NDArray[np.bool_]) -> float:
        return float(self.counts[chosen].sum() / self.counts.sum())

    def without(self, chosen: NDArray[np.bool_]) -> "Tally":
        return Tally(self.values[~chosen], self.counts[~chosen])


def scales_of(ratings: pd.DataFrame, scale: Scale = None) -> dict[str, Ends]:
    """Each dimension's lowest and highest score: as declared in `scale`, or else as its scores imply.

    `ratings` comes from `read_ratings`. The result can be passed back as a `scale`, also for a subset.

    >>> ratings = pd.DataFrame({"dimension": [*"aabbcc"], "score": [1, 5, 2, 4, 0, 1]})
    >>> scales_of(ratings)
    {'a': (1, 5), 'b': (1, 5), 'c': (0, 1)}
    >>> scales_of(ratings, ["0-10", "c=0-1"])
    {'a': (0, 10), 'b': (0, 10), 'c': (0, 1)}
    """
    if ratings["score"].dtype.kind not in "fiu":
        raise InputError("This takes scores that are numbers, and these ratings hold class names.")
    seen = ratings.groupby("dimension", sort=False, observed=True)["score"].agg(["min", "max"])
    observed = {str(name): (low, high) for name, low, high in seen.itertuples()}
    declared = declared_scales(scale, observed)
    own = {name: _own_scale(*ends) for name, ends in observed.items() if not math.isnan(ends[0])}
    known = {ends for name, ends in own.items() if name not in declared} | set(declared.values())
    widest_first = sorted(known, key=lambda ends: (ends[0] - ends[1], ends))
    whole = [ends for ends in widest_first if ends == _shared(ends, ends[0], widest_first)]
    unscored = whole[0] if whole else (0, 1)
    return {
        name: declared.get(name) or (_shared(own[name], ends[0], whole) if name in own else unscored)
        for name, ends in observed.items()
    }


def declared_scales(scale: Scale, dimensions: Collection[str]) -> dict[str, Ends]:
    """The scale of each dimension that `scale` speaks of."""
    given: Mapping[str, Any]
    if scale is None or isinstance(scale, Mapping):
        given = scale or {}
    elif isinstance(scale, str):
        return declared_scales([scale], dimensions)
    elif isinstance(scale, Collection) and all(isinstance(part, str) for part in scale):
        given = {name.strip() or "*": ends for name, _, ends in (str(s).rpartition("=") for s in scale)}
        if unknown := [name for name in given if name != "*" and name not in dimensions]:
            raise InputError(f"{option('scale')} names {unknown[0]!r}. The dimensions are: {listing(dimensions, 30)}.")
    else:
        given = {"*": scale}
    ends = {name: _parse(value) for name, value in given.items()}
    return {name: found for name in dimensions if (found := ends.get(name, ends.get("*")))}


def misfits(tallies: Mapping[str, Tally], scale: Scale) -> Iterator[tuple[str, NDArray[np.float64], str]]:
    """Yield each dimension that has scores off its scale, with those scores and what to tell the user."""
    declared = declared_scales(scale, tallies)
    tops_with_zeros = {t.values[-1] for t in tallies.values() if len(t.values) and not _few(t, t.values == 0)}
    highest = Counter(math.ceil(t.values[-1]) for t in tallies.values() if len(t.values))
    for name, tally in tallies.items():
        if name in declared:
            low, high = declared[name]
            stray = tally.values[(tally.values < low) | (tally.values > high)]
            advice = f"is outside the scale {low:g}-{high:g}. Correct or blank it, or change {option('scale')}."
        elif len(tally.values):
            rest = _without_outliers(without_codes(tally, tops_with_zeros), highest).values
            stray = tally.values[(tally.values < rest[0]) | (tally.values > rest[-1])]
            low, high = _own_scale(tally.values[0], tally.values[-1])
            advice = (
                f"looks like a slip, or a code for a missing score: the others run from {rest[0]:g} to {rest[-1]:g}. "
                f"Blank it or, if it is a real score, pass the scale, as in {option('scale', f'{low:g}-{high:g}')}."
            )
        else:
            continue
        if len(stray):
            yield name, stray, advice
        elif high - low > limits.MOST_STEPS:
            advice = f"makes a scale of more than the limit of {limits.MOST_STEPS:,} steps. Rescale it."
            yield name, tally.values[-1:], advice


def _parse(ends: object) -> Ends:
    pair: Any = ends
    if isinstance(ends, str) and (match := re.fullmatch(f"{_NUMBER}(?:-|–|:|\\.\\.|to){_NUMBER}", ends)):
        pair = [float(end) for end in match.groups()]
    if isinstance(pair, Collection) and len(pair) == 2 and all(isinstance(end, Real) for end in pair):
        low, high = (int(end) if float(end).is_integer() else float(end) for end in pair)
        if 0 < high - low <= limits.MOST_STEPS:
            return low, high
    raise InputError(
        f"{ends!r} is not a scale. Give its lowest and highest score, at most {limits.MOST_STEPS:,} apart, "
        "as in 1-5 or fluency=1-3."
    )


def _own_scale(least: float, most: float) -> Ends:
    """Scales start at 0 or 1 unless the scores say otherwise, and a long one is taken to be 0-100."""
    low, high = math.floor(least), math.ceil(most)
    if low < 0 or high > 100:
        return low, max(high, low + 1)
    if high <= 1:
        return 0, 1
    return (0, 100) if high > 20 else (min(low, 1), high)


def _shared(own: Ends, least: float, widest_first: Sequence[Ends]) -> Ends:
    """Another dimension's scale, where this one only lacks its ends. Pass/fail is never widened."""
    low, high = own
    slack = high + 1 if least > 1 else max(1, high // 4)  # no whole scale starts above 1
    reach = high if high in USUAL_TOPS else high + slack
    for other_low, other_high in widest_first:
        if own != (0, 1) and low - 1 <= other_low <= low and high <= other_high <= reach:
            return other_low, other_high
    return own


def without_codes(tally: Tally, tops_with_zeros: Collection[float]) -> Tally:
    """Set aside values, such as 99, −1 or a few 0s among 1-5, that tools write for "no score"."""
    for top in USUAL_TOPS:
        if _codes_above(tally, top):
            tally = tally.without(tally.values > top)
            break
    if _codes_below_zero(tally):
        tally = tally.without(tally.values < 0)
    zeros, top = tally.values == 0, tally.values[-1]
    if zeros[0] and top in (5, 7) and tally.values[1] >= 1 and top not in tops_with_zeros:
        return tally.without(zeros) if _few(tally, zeros) else tally
    return tally


def _without_outliers(tally: Tally, highest: Counter[int]) -> Tally:
    """Set aside the odd score that would stretch a usual scale, such as −1.5 or 1.3 among 0-1, or 6 among 1-5.

    `highest` counts the dimensions that reach each top, since a top that several reach is no slip.
    """
    if _are_odd_ones(tally, below := tally.values < 0):
        tally = tally.without(below)
    most = math.ceil(tally.values[-1])
    for top in USUAL_TOPS:
        above = tally.values > top
        if highest[most] <= 1 and _are_odd_ones(tally, above) and _ends_at(tally.without(above), top, most):
            tally = tally.without(above)
            break
    if tally.values[-1] in (5, 7) and tally.values[0] > 0 and _are_odd_ones(tally, below := tally.values < 1):
        return tally if (tally.values[~below] % 1).any() else tally.without(below)
    return tally


def _are_odd_ones(tally: Tally, chosen: NDArray[np.bool_]) -> bool:
    return 0 < tally.share(chosen) < _FEW and (tally.counts[chosen].sum() <= 2 or tally.share(chosen) < 0.01)


def _ends_at(rest: Tally, top: int, most: int) -> bool:
    """Whether scores pile up to `top` as they do at a scale's end, where the thin tail of a longer one would not."""
    near_top = rest.share(rest.values > 0.85 * top)
    return near_top >= (0.15 if most in USUAL_TOPS else 0.05)


def _codes_above(tally: Tally, top: int) -> bool:
    above = tally.values > top
    if not above[-1] or above[0]:
        return False
    codes, rest = tally.values[above], tally.values[~above]
    if len(codes) <= 3 and codes[0] > 9 * top and all(re.fullmatch("9{2,}[789]?|9[78]", f"{c:g}") for c in codes):
        return True
    if len(rest) < 2:
        return False
    apart = codes[0] >= max(1.8 * top, 6) and (tally.share(above) < _FEW or (len(codes) == 1 and len(rest) > 3))
    cliff = tally.share(above) < 0.01 and tally.share(tally.values == top) > 20 * tally.share(above)
    return bool(apart or cliff)


def _codes_below_zero(tally: Tally) -> bool:
    """Negative scores are real where they balance the positive ones, as from −2 to 2. A lone −1 is in doubt."""
    below = tally.values < 0
    if not below[0] or below[-1] or below.sum() > 3 or (tally.values[below] % 1).any():
        return False
    low, high = tally.values[0], tally.values[-1]
    return bool(low == -1 or not high / 2 <= -low <= high + 1)


def _few(tally: Tally, chosen: NDArray[np.bool_]) -> bool:
    return tally.share(chosen) < _FEW or tally.counts[chosen].sum() <= 2
