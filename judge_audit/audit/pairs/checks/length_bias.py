"""Does a judge pick the longer or the shorter response more often than humans do?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import MATERIAL, Comparisons, grid, without_ties
from judge_audit.report import Block, Check, Details, Finding


def check(compared: Comparisons) -> Check:
    judgments = compared.judgments
    length_a, length_b = (judgments.items[side].str.len().to_numpy(float) for side in ("response_a", "response_b"))
    longer = np.sign(length_a - length_b)[:, None]
    longer_wins = compared.average((1 + judgments.decision * without_ties(longer)) / 2)
    table = compared.table(
        {**compared.signed_share("longer_excess", compared.excess(longer)), "longer_wins": longer_wins}
    )
    if table["longer_excess"].isna().all():
        why = "It needs 20 labelled pairs whose responses differ in length."
        return Check("Bias", not_checked={"length bias": why}, columns=table)
    return Check("Bias", list(_findings(compared, table)), evidence=lambda: _evidence(compared, table), columns=table)


def _findings(compared: Comparisons, table: pd.DataFrame) -> Iterator[Finding]:
    toward_longer = (table["longer_excess_low"] > MATERIAL) & (table["longer_wins"] > 0.5)
    toward_shorter = (table["longer_excess_high"] < -MATERIAL) & (table["longer_wins"] < 0.5)
    if (biased := toward_longer | toward_shorter).any():
        who, figures = compared.furthest(table["longer_excess"][biased], "+.0%")
        yield Finding(
            f"Length bias: {who}.", f"The longer response's wins, less the humans' share: {figures}.", "warning"
        )


def _evidence(compared: Comparisons, table: pd.DataFrame) -> Iterator[Block]:
    yield from compared.plot(table, "longer_excess", "Length bias.", "longer one's wins, less humans' (points)", 0)
    yield Details("Length: every backbone and protocol", [grid(table, ["longer_excess", "longer_wins"])])
