"""Live judges: binding them to a router's experts, and asking them."""

import asyncio
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from judge_audit.errors import IncompleteError, InputError, listing
from judge_audit.judges import Judge, Limits, Protocol, Runner, compare
from judge_audit.judges.calls import CAPPED, UNAVAILABLE
from judge_audit.judges.runner import ProtocolLike, StoreLike
from judge_audit.judges.runs import JudgeLike
from judge_audit.measure.arrays import Ints
from judge_audit.progress import progress
from judge_audit.routing.cascade import Ask
from judge_audit.routing.evidence import BOUND, Evidence, gather_rows, require_same
from judge_audit.routing.frozen import Expert
from judge_audit.routing.pairs import Row, canonical
from judge_audit.routing.recipe import Lineup, Seat, placed
from judge_audit.tables import read_verdicts

_CHUNK = 2000
_SHIPPED = ("direct", "stepwise", "reference")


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
    return Live(experts, seats, runner or Runner(store, limits), owned=runner is None)


def seats_for(
    experts: Sequence[Expert],
    *,
    judges: Sequence[JudgeLike] = (),
    protocols: Sequence[ProtocolLike] = (),
    recipe: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> list[Seat]:
    """Each expert's judge: the one given under its name, or else the frozen one. A mismatch is an error."""
    given = Lineup.load(recipe).seats if recipe else ()
    named = {judge.label: judge for judge in [*(seat.judge for seat in given), *map(_judge, judges)]}
    if named and not named.keys() & {expert.backbone for expert in experts}:
        wanted = listing(sorted({expert.backbone for expert in experts}))
        raise InputError(f"The router asks {wanted}, but the judges given are named {listing(named)}.")
    templates = {each.name: each for each in [*(seat.protocol for seat in given), *map(Protocol.load, protocols)]}
    chosen = tuple(
        Seat(
            named.get(each.backbone) or _frozen_judge(each),
            templates.get(each.protocol) or _frozen_protocol(each),
        )
        for each in experts
    )
    seats = placed(chosen, settings)
    for expert, seat in zip(experts, seats, strict=True):
        _require_match(expert, seat)
    return seats


def new_seats(judges: Sequence[JudgeLike], protocols: Sequence[ProtocolLike]) -> tuple[Seat, ...]:
    return tuple(Seat(_judge(judge), Protocol.load(each)) for judge in judges for each in protocols)


def bound(expert: Expert, seat: Seat) -> Expert:
    """The expert with its judge and template frozen in, which must be those that gave its verdicts."""
    _require_match(expert, seat)
    shipped = seat.protocol.name in _SHIPPED and seat.protocol == Protocol.load(seat.protocol.name)
    frozen = {
        "judge": seat.judge.model_dump(mode="json", exclude_defaults=True),
        "templates": None if shipped else seat.protocol.model_dump(mode="json", exclude={"rate"}),
        "bound_to": expert.bound_to | _identity(seat),
    }
    return expert.model_copy(update=frozen)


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


def _judge(given: JudgeLike) -> Judge:
    if isinstance(given, Judge):
        return given
    return Judge.from_function(given) if callable(given) else Judge(model=given)


def _frozen_judge(expert: Expert) -> Judge:
    if expert.judge:
        judge = Judge(**expert.judge)
    elif {"model", "template"} <= expert.bound_to.keys():
        commits = [each for each in expert.bound_to.get("revision", ()) if re.fullmatch("[0-9a-f]{40}", each)]
        judge = Judge(model=expert.bound_to["model"][0], name=expert.backbone, revision=max(commits, default=None))
    else:
        raise InputError(
            f"The verdicts of {expert.name} recorded no model and template, so the router cannot call it. "
            "Give recorded verdicts with --verdicts, or name the judge that gave them in a --recipe."
        )
    if judge.engine == "function":
        raise InputError(f"{expert.backbone} is a Python function. Pass it in: router.using(judges=[...]).")
    return judge


def _frozen_protocol(expert: Expert) -> Protocol:
    if expert.templates:
        return Protocol(**expert.templates)
    if expert.protocol not in _SHIPPED:
        raise InputError(f"The router does not hold the protocol {expert.protocol}. Name its file in a --recipe.")
    return Protocol.load(expert.protocol)


def _identity(seat: Seat) -> dict[str, tuple[str, ...]]:
    """All that is known before a call. The engine plays no part, so a model can move behind a server."""
    judge = seat.judge
    known = judge.model, judge.revision, seat.protocol.version(), judge.decoding
    return {setting: (value,) for setting, value in zip(BOUND, known, strict=True) if value}


def _require_match(expert: Expert, seat: Seat) -> None:
    for setting, (value,) in _identity(seat).items():
        require_same(expert, setting, value)


def _in_order(pairs: Sequence[Row]) -> tuple[list[Row], Ints]:
    ordered, sides = zip(*map(canonical, pairs), strict=True)
    return [{**pair, "pair": place} for place, pair in enumerate(ordered)], np.array(sides)
