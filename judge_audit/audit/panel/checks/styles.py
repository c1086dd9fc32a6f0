"""Does a rater keep to the middle or to one end of the scale, or let one impression colour all dimensions?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.panel.checks.raters import rater_table
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Check, Finding
from judge_audit.report.words import records


def check(panel: Panel) -> Check:
    raters = panel.measured(rater_table)
    lacks_halo = raters["halo"].isna().all() and any(each.is_graded for each in panel.judgments.outcomes.values())
    no_halo = {"halo": "It needs two dimensions, rated on the same items."} if lacks_halo else {}
    return Check("Raters", list(_findings(panel, raters)), not_checked=no_halo)


def _findings(panel: Panel, raters: pd.DataFrame) -> Iterator[Finding]:
    peer = "human" if len(panel.judgments.human_ratings) else "judge"
    if len(narrow := raters[raters["narrow"]]):
        spreads = listing(f"{row.spread:.0%} for {row.rater}" for row in records(narrow))
        yield Finding(
            f"Little of the scale is used by {listing(narrow['rater'])}.",
            f"The spread of scores, against a typical {peer}'s, is {spreads}.",
            check="narrow_range",
        )
    if len(halo := raters[raters["halo_effect"]]):
        figures = listing(f"{row.halo:.2f} for {row.rater}" for row in records(halo))
        detail = f"One impression colours every dimension. The correlation between dimensions is {figures}."
        yield Finding(f"Halo effect: {listing(halo['rater'])}.", detail, check="halo")
    if len(extreme := raters[raters["extreme"]]):
        detail = "Their severity is a finite stand-in, flagged as extreme."
        yield Finding(
            f"Only top or only bottom scores from {listing(extreme['rater'])}.", detail, check="extreme_scores"
        )
