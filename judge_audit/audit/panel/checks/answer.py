"""Which judge should the user keep, and what does it miss?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from judge_audit.audit.checking import Ranking
from judge_audit.audit.panel.checks.confusion import confusion
from judge_audit.audit.panel.checks.statuses import pooled_statuses, recalls
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.rule import best_first, by_luck
from judge_audit.errors import listing, option
from judge_audit.measure.multiplicity import surest_of
from judge_audit.report import Check, Finding, count, with_interval
from judge_audit.report.words import records
from judge_audit.tables.sheet import quoted


def check(panel: Panel) -> Check:
    chosen = panel.measured(choices)
    columns = ["reference", "dimension", "judge", "status"]
    return Check("Agreement with humans", list(_findings(panel, chosen)), figures={"best": chosen[columns]})


def choices(panel: Panel) -> pd.DataFrame:
    """The row of the statuses to go by, for each reference and dimension that has labels.

    Where several judges pass, it is the one that passes on most dimensions, so that the user keeps few.
    """
    table = panel.measured(pooled_statuses)
    table = best_first(table[(table["units"] > 0) | (table["failed"] == 1)])
    passes = (table["status"] == "pass").groupby([table["reference"], table["judge"]])
    merit = passes.transform("sum") + table["agreement"].groupby(table["judge"]).transform("mean").fillna(0) / 2
    ordered = table.loc[merit.where(table["status"] == "pass", -1).sort_values(ascending=False, kind="stable").index]
    return ordered.drop_duplicates(["reference", "dimension"])


def ranking(panel: Panel) -> Ranking:
    """For some labels, the judges' places: the chosen one, and then the rest from the best down."""
    table = pd.concat([panel.measured(choices), best_first(panel.measured(pooled_statuses))])
    table = table[table["units"] > 0].drop_duplicates(["reference", "dimension", "judge"])
    places = (
        table["judge"].map(panel.judgments.judges.index).groupby([table["reference"], table["dimension"]]).agg(list)
    )
    return lambda labels: list(places.get((labels.reference, labels.dimension), []))


def _findings(panel: Panel, chosen: pd.DataFrame) -> Iterator[Finding]:
    if not panel.judgments.judges:
        yield Finding("There are no LLM judges in these ratings.", "Only the human raters are audited.")
    elif panel.judgments.human_ratings.empty:
        detail = (
            "Without human labels no judge can pass or fail. What follows compares the judges with each other. "
            f"If some raters are people, mark them in a panel column or with {option('humans', flag='human')}."
        )
        yield Finding("No human labels: agreement with humans is not checked.", detail, "warning")
    elif chosen.empty:
        yield Finding("No unit has both a judge's score and a human label.", "So no judge is checked.", "warning")
    elif not panel.humans_are_split:
        yield _on_one(panel, next(records(chosen))) if panel.pooled.nunique() == 1 else _on_several(panel, chosen)
        yield from _other_misses(panel, chosen)


def _on_one(panel: Panel, row: Any) -> Finding:
    table, judges = panel.measured(pooled_statuses), len(panel.judgments.judges)
    where = f" on {panel.title_of(row.dimension)} together" * panel.is_checklist(row.dimension)
    record = what_it_misses(panel, row)
    if row.status == "pass":
        higher = table[(table["agreement"] > row.agreement) & (table["status"] != "pass")]
        if len(higher):
            names = listing(higher.sort_values("agreement", ascending=False)["judge"], 3)
            surely = "None is surely better." if row.tied_for_best else "findings.csv says what each lacks."
            record += f" Higher agreement, but no pass: {names}. {surely}"
        if _is_narrow(panel, row):
            return Finding(
                f"Keep {row.judge} for now: it passes narrowly{where}.", f"{record} {by_luck(judges)}", "warning"
            )
        return Finding(f"Keep {row.judge}: it passes{where}.", record, "good")
    if row.status == "fail":
        nearest = f"None of the {judges} judges can be trusted{where}. {row.judge} comes nearest."
        headline = nearest if judges > 1 else f"Do not rely on {row.judge}: it fails{where}."
        return Finding(headline, f"{record} {unsaid(row, record)}".strip(), "bad")
    verdict = "has not passed yet" if row.status == "inconclusive" else "can neither pass nor fail yet"
    headline = (
        f"No judge has passed yet{where}. {row.judge} is the best so far."
        if judges > 1
        else f"{row.judge} {verdict}{where}."
    )
    return Finding(headline, f"{record} {unsaid(row, record)}".strip(), "warning")


def _is_narrow(panel: Panel, row: Any) -> bool:
    """Whether a pass could be the luck of the best of many judges."""
    judges = len(panel.judgments.judges)
    figures = [(row.agreement, row.agreement_low, panel.bar)]
    if panel.min_recall and pd.isna(row.lowest):
        figures += [(each.estimate, each.low, panel.min_recall) for each in recalls(panel, row) if each.labelled]
    # Far tails are heavier than a normal curve's, so all judges together get the 2.5% that one has alone.
    return judges > 2 and any(surest_of(estimate, low, 2 * judges) <= bar for estimate, low, bar in figures)


def unsaid(row: Any, record: str) -> str:
    """The reason for a status, without a figure that has just been given."""
    figure, joint, rest = str(row.reason).removeprefix("It ").partition(", which is ")
    return f"Its recall of {figure.rpartition(' of ')[2]} is {rest}" if joint and figure in record else str(row.reason)


def _on_several(panel: Panel, chosen: pd.DataFrame) -> Finding:
    def titles(rows: pd.DataFrame) -> str:
        return listing(sorted(map(panel.title_of, rows["dimension"])), 4)

    passed, rest = chosen[chosen["status"] == "pass"], chosen[chosen["status"] != "pass"]
    weakest = min(records(passed if len(passed) else rest.head(1)), key=lambda row: row.agreement)
    where = f"On {panel.title_of(weakest.dimension)}, {'its weakest' if len(passed) > 1 else ''}".rstrip(", ")
    detail = [f"{where}, {what_it_misses(panel, weakest, weakest.judge)}"]
    states = {
        "fail": "No judge can be trusted on",
        "inconclusive": "No judge has passed yet on",
        "not checked": "Not checked:",
    }
    detail += [f"{states[str(status)]} {titles(rows)}." for status, rows in rest.groupby("status")]
    if passed.empty:
        return Finding(
            "No judge passes on any dimension.",
            " ".join(detail),
            "warning" if "fail" not in set(rest["status"]) else "bad",
        )
    is_narrow = pd.Series([_is_narrow(panel, row) for row in records(passed)], passed.index)
    narrowly = "; ".join(f"{judge} on {titles(rows)}" for judge, rows in passed[is_narrow].groupby("judge", sort=False))
    luck = by_luck(len(panel.judgments.judges))
    if is_narrow.all():
        return Finding(f"Keep for now, with a narrow pass: {narrowly}.", " ".join([*detail, luck]), "warning")
    detail += [f"A narrow pass: {narrowly}. {luck}"] * bool(narrowly)
    keeps = [f"{judge} for {titles(rows)}" for judge, rows in passed[~is_narrow].groupby("judge", sort=False)]
    return Finding(f"Keep {'; '.join(keeps)}.", " ".join(detail), "good")


def what_it_misses(panel: Panel, row: Any, subject: str = "It") -> str:
    """A judge's record on one dimension: its two weakest recalls, what it confuses, and its agreement."""
    if pd.isna(row.agreement):
        return ""
    agreement = with_interval(row.agreement, row.agreement_low, row.agreement_high)
    found = [each for each in recalls(panel, row) if each.labelled]
    if not found:
        return f"{subject} has an agreement of {agreement}."
    confused = ""
    if len(found) > 2:
        found = sorted(found, key=lambda each: each.high)[:2]
        cells = panel.measured(confusion).query("human_label != judge_label and units > 0")
        own = cells[
            (cells[["reference", "dimension", "judge"]] == [row.reference, row.dimension, row.judge]).all(axis=1)
        ]
        for cell in records(own.nlargest(1, "units")):
            times = count(cell.units, "time")
            confused = f" Most often it takes {quoted(cell.human_label)} for {quoted(cell.judge_label)}: {times}."
    elif row.precision < 0.5:
        precision = with_interval(row.precision, row.precision_low, row.precision_high, ".0%")
        confused = f" Only {precision} of those that it fails are real failures."
    return f"{subject} {', and '.join(map(str, found))}.{confused} Its agreement is {agreement}."


def _other_misses(panel: Panel, chosen: pd.DataFrame) -> Iterator[Finding]:
    """The other judges that catch too few failures, since the user may be running one of them."""
    table = panel.measured(pooled_statuses).drop(chosen.index)
    missing = table[(table["status"] != "not checked") & (table["failures_caught"] < panel.min_recall)]
    if len(missing := missing.sort_values("agreement", ascending=False)):
        figures = (
            f"{row.judge} {recalls(panel, row)[0]}{panel.on(row.reference, row.dimension)}."
            for row in records(missing.head(3))
        )
        headline = f"Many failures get past {listing(missing['judge'].unique(), 4)}."
        yield Finding(headline, " ".join(figures), "warning", "missed_failures")
