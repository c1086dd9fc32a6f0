"""How often does one human's vote match another's, and a judge's?"""

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import MOST_ROWS, Comparisons
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import ratio, sums_by
from judge_audit.report import Check, Grid, readable


def check(compared: Comparisons) -> Check:
    table = compared.measured(vote_agreement)
    if table.empty:
        why = "It needs 20 pairs with two human votes for a side."
        return Check("Accuracy", figures={"votes": table}, not_checked={"human–human agreement": why})
    caption = "Agreement with one human's vote, on the pairs where two people or more voted for a side."
    shown = readable(table[table["pairs"] > 0], {"agreement": ".1%"})
    return Check("Accuracy", figures={"votes": table}, evidence=lambda: [Grid(shown, caption, most_rows=MOST_ROWS)])


def vote_agreement(compared: Comparisons) -> pd.DataFrame:
    """A row for another human, and then one for each judge, on the pairs with two votes for a side."""
    judgments = compared.judgments
    votes = judgments.items.get("human_votes", pd.Series(dtype=object)).explode().dropna()
    sides, pair = PREFERENCE.encode(votes), votes.index.to_numpy(int)
    cast, net = (sums_by(pair, values, len(judgments.units)) for values in (np.abs(sides), sides))
    if (cast > 1).sum() < LEAST_UNITS:
        return pd.DataFrame()
    among_humans = (1 + ratio(net**2 - cast, cast * (cast - 1))) / 2
    with_one_human = (1 + judgments.decision * np.where(cast > 1, ratio(net, cast), np.nan)[:, None]) / 2
    values = np.c_[among_humans, with_one_human]
    names = pd.concat([pd.DataFrame({"backbone": ["another human"], "protocol": ""}), compared.judges])
    return names.assign(pairs=(~np.isnan(values)).sum(0), **compared.share("agreement", values)).reset_index(drop=True)
