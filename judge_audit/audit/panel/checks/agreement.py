"""Which judges agree with the humans well enough to be trusted?"""

from collections.abc import Iterator

import pandas as pd

from judge_audit.audit.panel.checks.human_agreement import human_agreement
from judge_audit.audit.panel.checks.statuses import pooled_statuses, statuses
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.audit.recall import lowest_in_words, recall_in_words
from judge_audit.audit.rule import rule_in_words
from judge_audit.errors import listing
from judge_audit.report import Block, Check, Details, Finding, Grid, readable, with_interval
from judge_audit.report.words import records

_MOST_DIMENSIONS = 12
_MOST_PLOTS = 6
_MEASURES = (
    "On pass/fail and on categories, agreement is Cohen's kappa between the judge and one human: 0 is chance.",
    "On a scale, agreement is quadratic-weighted kappa between the judge and one human, after the judge's constant "
    "offset is removed: 0 is chance, and 1 is the same ordering and spread.",
)
_NOISY_HUMANS = (
    "Where the humans differ so much that a perfect judge might not pass, only a judge worse than them fails."
)


def check(panel: Panel) -> Check:
    table, pooled = panel.measured(statuses), panel.measured(pooled_statuses)
    is_measured = bool(pooled["units"].any())
    has_more_to_say = is_measured and len(pooled) > 1  # the answer has said all that there is of a lone judge
    return Check(
        "Agreement with humans",
        list(_findings(panel, pooled)) if has_more_to_say else [],
        figures={"rule": _rule(panel), "bar": panel.bar, "min_recall": panel.min_recall, "statuses": table},
        tables={"findings": table},
        evidence=lambda: _evidence(panel, pooled) if is_measured else (),
    )


def _rule(panel: Panel) -> str:
    outcomes = dict.fromkeys(panel.judgments.outcomes.values())
    parts = [
        rule_in_words(panel.bar, " ".join(dict.fromkeys(_MEASURES[outcome.is_graded] for outcome in outcomes))),
        _NOISY_HUMANS * bool(len(panel.measured(human_agreement))),
        lowest_in_words(panel.min_recall) * any(outcome.is_graded for outcome in outcomes),
        recall_in_words(panel.min_recall) * any(outcome.classes for outcome in outcomes),
    ]
    return " ".join(filter(None, parts))


def _findings(panel: Panel, every_status: pd.DataFrame) -> Iterator[Finding]:
    strength = every_status.groupby("reference")["agreement"].max().sort_values(ascending=False)
    for reference in strength.index:
        table = every_status[every_status["reference"] == reference]
        against = f" (against {reference})" if panel.humans_are_split else ""
        table = table[(table["units"] > 0) | ~table["dimension"].isin(table["dimension"][table["units"] > 0])]
        by_dimension = table.groupby("dimension")["status"].agg(frozenset)
        hopeless = by_dimension.index[[found == {"fail"} for found in by_dimension]]
        unchecked = by_dimension.index[
            [found <= {"fail", "not checked"} and found != {"fail"} for found in by_dimension]
        ]
        for dimension in by_dimension.index.difference([*hopeless, *unchecked])[:_MOST_DIMENSIONS]:
            yield _dimension(panel, table[table["dimension"] == dimension], f"{panel.title_of(dimension)}{against}")
        if len(hopeless):
            detail = _best(panel, table[table["dimension"].isin(hopeless)], name_ties=len(hopeless) == 1)
            yield Finding(
                f"No judge can be trusted on {listing(map(panel.title_of, hopeless), 8)}{against}.", detail, "bad"
            )
        reasons = (
            table[table["dimension"].isin(unchecked) & (table["status"] != "fail")]
            .groupby("dimension")["reason"]
            .first()
        )
        for reason, names in list(reasons.groupby(reasons))[:3]:
            titles = listing(map(panel.title_of, names.index), 8)
            yield Finding(f"No judge can pass yet on {titles}{against}.", str(reason), "warning")


def _dimension(panel: Panel, table: pd.DataFrame, name: str) -> Finding:
    table = table.sort_values("agreement", ascending=False)
    passed = table["judge"][table["status"] == "pass"]
    if len(passed):
        return Finding(f"Judges that pass on {name}: {listing(passed, 6)}.", _best(panel, table), "good")
    nearest, detail = table[table["status"] == "inconclusive"].iloc[0], _best(panel, table)
    if panel.pooled.nunique() > 1 or panel.humans_are_split:
        detail += f" {nearest['judge']} is inconclusive. {nearest['reason']}"
    return Finding(f"No judge has passed yet on {name}.", detail, "warning")


def _best(panel: Panel, table: pd.DataFrame, name_ties: bool = True) -> str:
    ranked = table.dropna(subset="agreement_low").sort_values("agreement", ascending=False)
    if ranked.empty:
        return str(table["reason"].iloc[0])
    best = next(records(ranked))
    figure = with_interval(best.agreement, best.agreement_low, best.agreement_high)
    words = f"The highest agreement is {figure}, by {best.judge}"
    if not name_ties:
        words += f" on {panel.title_of(best.dimension)}"
    humans = panel.measured(human_agreement).merge(ranked[["reference", "dimension"]].head(1))
    words += f"; two humans reach {humans['kappa'].iloc[0]:z.2f}." if len(humans) else "."
    tied = ranked["judge"][ranked["tied_for_best"]]
    return f"{words} Tied for best: {listing(tied, 6)}." if name_ties and len(tied) > 1 else words


def _evidence(panel: Panel, every_status: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    yield Finding("The rule", _rule(panel))
    checked = every_status[every_status["units"] > 0]
    ends = [0, panel.bar, *checked["agreement_low"].dropna(), *checked["agreement_high"].dropna()]
    span = min(ends), max(ends)
    for dimension, table in list(checked.groupby("dimension"))[:_MOST_PLOTS]:
        judges = table.groupby("judge")["agreement"].max().nlargest(MOST_ROWS).index
        series = {}
        for reference, rows in table.groupby("reference"):
            rows = rows.set_index("judge").reindex(judges)
            series[f"against {reference}"] = rows["agreement"], rows["agreement_low"], rows["agreement_high"]
        caption = f"Agreement on {panel.title_of(str(dimension))}, with 95% intervals. The dashed line is the bar."
        narrow = checked["dimension"].nunique() > 1
        yield plots.intervals(list(judges), series, caption, x="agreement", marks=[panel.bar], span=span, narrow=narrow)
    table = every_status[["reference", "dimension", "judge", "status", "units", "tied_for_best", "reason"]]
    yield Details("The reason for each finding", [Grid(readable(panel.shown(table)))])
