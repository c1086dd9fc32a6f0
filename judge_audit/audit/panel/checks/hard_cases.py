"""Which units are the clearest examples of what judges find hard?"""

from collections.abc import Iterator

from judge_audit.audit.hardness.contrast import comparable
from judge_audit.audit.panel.panel import Panel
from judge_audit.errors import listing
from judge_audit.report import Block, Card, Cards, Check

_CASES = 8


def check(panel: Panel) -> Check:
    return Check("Hard cases", evidence=lambda: _evidence(panel))


def _evidence(panel: Panel) -> Iterator[Block]:
    judgments, units = panel.judgments, panel.hardness.units
    if "llm" not in panel.hardness.measured:
        return
    measured = panel.hardness.measured
    paired = len(measured) == 2 and comparable(*measured.values())
    hard = units["llm_hard"] & ~units["human_hard"] if paired else units["llm_hard"]
    distance = units["llm_hardness"] - (units["human_hardness"] if paired else 0)
    ranked = units.loc[distance[hard.fillna(False)].sort_values(ascending=False).index].drop_duplicates("item")
    chosen = ranked.groupby("dimension").cumcount().sort_values(kind="stable").index[:_CASES]
    if not len(chosen):
        return
    kind = "human-easy, LLM-hard units" if paired else "units that are hardest for the judges"
    yield f"The clearest of the {kind}, from each dimension in turn. units.csv lists them all."
    cards = []
    for unit in chosen:
        item = judgments.items.iloc[judgments.item_row[unit]]
        facts = [
            f"{who}: {listing(scores['rater'].astype('str') + scores['score'].map(' {:.3g}'.format), 20)}."
            for who, rows in (("Humans", judgments.human_ratings), ("Judges", judgments.judge_ratings))
            if len(scores := rows[rows["unit"] == unit].sort_values("score"))
        ]
        texts = {name.capitalize(): text[:6000] for name, text in item.filter(["output", "source"]).dropna().items()}
        cards.append(Card(f"{units['dimension'][unit]} · {item['item']}", " ".join(facts), texts))
    yield Cards(cards)
