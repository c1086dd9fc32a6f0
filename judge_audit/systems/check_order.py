"""Which systems are ahead of which?"""

from collections.abc import Iterator

import numpy as np

from judge_audit.report import Block, Check, Finding, Grid, count
from judge_audit.report.words import records
from judge_audit.systems.check_scores import within
from judge_audit.systems.means import BY_JUDGES
from judge_audit.systems.scores import Scores
from judge_audit.systems.wording import gap_in_words, leading, what_is_short


def check(scores: Scores) -> Check:
    differences = scores.differences
    return Check(
        "Differences between systems",
        list(_findings(scores)),
        tables={"differences": differences},
        evidence=lambda: _neighbours(scores),
    )


def _findings(scores: Scores) -> Iterator[Finding]:
    rows = leading(scores.differences)
    if rows.empty:
        return
    tally, still_open = rows["order"].value_counts(), rows[rows["order"] == "open"]
    by_judges = bool((rows["basis"] == BY_JUDGES).all()) and not scores.labels_only
    detail = (
        f"Of {count(len(rows), 'pair')} of systems: {tally.get('ahead', 0):,} in a settled order, "
        f"{tally.get('level', 0):,} level to {within(scores)}, and {len(still_open):,} open."
    )
    if len(still_open):
        short = what_is_short(still_open, "settle the whole order, if the gaps stay as they are")
        yield Finding(f"The order is open{', by the judges alone' * by_judges}.", f"{detail} {short}", check="order")
    elif (rows["basis"] == BY_JUDGES).any():
        yield Finding("Enough prompts for the judges' own order of the systems.", detail, check="order")
    else:
        yield Finding("Enough labels for the order of the systems.", detail, "good", "order")


def _neighbours(scores: Scores) -> Iterator[Block]:
    """Each system against the next in order."""
    rows = leading(scores.differences).dropna(subset="estimate")
    if rows.empty or (scores.compare and len(scores.pool.systems) == 2):  # the comparison has shown it
        return
    by_system = rows.groupby(["dimension", "system"])["estimate"]
    ahead_of = by_system.transform("size")[by_system.idxmin()]
    rows = rows.loc[ahead_of.index[np.argsort(-ahead_of.to_numpy(), kind="stable")]]
    rows = rows.sort_values("dimension", kind="stable")
    table = rows[["dimension"] * (rows["dimension"].nunique() > 1) + ["system"]].assign(next=rows["other"])
    table["lead"] = [gap_in_words(scores.pool, r.dimension, r.estimate, r.low, r.high) for r in records(rows)]
    table["judges alone"] = [gap_in_words(scores.pool, row.dimension, row.judges) for row in records(rows)]
    table["order"] = rows["order"]
    if (rows["short"] != "").any():
        table["needs more"] = rows["short"]
    caption = "Each system against the next"
    caption += ", in the win rates against all other models that the ratings imply" * (scores.board is not None)
    caption += (
        f". The order can be stricter than the interval shown, since it holds for all systems"
        f"{' and all looks' * bool(scores.standard.looks)} at once. differences.csv has every two systems."
    )
    yield Grid(table, caption)
