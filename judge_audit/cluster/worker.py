"""What runs on a Ray worker: one engine, kept loaded from part to part."""

import json
import socket
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from judge_audit.cluster.parts import ROW, read_part, write_part
from judge_audit.errors import IncompleteError, InputError, JudgeAuditError, option
from judge_audit.judges import Limits, Runner

_TRIES = 3


class Done(NamedTuple):
    """One part's rows, and whether a rerun would add nothing to them."""

    table: pd.DataFrame
    complete: bool


Work: TypeAlias = Callable[[pd.DataFrame], Done]


@dataclass(frozen=True)
class Pass:
    """One pass over the input. `start` runs once on each worker, and gives the function of a part."""

    name: str
    identity: object
    """All that decides its rows, as JSON. Stored results are used again only while it stays the same."""
    start: Callable[[Runner], Work]
    gpus: int
    """Each worker takes this many, where the cluster has any."""
    waits_for_gpus: bool = False
    """Whether to ask a cluster that has none yet, since it may start machines on demand."""


@dataclass(frozen=True)
class Orders:
    stage: Pass
    inputs: Path
    results: Path
    store: str
    limits: Limits
    """These hold one worker's share of any caps."""
    workers: int
    tally: Path
    """An empty folder in which workers count their own starts, and their tries at each part."""
    driver: str
    """Its host name."""


def result_of(results: Path, part: str, complete: bool = True) -> Path:
    return results / (part if complete else f"incomplete-{part}")


class Worker:
    """Takes a part's name, writes its result, and reports what it spent or why it could not."""

    def __init__(self, orders: Orders) -> None:
        self._orders = orders

    def __call__(self, task: dict[str, Any]) -> dict[str, str]:
        try:
            return {"report": json.dumps({"spent": self._judge(str(task["part"]))})}
        except JudgeAuditError as error:  # through Ray it would reach the user as a traceback
            return {"report": json.dumps({"error": str(error), "status": error.exit_status})}

    def _judge(self, part: str) -> dict[str, float]:
        orders = self._orders
        if not (orders.inputs / part).exists():
            raise InputError(
                f"{socket.gethostname()} cannot see {orders.inputs}. "
                f"Put {option('out')} on a disk that all nodes share."
            )
        if _turn(orders.tally, part) >= _TRIES:
            raise IncompleteError(
                f"{_TRIES} workers died on {orders.inputs / part}, perhaps for want of memory. "
                "Run the same command again to go on."
            )
        rows, before = read_part(orders.inputs / part), self._runner.spent
        table, complete = self._work(rows.drop(columns=ROW))
        key = rows.columns[0]
        table[ROW] = rows[ROW].to_numpy()[pd.Index(rows[key]).get_indexer(pd.Index(table[key]))]
        write_part(table, result_of(orders.results, part, complete))
        return asdict(self._runner.spent - before)

    @cached_property
    def _runner(self) -> Runner:
        store, limits = self._orders.store, self._orders.limits
        if _turn(self._orders.tally, "worker") >= self._orders.workers:
            # Nobody knows how much of its share the worker that was lost had spent.
            limits = limits.model_copy(update=dict.fromkeys(caps(limits), 0))
        if not store.startswith("postgres") and socket.gethostname() != self._orders.driver:
            # SQLite cannot be shared between machines, so each keeps its own.
            store = str(Path(tempfile.mkdtemp(prefix="judge-audit-"), "store.sqlite"))
        return Runner(store, limits)

    @cached_property
    def _work(self) -> Work:
        return self._orders.stage.start(self._runner)


def caps(limits: Limits) -> dict[str, Any]:
    return limits.model_dump(include={"max_calls", "max_cost"}, exclude_none=True)


def _turn(folder: Path, name: str) -> int:
    """How many have taken a turn under this name before, in any process."""
    turn = 0
    while True:
        try:
            (folder / f"{name}-{turn}").touch(exist_ok=False)
        except FileExistsError:
            turn += 1
        else:
            return turn
