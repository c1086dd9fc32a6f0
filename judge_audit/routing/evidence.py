"""From rows of verdicts to what each expert says about each pair."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judgments.merging import NUMBERS, MergedVerdicts, verdict_columns
from judge_audit.judgments.orders import SIGNS, coded
from judge_audit.judgments.setups import judge_codes
from judge_audit.judgments.verdicts import places_among
from judge_audit.measure.arrays import Floats, Ints
from judge_audit.routing.frozen import Expert
from judge_audit.tables.schemas import LEARNED

IDENTITY = ("model", "revision", "template", "decoding")
"""The columns that say which judge gave a verdict."""
_CELLS_AT_ONCE = 30_000
_PAIR_FIELDS = 6


class Evidence(NamedTuple):
    """Arrays over units, or over experts and units."""

    completeness: Floats
    """The share of its usual judgments that the expert gave."""
    calls: Floats
    cost: Floats
    signals: Floats
    """What it said, on a further first axis. A rating has one signal, or one for each category, and NaN for none.

    A pair has three: its `preference`, whether the two orders differ, and the labels' probability mass. A swap
    negates the first and changes nothing else.
    """

    @classmethod
    def of(cls, merged: MergedVerdicts) -> "Evidence":
        signals = np.array([merged.evidence, merged.evidence_flipped, merged.label_mass])
        return cls(merged.completeness, merged.calls, merged.cost, signals)

    @classmethod
    def from_table(cls, table: Floats) -> "Evidence":
        return cls(table[0], table[1], table[2], table[3:])

    @property
    def table(self) -> Floats:
        """All of it as one array, with the fields and then the signals on the first axis."""
        return np.array([self.completeness, self.calls, self.cost, *self.signals])

    @property
    def preference(self) -> Floats:
        """Zero where there is no answer, and halved where one of two orders is missing."""
        return self.signals[0, ...]


def gather(verdicts: pd.DataFrame, pair: Ints, pairs: int, experts: Sequence[Expert]) -> Floats:
    """`Evidence.table` × experts × pairs, from a table of any size. `pair` numbers each row's pair."""
    setups = [expert.setup for expert in experts]
    expert = places_among(verdicts, setups)
    if not (wanted := expert >= 0).all():
        verdicts, expert, pair = verdicts[wanted], expert[wanted], pair[wanted]
    require_same_judges(verdicts, expert, experts)
    columns, table = verdict_columns(verdicts), np.empty((_PAIR_FIELDS, len(experts), pairs))
    for start, stop, rows in _blocks(pair, pairs, max(_CELLS_AT_ONCE // max(len(experts), 1), 1)):
        part = {name: values[rows] for name, values in columns.items()}
        merged = MergedVerdicts(part, expert[rows], pair[rows] - np.intp(start), stop - start, setups)
        table[..., start:stop] = Evidence.of(merged).table
    return table


def gather_rows(rows: Sequence[Mapping[str, Any]], pairs: int, expert: Expert) -> Evidence:
    """One expert's evidence from the rows of a live judge, whose `pair` is a number."""
    require_rows_from(expert, rows)
    columns: dict[str, Floats] = {name: np.array([row[name] for row in rows], float) for name in NUMBERS}
    columns |= {name: np.array([SIGNS.get(row[name]) for row in rows], float) for name in ("order", "verdict")}
    pair = np.array([row["pair"] for row in rows])
    merged = MergedVerdicts(columns, np.zeros_like(pair), pair, pairs, [expert.setup])
    return Evidence.from_table(Evidence.of(merged).table[:, 0])


def require_rows_of(experts: Sequence[Expert], verdicts: pd.DataFrame) -> None:
    """Raise unless each of these experts is in the table."""
    names = judge_codes(verdicts)[1]
    if absent := [each.name for each in experts if (each.backbone, each.protocol) not in names]:
        found = listing((f"{backbone} ({protocol})" for backbone, protocol in names), 10) or "no rows"
        raise InputError(f"The router asks {listing(absent)}, but the verdicts hold only: {found}.")


def require_rows_from(expert: Expert, rows: Sequence[Mapping[str, Any]]) -> None:
    """Raise unless a live judge's rows are from the judge that the expert is bound to."""
    for setting, value in {(name, row[name]) for row in rows for name in IDENTITY if row[name]}:
        require_same(expert, setting, value)


def require_same(expert: Expert, setting: str, value: object) -> None:
    """Raise unless this setting of a judge is as it was on the dev pairs."""
    if (expert.protocol, setting) == (LEARNED, "model"):  # its file may have moved, and its revision is a digest of it
        return
    if (frozen := expert.bound_to.get(setting)) and str(value) not in frozen:
        raise InputError(
            f"The router was fitted with {expert.name} at {setting} {listing(frozen)}, but this judge has "
            f"{value}. Use the judge that it was fitted with (a {option('recipe')} can name it), or fit again."
        )


def _blocks(pair: Ints, pairs: int, size: int) -> Iterator[tuple[int, int, Ints]]:
    """Ranges of pairs with their rows. Work on a range stays in the processor's cache."""
    blocks = -(-pairs // size)
    block = (pair // np.intp(size)).astype(np.min_scalar_type(blocks))
    ends = np.bincount(block, minlength=blocks).cumsum()
    for start, rows in zip(range(0, pairs, size), np.split(np.argsort(block, kind="stable"), ends), strict=False):
        yield start, min(start + size, pairs), rows


def require_same_judges(verdicts: pd.DataFrame, expert_of_row: Ints, experts: Sequence[Expert]) -> None:
    """Raise unless each row is from the judge that its expert is bound to."""
    for setting in IDENTITY:
        if setting in verdicts and any(setting in expert.bound_to for expert in experts):
            code, values = coded(verdicts[setting])
            seen = np.zeros((len(experts), len(values)), bool)
            seen[expert_of_row[code >= 0], code[code >= 0]] = True
            for expert, value in np.argwhere(seen):
                if values[value] != "":
                    require_same(experts[expert], setting, values[value])
