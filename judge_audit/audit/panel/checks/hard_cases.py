"""Which units are the clearest examples of what humans find easy and judges hard?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.hardness.contrast import comparable
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Block, Card, Cards, Check, Details

_CASES = 8


def check(panel: Panel) -> Check:
    hard, judgments = panel.misses.hard, panel.judgments
    known = ~np.isnan(hard)
    rate = float(np.average(hard[known], weights=judgments.weight[known])) if known.any() else np.nan
    return Check(
        "Hard cases",
        figures={"hard_cases": {"definition": panel.hard_cases, "missed": int(np.nansum(hard)), "share": rate}},
        tables={"units": panel.hardness.units.join(panel.misses.columns())},
        evidence=lambda: _evidence(panel, rate),
    )


def _evidence(panel: Panel, rate: float) -> Iterator[Block]:
    judgments = panel.judgments
    if "output" not in judgments.items and np.isnan(rate):
        return
    if panel.hard_cases == "missed" and not np.isnan(rate):
        misses = panel.misses
        distance = pd.Series(misses.miss)[misses.hard == 1]
        words = (
            f"On {rate:.1%} of the labelled units the humans do not differ, and the judges miss them: at least half "
            "are wrong or, on a scale, their mean is a quarter of it away once their severity is taken out."
        )
    else:
        words, distance = _by_residuals(panel)
    if not len(distance):
        return
    yield f"{words} units.csv marks them all."
    ranked = judgments.units.loc[distance.sort_values(ascending=False, kind="stable").index].drop_duplicates("item")
    chosen = ranked.groupby("dimension").cumcount().sort_values(kind="stable").index[:_CASES]
    if "output" in judgments.items:
        yield Details("The clearest, from each dimension in turn", [Cards([_card(panel, unit) for unit in chosen])])


def _by_residuals(panel: Panel) -> tuple[str, pd.Series]:
    measured, units = panel.hardness.measured, panel.hardness.units
    if "llm" not in measured:
        return "", pd.Series()
    if len(measured) == 2 and comparable(*measured.values()):
        hard = (units["llm_hard"] & ~units["human_hard"]).fillna(False)
        words = "A hard case has residuals above the median for the judges, and not for the humans."
        return words, (units["llm_hardness"] - units["human_hardness"])[hard]
    return "The units that are hardest for the judges have the largest residuals.", units["llm_hardness"].dropna()


def _card(panel: Panel, unit: int) -> Card:
    judgments = panel.as_given
    item, dimension = judgments.items.iloc[judgments.item_row[unit]], judgments.units["dimension"][unit]
    facts = []
    for who, rows in (("Humans", judgments.human_ratings), ("Judges", judgments.judge_ratings)):
        if len(own := rows[rows["unit"] == unit].sort_values("score")):
            scores = judgments.outcomes[dimension].written(own["score"].to_numpy())
            shown = (score if isinstance(score, str) else f"{score:.3g}" for score in scores)
            facts.append(f"{who}: {listing(map('{} {}'.format, own['rater'], shown), 20)}.")
    texts = {name.capitalize(): text[:6000] for name, text in item.filter(["output", "source"]).dropna().items()}
    return Card(f"{dimension} · {item['item']}", " ".join(facts), texts)
