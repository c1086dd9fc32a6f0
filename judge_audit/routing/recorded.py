"""Recorded verdicts, standing in for judges."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judge_audit.errors import InputError
from judge_audit.measure.arrays import Ints
from judge_audit.routing.cascade import Ask
from judge_audit.routing.evidence import BOUND, Evidence, gather
from judge_audit.routing.frozen import Expert
from judge_audit.routing.pairs import Row
from judge_audit.tables import Source, schemas
from judge_audit.tables.checked import read_checked
from judge_audit.tables.coded import Coded

_CHOICES = ("backbone", "protocol", "order", "verdict", *BOUND)


class Recorded:
    """Evidence by pair id. A verdict speaks of that id's own `response_a`, so pairs are never reordered."""

    unanswered = 0

    def __init__(self, verdicts: Source, experts: Sequence[Expert]) -> None:
        read = read_checked(verdicts, schemas.VERDICTS)
        pair, ids = read.coded["pair"]
        choices = {name: _categories(coded) for name, coded in read.coded.items() if name in _CHOICES}
        self._ids = pd.Series(ids, dtype="str")
        # One more pair stands for any that has no verdicts.
        table = gather(read.frame.assign(**choices), pair, len(ids) + 1, experts, needed=experts)
        self._tables = {expert.name: table[:, place] for place, expert in enumerate(experts)}

    def about(self, pairs: pd.DataFrame | Sequence[Row]) -> Ask:
        if isinstance(pairs, pd.DataFrame):
            where = positions(pairs["pair"], self._ids)
        else:
            if any(pair.get("pair") is None for pair in pairs):
                raise InputError("Recorded verdicts are found by id, so each pair needs its `pair`.")
            where = np.array([self._places.get(str(pair["pair"]), -1) for pair in pairs], np.intp)
        return lambda expert, rows: Evidence(*self._tables[expert][:, where[rows]])

    def load(self) -> None:
        _ = self._places

    def close(self) -> None:
        """There is nothing to free."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {pair: place for place, pair in enumerate(self._ids.tolist())}


def positions(ids: pd.Series, among: pd.Series) -> Ints:
    """Where each id stands among the others, or −1."""
    found = pc.index_in(pa.array(ids, pa.large_string()), value_set=pa.array(among, pa.large_string()))
    return np.asarray(found.fill_null(-1), np.intp)


def _categories(coded: Coded) -> "pd.Categorical":
    """The reader has numbered each column's values already, which spares hashing millions of texts again."""
    return pd.Categorical(coded.labels.to_pylist()).take(coded.codes)
