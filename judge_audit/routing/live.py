"""Asking live judges."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.errors import IncompleteError, InputError
from judge_audit.judges import Limits, Runner, compare
from judge_audit.judges.calls import CAPPED, UNAVAILABLE
from judge_audit.judges.runner import StoreLike
from judge_audit.measure.arrays import Ints
from judge_audit.progress import progress
from judge_audit.routing.binding import seats_for
from judge_audit.routing.cascade import Ask
from judge_audit.routing.evidence import Evidence, gather_rows
from judge_audit.routing.frozen import Expert
from judge_audit.routing.pairs import Row, canonical
from judge_audit.routing.recipe import Seat
from judge_audit.tables import read_verdicts

_CHUNK = 2000


class Live:
    """Evidence from judges. Pairs are put in an order set by content, so a swap makes the same calls."""

    def __init__(self, experts: Sequence[Expert], seats: Sequence[Seat], runner: Runner, owned: bool) -> None:
        self._seats = {expert.name: (expert, seat) for expert, seat in zip(experts, seats, strict=True)}
        self.runner = runner
        self._owned = owned
        self.unanswered = 0
        """Judgments lost to an outage or a cap, which a rerun would fill."""

    def about(self, pairs: pd.DataFrame | Sequence[Row]) -> Ask:
        """For a table, one model is loaded at a time. For plain rows, all stay loaded."""
        if not isinstance(pairs, pd.DataFrame):
            return lambda expert, rows: self._ask(expert, [pairs[row] for row in rows])

        def ask(expert: str, rows: Ints) -> Evidence:
            for judge in {seat.judge for _, seat in self._seats.values()} - {self._seats[expert][1].judge}:
                if self._owned:
                    self.runner.release(judge)
            parts = []
            with progress(f"Asking {expert}", len(rows)) as advance:
                for chunk in np.array_split(rows, -(-len(rows) // _CHUNK)):
                    records: Any = pairs.iloc[chunk].to_dict("records")
                    parts.append(self._ask(expert, records))
                    advance(len(chunk))
            return Evidence(*np.concatenate(parts, axis=1))

        return ask

    async def ask_async(self, expert: str, pairs: Sequence[Row]) -> Evidence:
        ordered, sides = _in_order(pairs)
        runs = await asyncio.gather(*(self.runner.acompare(ordered, **call) for call in self._calls(expert)))
        return self._evidence(expert, runs, sides)

    def load(self) -> None:
        for _, seat in self._seats.values():
            self.runner.load(seat.judge)

    def close(self) -> None:
        if self._owned:
            self.runner.close()

    def _ask(self, expert: str, pairs: Sequence[Row]) -> Evidence:
        ordered, sides = _in_order(pairs)
        return self._evidence(expert, [self.runner.compare(ordered, **call) for call in self._calls(expert)], sides)

    def _calls(self, name: str) -> list[dict[str, Any]]:
        expert, seat = self._seats[name]
        orders = ("ab", "ba")[: expert.orders]
        return [{**vars(seat), "orders": orders, "run": run} for run in range(expert.runs)]

    def _evidence(self, name: str, runs: Sequence[Sequence[Row]], sides: Ints) -> Evidence:
        rows = [row for run in runs for row in run]
        self.unanswered += sum((row["failure"] or "").startswith((CAPPED, UNAVAILABLE)) for row in rows)
        evidence = gather_rows(rows, len(sides), self._seats[name][0])
        return evidence._replace(preference=evidence.preference * sides)


def connect(
    experts: Sequence[Expert],
    *,
    runner: Runner | None = None,
    store: StoreLike = None,
    limits: Limits | None = None,
    **choice: Any,
) -> Live:
    """Judges for these experts. A runner that is handed in is shared, and left open."""
    seats = seats_for(experts, **choice)
    priced = [seat.judge.cost(1, 1) > 0 for seat in seats]
    if (runner.limits if runner else limits or Limits()).max_cost is not None and not any(priced):
        raise InputError("A cap on cost needs judges with prices. Give them in a --recipe, or use --max-calls.")
    # A judge that has no price of its own reports a cost of zero, so the price from the dev pairs stands in.
    experts = [
        each.model_copy(update={"metered": each.metered and known}) for each, known in zip(experts, priced, strict=True)
    ]
    return Live(experts, seats, runner or Runner(store, limits), owned=runner is None)


def ask_everyone(
    pairs: pd.DataFrame,
    seats: Sequence[Seat],
    store: StoreLike = None,
    limits: Limits | None = None,
    runs: int = 1,
) -> pd.DataFrame:
    """A verdicts table from every seat, with one model loaded at a time. The caps hold for all together."""
    tables, limits = [], limits or Limits()
    for judge in dict.fromkeys(seat.judge for seat in seats):
        protocols = [seat.protocol for seat in seats if seat.judge == judge]
        judged = compare(pairs, judge, protocols=protocols, repeats=runs, store=store, limits=limits)
        if not judged.complete:
            raise IncompleteError(" ".join([*judged.summary(), "Run the same command again to go on."]))
        tables.append(judged.table)
        left = {"max_calls": judged.spent.calls, "max_cost": judged.spent.cost}
        caps = {name: max(cap - used, 0) for name, used in left.items() if (cap := getattr(limits, name))}
        limits = limits.model_copy(update=caps)
    return read_verdicts(pd.concat(tables))


def _in_order(pairs: Sequence[Row]) -> tuple[list[Row], Ints]:
    ordered, sides = zip(*map(canonical, pairs), strict=True)
    return [{**pair, "pair": place} for place, pair in enumerate(ordered)], np.array(sides)
