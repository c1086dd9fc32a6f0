"""Do the scores and the items table leave anything to measure?"""

from collections.abc import Iterator

from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import LEAST_SOURCES
from judge_audit.errors import listing
from judge_audit.judgments import RatingJudgments
from judge_audit.report import Check, Finding, count


def check(panel: Panel) -> Check:
    return Check("The data", list(_findings(panel.judgments)))


def _findings(judgments: RatingJudgments) -> Iterator[Finding]:
    scores, unlisted = judgments.ratings["score"], judgments.unlisted
    if scores.nunique() == 1:
        detail = "Nothing tells the items or the raters apart, so nothing can be measured."
        yield Finding(f"Every score is the same: {scores.iloc[0]:g}.", detail, "bad", "constant_scores")
    if unlisted:
        detail = f"Such as {listing(unlisted, 3)}. They have no text, and only the ratings can give their source."
        yield Finding(
            f"The items table lacks {count(len(unlisted), 'rated item')}.", detail, "warning", "unlisted_items"
        )
    sources, items = judgments.items["source_id"].nunique(), len(judgments.items)
    if sources < LEAST_SOURCES <= items and judgments.items["source_id"].isin(judgments.items["item"]).all():
        detail = (
            "Items with the same `source` text count as one source. If that text is only an instruction or the name "
            "of a data set, give the items a `source_id` column."
        )
        yield Finding(
            f"The {items:,} items come from only {count(sources, 'source')}.", detail, "warning", "few_sources"
        )
