"""`route apply`: a whole table of pairs through a router."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.report import count
from judge_audit.routing.cascade import DECISIONS, WITHOUT_FULL_EVIDENCE
from judge_audit.routing.router import Router
from judge_audit.tables import OutputTable, Source, paths_of, read_table, schemas
from judge_audit.tables.digests import DIGEST

DECIDED = OutputTable(
    "route apply",
    columns=("pair", "decision", "p_a", "calls", "cost", "reason"),
    optional=(DIGEST,),
    key=("pair",),
    finished=lambda rows: ~rows["reason"].str.startswith(WITHOUT_FULL_EVIDENCE),
)


@dataclass(frozen=True, eq=False)
class Decisions:
    """A router's decisions, one row a pair: pair, decision, p_a, calls, cost and reason."""

    table: pd.DataFrame = field(repr=False)
    fingerprint: str
    """Of the router."""
    complete: bool = True
    """False where an outage or a cap left pairs that a rerun could decide."""
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    def summary(self) -> list[str]:
        """The run in a few sentences."""
        table, counts = self.table, self.table["decision"].value_counts()
        shares = ", ".join(
            f"{counts[name]:,} {name}" for name in ("a", *DECISIONS[:2], *DECISIONS[3:]) if name in counts
        )
        lines = [
            f"{count(len(table), 'pair')}: {shares or 'nothing to decide'}.",
            f"{count(int(table['calls'].sum()), 'call')}, costing {table['cost'].sum():,.6g}.",
        ]
        undecided = table.loc[table["decision"].isin(DECISIONS[3:]), "reason"].value_counts()
        return lines + [f"{rows:,} undecided: {reason}." for reason, rows in undecided.head(8).items()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table. It replaces only earlier decisions, and none that had more evidence on these pairs."""
        DECIDED.save(self.table, path, self.inputs)


def apply_router(
    router: Router | str | os.PathLike[str], pairs: Source, verdicts: "Source | None" = None, **live: Any
) -> Decisions:
    """Decide each pair from recorded `verdicts`, or by calling judges. `live` is as in `Router.using`."""
    given, frame = Router.load(router), read_table(pairs, schemas.PAIRS)
    used = given.using(verdicts, **live) if verdicts is not None or live or not given.connected else given
    try:
        before = used.source.unanswered
        table = used.decide(frame)
    finally:
        if used is not given:
            used.close()
    closed = given.certificate and not given.certificate.passed
    if verdicts is not None and not closed and table["p_a"].isna().any() and not table["calls"].any():
        raise InputError(f"No pair has a verdict. The pairs have ids such as {listing(frame['pair'], 3)}.")
    inputs = given.inputs + paths_of(pairs, verdicts)
    return Decisions(table, given.fingerprint, used.source.unanswered == before, inputs)
