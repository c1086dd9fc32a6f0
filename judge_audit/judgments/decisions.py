"""A router's decisions on pairs, as `route apply` writes them."""

import pandas as pd

from judge_audit.errors import InputError, option
from judge_audit.tables import Source, read_table, read_verdicts
from judge_audit.tables.digests import DIGEST
from judge_audit.tables.schemas import SIDES, Column, Schema

DECISIONS = Schema(
    "decisions",
    ("pair",),
    (
        Column("pair", required=True),
        Column("decision", required=True, choices=(*SIDES, "abstain", "error")),
        Column("p_a", "number", bounds=(0, 1)),
        Column(DIGEST),
    ),
)


def read_verdicts_or_decisions(verdicts: "Source | None", decisions: "Source | None") -> pd.DataFrame | None:
    """A verdicts table from either. The router is one judge, whose abstentions and errors are failed judgments."""
    if verdicts is not None and decisions is not None:
        raise InputError(f"Give {option('verdicts')} or {option('decisions')}, not both.")
    if decisions is None:
        return None if verdicts is None else read_verdicts(verdicts)
    decided = read_table(decisions, DECISIONS)
    verdict = decided["decision"].where(decided["decision"].isin(SIDES))
    return read_verdicts(
        decided.filter(["pair", "p_a", DIGEST]).assign(backbone="router", order="both", verdict=verdict)
    )
