"""`route apply`: a whole table of pairs or items through a router."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.report import Finding, Result, count
from judge_audit.routing.cascade import UNDECIDED
from judge_audit.routing.connection import Connection, LiveOptions
from judge_audit.routing.router import Router
from judge_audit.routing.subjects import ITEMS, PAIRS
from judge_audit.tables import Source, paths_of

_PASS_FAIL = {"1": "passed", "0": "failed"}
_MOST_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Decisions(Result):
    """What `apply_router` gives: a `table` with a router's decision on each unit.

    For pairs it has pair, decision, p_a, calls, cost, reason, text_digest and any explanation. For items it has item,
    dimension and score in place of pair and p_a.
    """

    table: pd.DataFrame = field(repr=False)
    fingerprint: str
    """The fingerprint of the router that decided."""
    complete: bool = True
    """False where an outage or a cap left units that a rerun could decide."""
    inputs: tuple[Path, ...] = field(default=(), repr=False)
    is_replay: bool = False
    """Whether it read recorded judgments, and called no judge."""
    is_pass_fail: bool = False

    def title(self) -> str:
        counts = self.table["decision"].value_counts()
        labels = counts.drop(list(UNDECIDED), errors="ignore").sort_index()
        if "pair" in self.table:
            shares = [f"{rows:,} {name}" for name, rows in labels.items()]
        elif self.is_pass_fail:
            shares = [f"{rows:,} {_PASS_FAIL.get(str(name), name)}" for name, rows in labels.items()]
        elif len(labels) <= _MOST_SHOWN:
            shares = [f"{rows:,} rated {name}" for name, rows in labels.items()]
        else:
            shares = [f"{labels.sum():,} rated"]
        shares += [f"{counts[name]:,} {name}" for name in UNDECIDED if name in counts]
        units = count(len(self.table), "pair" if "pair" in self.table else "unit")
        return f"{units}: {', '.join(shares) or 'nothing to decide'}."

    def findings(self) -> Sequence[Finding]:
        table = self.table
        spent = f"{count(int(table['calls'].sum()), 'call')}, costing {table['cost'].sum():,.6g}."
        if self.is_replay:
            spent = f"No judge was called. Live, it would take {spent}"
        undecided = table.loc[table["decision"].isin(UNDECIDED), "reason"].value_counts().head(8)
        return [
            Finding(spent, check="cost"),
            *(Finding(f"{rows:,} undecided: {reason}.", check="undecided") for reason, rows in undecided.items()),
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table. It replaces only earlier decisions, and never those that rest on more judges' answers."""
        (PAIRS if "pair" in self.table else ITEMS).output.save(self.table, path, self.inputs)


def apply_router(
    router: Router | str | os.PathLike[str],
    pairs: "Source | None" = None,
    verdicts: "Source | None" = None,
    *,
    items: "Source | None" = None,
    ratings: "Source | None" = None,
    **live: Unpack[LiveOptions],
) -> Decisions:
    """Decide each pair or item, from recorded judgments or by calling judges.

    Args:
        router: A router, or its file.
        pairs: The pairs to decide.
        verdicts: The judges' recorded verdicts on them. Without these, the judges are called.
        items, ratings: The same two for a router of ratings.
        live: How to reach the judges, as in `Router.using`.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(200)
    >>> router = ja.fit_router(verdicts, pairs=pairs[:150])
    >>> decisions = ja.apply_router(router, pairs[150:], verdicts)
    >>> sorted(set(decisions.table["decision"]))
    ['a', 'b']
    """
    given = Router.load(router)
    subject = given.subject
    units, judged = one_table(pairs, items), subject.recorded(verdicts, ratings)
    frame = subject.read(units)
    with connected(given, judged, live) as used:
        before = used.source.unanswered
        table = used.decide(frame)
    closed = given.certificate and not given.certificate.passed
    if judged is not None and not closed and table[subject.figure].isna().any() and not table["calls"].any():
        ids = listing(frame[subject.key], 3)
        raise InputError(f"No {subject.key} has a {subject.judged[:-1]}. The {subject.key}s have ids such as {ids}.")
    inputs = given.inputs + paths_of(units, judged)
    is_pass_fail = all(route.outcome.has_failures for route in given.frozen.routes)
    is_complete = used.source.unanswered == before
    return Decisions(table, given.fingerprint, is_complete, inputs, judged is not None, is_pass_fail)


def connected(router: Router, judged: "Source | None", live: LiveOptions) -> AbstractContextManager[Router]:
    """The router on these judgments or judges, and closed afterward, unless it has its own and none are given."""
    if judged is None and not live and router.connected:
        return nullcontext(router)
    return router.connect(judged, Connection.of(live))


def one_table(pairs: "Source | None", items: "Source | None") -> Source:
    if (table := items if pairs is None else pairs) is None or (pairs is not None and items is not None):
        raise InputError(f"Give either {option('pairs')} or {option('items')}.")
    return table
