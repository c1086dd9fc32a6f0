"""Does a verdict depend on which response is shown first?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.pairs.comparisons import MATERIAL, Comparisons, grid
from judge_audit.report import Block, Check, Details, Finding


def check(compared: Comparisons) -> Check:
    merged = compared.judgments.merged
    flip_rate, first_wins = (
        compared.share("flip_rate", merged.flipped.T),
        compared.share("first_wins", (1 + merged.lean.T) / 2),
    )
    table = compared.table(flip_rate | first_wins)
    if table["flip_rate"].isna().all():
        return Check(
            "Bias", not_checked={"position bias": "It needs verdicts in both orders, recorded apart."}, columns=table
        )
    return Check("Bias", list(_findings(compared, table)), evidence=lambda: _evidence(compared, table), columns=table)


def _findings(compared: Comparisons, table: pd.DataFrame) -> Iterator[Finding]:
    leaning = (table["first_wins_low"] > 0.5 + MATERIAL) | (table["first_wins_high"] < 0.5 - MATERIAL)
    if leaning.any():
        who, figures = compared.furthest(table["first_wins"][leaning], ".0%", neutral=0.5)
        detail = f"The response shown first wins {figures}. Always ask in both orders."
        yield Finding(f"Position bias: {who}.", detail, "warning")


def _evidence(compared: Comparisons, table: pd.DataFrame) -> Iterator[Block]:
    yield from compared.plot(table, "flip_rate", "Verdicts that change with the order.", "flip rate (%)", 0)
    yield from compared.plot(table, "first_wins", "Position bias.", "wins of the response shown first (%)", 50)
    yield Details("Position: every backbone and protocol", [grid(table, ["flip_rate", "first_wins"])])
