"""`route apply`: a whole table of pairs through a router."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.report import Finding, Result, count
from judge_audit.routing.cascade import DECISIONS, WITHOUT_FULL_EVIDENCE
from judge_audit.routing.connection import Connection, LiveOptions
from judge_audit.routing.router import Router
from judge_audit.tables import OutputTable, Source, paths_of, read_table, schemas
from judge_audit.tables.digests import DIGEST

DECIDED = OutputTable(
    "route apply",
    columns=("pair", "decision", "p_a", "calls", "cost", "reason"),
    optional=(DIGEST, "explanation"),
    key=("pair",),
    finished=lambda rows: ~rows["reason"].str.startswith(WITHOUT_FULL_EVIDENCE),
)


@dataclass(frozen=True, eq=False, repr=False)
class Decisions(Result):
    """A router's decisions: pair, decision, p_a, calls, cost, reason, text_digest and any explanation."""

    table: pd.DataFrame = field(repr=False)
    fingerprint: str
    """The fingerprint of the router that decided."""
    complete: bool = True
    """False where an outage or a cap left pairs that a rerun could decide."""
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    def title(self) -> str:
        counts = self.table["decision"].value_counts()
        shares = ", ".join(f"{counts[name]:,} {name}" for name in DECISIONS if name in counts)
        return f"{count(len(self.table), 'pair')}: {shares or 'nothing to decide'}."

    def findings(self) -> Sequence[Finding]:
        table = self.table
        spent = f"{count(int(table['calls'].sum()), 'call')}, costing {table['cost'].sum():,.6g}."
        undecided = table.loc[table["decision"].isin(["abstain", "error"]), "reason"].value_counts().head(8)
        return [
            Finding(spent, check="cost"),
            *(Finding(f"{rows:,} undecided: {reason}.", check="undecided") for reason, rows in undecided.items()),
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table. It replaces only earlier decisions, and none that had more evidence on these pairs."""
        DECIDED.save(self.table, path, self.inputs)


def apply_router(
    router: Router | str | os.PathLike[str],
    pairs: Source,
    verdicts: "Source | None" = None,
    **live: Unpack[LiveOptions],
) -> Decisions:
    """Decide each pair from recorded `verdicts`, or by calling judges. `live` is as in `Router.using`."""
    connection = Connection.of(live)
    given, frame = Router.load(router), read_table(pairs, schemas.PAIRS)
    used = given.connect(verdicts, connection) if verdicts is not None or live or not given.connected else given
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
