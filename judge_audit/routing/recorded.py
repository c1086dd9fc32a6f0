"""Recorded verdicts, standing in for judges."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from judge_audit.errors import InputError
from judge_audit.judgments.setups import Setup
from judge_audit.measure.arrays import Ints
from judge_audit.routing.cascade import Ask
from judge_audit.routing.evidence import IDENTITY, Evidence, gather, require_rows_of
from judge_audit.routing.frozen import Expert
from judge_audit.routing.pairs import Row
from judge_audit.routing.reasons import Reasons
from judge_audit.tables import Source, schemas
from judge_audit.tables.checked import read_checked
from judge_audit.tables.coded import Coded
from judge_audit.tables.digests import JudgedTexts
from judge_audit.tables.joins import match_ids

_CHOICES = ("backbone", "protocol", "order", "verdict", *IDENTITY)


class Recorded:
    """Evidence by pair id. A verdict speaks of that id's own `response_a`, so pairs are never reordered."""

    unanswered = 0

    def __init__(self, verdicts: Source, experts: Sequence[Expert]) -> None:
        read = read_checked(verdicts, schemas.VERDICTS)
        pair, ids = read.coded["pair"]
        rows = read.frame.assign(**{name: _categories(coded) for name, coded in read.coded.items() if name in _CHOICES})
        require_rows_of(experts, rows)
        self._ids = pd.Series(ids, dtype="str")
        self._judged = JudgedTexts.of(rows, pair, len(ids))
        table = gather(rows, pair, len(ids) + 1, experts)  # one more pair stands for any that has no verdicts
        self._tables = {expert.name: table[:, place] for place, expert in enumerate(experts)}
        self._explained = _explained(rows, pair) if "explanation" in rows else {}

    def about(self, pairs: pd.DataFrame | Sequence[Row], reasons: Reasons) -> Ask:
        where = self.locate(pairs)

        def ask(expert: str, rows: Ints) -> Evidence:
            for row in rows.tolist() if self._explained else ():
                for verdict, text in self._explained.get((expert, int(where[row])), ()):
                    reasons.add(row, expert, verdict, text)
            return Evidence(*self._tables[expert][:, where[rows]])

        return ask

    def locate(self, pairs: pd.DataFrame | Sequence[Row]) -> Ints:
        """Each pair's place among the recorded ones, or −1. It is an error if its texts are not those judged."""
        if isinstance(pairs, pd.DataFrame):
            where = match_ids(pairs["pair"], self._ids, ("the pairs", "the verdicts"))
        elif any(pair.get("pair") is None for pair in pairs):
            raise InputError("Recorded verdicts are found by id, so each pair needs its `pair`.")
        else:
            where = np.array([self._places.get(str(pair["pair"]), -1) for pair in pairs], np.intp)
        if self._judged:
            self._judged.require_same(pairs, where)
        return where

    def load(self) -> None:
        _ = self._places

    def close(self) -> None:
        """There is nothing to free."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {pair: place for place, pair in enumerate(self._ids.tolist())}


def _explained(verdicts: pd.DataFrame, pair: Ints) -> dict[tuple[str, int], list[tuple[str, str]]]:
    """The verdicts that come with reasons, by expert and pair."""
    has_reasons = (verdicts["explanation"].notna() & verdicts["verdict"].notna()).to_numpy()
    rows = verdicts.loc[has_reasons, ["backbone", "protocol", "verdict", "explanation"]].itertuples(index=False)
    explained = defaultdict(list)
    for place, (backbone, protocol, verdict, text) in zip(pair[has_reasons].tolist(), rows, strict=True):
        explained[Setup(backbone, protocol).name, place].append((verdict, text))
    return explained


def _categories(coded: Coded) -> "pd.Categorical":
    """The reader has numbered each column's values already, which spares hashing millions of texts again."""
    return pd.Categorical(coded.labels.to_pylist()).take(coded.codes)
