"""Which judges agree with the humans well enough to be trusted?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.checks.confusion import SHARE_COLUMNS, class_shares
from judge_audit.audit.panel.checks.human_agreement import human_agreement
from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import MOST_ROWS, Panel
from judge_audit.audit.recall import apply_recall_rule, recall_in_words, recalls
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS, apply_rule, rule_in_words
from judge_audit.errors import listing, option
from judge_audit.measure.agreement import rank_correlation, tied_for_best
from judge_audit.measure.alternative_annotator import alternative_annotator
from judge_audit.measure.confusion import kappa_draws
from judge_audit.report import Block, Check, Details, Finding, Grid, readable, with_interval
from judge_audit.report.words import records

_MOST_DIMENSIONS = 12
_MOST_PLOTS = 6
_FIGURES = ["units", "sources", "agreement", "agreement_low", "agreement_high", "agreement_se", "offset", "offset_se"]


def check(panel: Panel) -> Check:
    table = panel.measured(statuses)
    return Check(
        "Agreement with humans",
        list(_findings(panel, table)),
        figures={"rule": _rule(panel), "bar": panel.bar, "min_recall": panel.min_recall, "statuses": table},
        tables={"findings": table},
        evidence=lambda: _evidence(panel, table),
    )


def statuses(panel: Panel) -> pd.DataFrame:
    """A row for every group of humans, dimension and judge, whether or not there is evidence on it."""
    judgments, humans = panel.judgments, panel.measured(human_agreement)
    judged = panel.for_each_dimension(_judge_agreement)
    key = ["reference", "dimension", "judge"]
    names = [labels.name for labels in panel.references] or ["humans"]
    cells = pd.MultiIndex.from_product([names, list(judgments.scales), judgments.judges], names=key)
    evidence = judged.reindex(columns=judged.columns.union([*key, *_FIGURES], sort=False))
    table = evidence.set_index(key).reindex(cells).reset_index()
    table["tied_for_best"] = table.get("tied_for_best", table["units"]).eq(True)
    failed = judgments.rows["score"].isna().groupby([judgments.rows["dimension"], judgments.rows["rater"]]).mean()
    table["failed"] = failed.reindex(cells.droplevel("reference")).to_numpy()
    # A perfect judge correlates with one human as the root of the humans' agreement with each other.
    among = humans.reindex(columns=[*key[:2], "kappa_high"]).set_index(key[:2])["kappa_high"]
    table["ceiling"] = np.sqrt(among.reindex(cells.droplevel("judge")).to_numpy(float).clip(0))
    table = apply_rule(table, panel.bar).fillna({"units": 0, "sources": 0}).astype({"units": int, "sources": int})

    shares = panel.measured(class_shares).reindex(columns=[*key, *SHARE_COLUMNS])
    table[SHARE_COLUMNS] = shares.set_index(key).reindex(cells).to_numpy(float)
    table = apply_recall_rule(table.astype({"failures": "Int64", "passes": "Int64"}), panel.min_recall)
    table["outcome"] = table["dimension"].map({name: outcome.name for name, outcome in judgments.outcomes.items()})
    first = ["judge", "dimension", "reference", "status", "reason", "more_labels"]
    return table[[*first, *table.columns.drop(first)]]


def _rule(panel: Panel) -> str:
    has_classes = any(outcome.classes for outcome in panel.judgments.outcomes.values())
    return rule_in_words(panel.bar) + f" {recall_in_words(panel.min_recall)}" * has_classes


def _judge_agreement(labels: HumanLabels) -> pd.DataFrame:
    """One row per judge, for one dimension's labels."""
    boot, scores = labels.boot, labels.judge_scores
    moments = labels.against(scores)
    if labels.outcome.classes:  # a verdict has no offset to subtract
        draws = kappa_draws(boot, scores, labels.mean, labels.weight, labels.seed)
        agreement = kappa = boot.interval(draws).around_estimate()
    else:
        draws = moments.ordering
        agreement, kappa = boot.interval(draws), boot.interval(moments.weighted_kappa)
    offset = boot.interval(moments.offset)
    units, sources = moments.rows[0].astype(int), labels.sources(np.zeros(len(scores), int))[0]
    enough = (units >= LEAST_UNITS) & (sources >= LEAST_SOURCES)
    humans = (
        labels.ratings["score"].to_numpy(),
        labels.rest[0],
        labels.ratings["rater"].cat.codes.to_numpy(int),
    )
    sample = labels.cluster[labels.place], labels.weight[labels.place]
    tests = np.array([alternative_annotator(judge[labels.place], *humans, *sample) for judge in scores.T])
    return pd.DataFrame(
        {
            "judge": labels.judgments.judges,
            "units": units,
            "sources": sources,
            **agreement.columns("agreement"),
            "agreement_se": agreement.se,
            **offset.columns("offset"),
            "offset_se": offset.se,
            **boot.interval(moments.alpha()).columns("alpha"),
            **kappa.columns("kappa"),
            **boot.interval(rank_correlation(boot, scores, labels.mean, labels.weight)).columns("spearman"),
            "replaceable_humans": tests[:, 0],
            "advantage": tests[:, 1],
            "tied_for_best": tied_for_best(np.where(enough, draws, np.nan)) & (agreement.low > 0),
            "judge_sd": np.sqrt(moments.var_x[0]),
            "human_sd": np.sqrt(moments.var_y[0]),
        }
    )


def _findings(panel: Panel, every_status: pd.DataFrame) -> Iterator[Finding]:
    if not panel.judgments.judges:
        yield Finding("There are no LLM judges in these ratings.", "Only the human raters are audited.")
        return
    if panel.judgments.human_ratings.empty:
        detail = (
            "Without human labels no judge can pass or fail. What follows compares the judges with each other. "
            f"Mark humans in a panel column or with {option('humans', flag='human')}, "
            "or pick about 200 units with annotate select."
        )
        yield Finding("No human labels: agreement with humans is not checked.", detail, "warning")
        return
    strength = every_status.groupby("reference")["agreement"].max().sort_values(ascending=False)
    for reference in strength.index:
        table = every_status[every_status["reference"] == reference]
        against = f" (against {reference})" if panel.humans_are_split else ""
        by_dimension = table.groupby("dimension")["status"].agg(frozenset)
        hopeless = by_dimension.index[[found <= {"fail", "not checked"} and "fail" in found for found in by_dimension]]
        unchecked = by_dimension.index[[found == {"not checked"} for found in by_dimension]]
        for dimension in by_dimension.index.difference([*hopeless, *unchecked])[:_MOST_DIMENSIONS]:
            yield _dimension(panel, table[table["dimension"] == dimension], f"{dimension}{against}")
        if len(hopeless):
            detail = _best(panel, table[table["dimension"].isin(hopeless)], name_ties=len(hopeless) == 1)
            yield Finding(f"No judge can be trusted on {listing(hopeless, 8)}{against}.", detail, "bad")
        yield from _missed_failures(panel, table[~table["dimension"].isin(hopeless)], against)
        reasons = table[table["dimension"].isin(unchecked)].groupby("dimension")["reason"].first()
        for reason, names in list(reasons.groupby(reasons))[:3]:
            yield Finding(f"Judges are not checked on {listing(names.index, 8)}{against}.", str(reason), "warning")


def _missed_failures(panel: Panel, table: pd.DataFrame, against: str) -> Iterator[Finding]:
    """Judges that catch too few failures, apart from the one that a dimension's own finding describes."""
    checked = table.assign(passed=table["status"] == "pass")[table["status"] != "not checked"]
    checked = checked.sort_values(["passed", "agreement"], ascending=False)
    checked = checked[checked.duplicated("dimension")]
    missing = checked[checked["failures_caught"] < panel.min_recall].sort_values("agreement", ascending=False)
    if len(missing):
        figures = (f"{row.judge} {recalls(row)[0]} on {row.dimension}." for row in records(missing.head(3)))
        headline = f"Many failures get past {listing(missing['judge'].unique(), 4)}{against}."
        yield Finding(headline, " ".join(figures), "warning", "missed_failures")


def _dimension(panel: Panel, table: pd.DataFrame, name: str) -> Finding:
    table = table.sort_values("agreement", ascending=False)
    passed = table["judge"][table["status"] == "pass"]
    if len(passed):
        return Finding(f"Judges that pass on {name}: {listing(passed, 6)}.", _best(panel, table), "good")
    nearest = table[table["status"] == "inconclusive"].iloc[0]
    detail = f"{_best(panel, table)} {nearest['judge']} is inconclusive. {nearest['reason']}"
    return Finding(f"No judge has passed yet on {name}.", detail, "warning")


def _best(panel: Panel, table: pd.DataFrame, name_ties: bool = True) -> str:
    ranked = table[table["status"] != "not checked"].dropna(subset="agreement")
    if ranked.empty:
        return str(table["reason"].iloc[0])
    ranked = ranked.sort_values("agreement", ascending=False)
    best = next(records(ranked))
    figure = with_interval(best.agreement, best.agreement_low, best.agreement_high)
    words = f"The highest agreement is {figure}, by {best.judge}"
    if not name_ties:
        words += f" on {best.dimension}"
    humans = panel.measured(human_agreement).merge(ranked[["reference", "dimension"]].head(1))
    words += f"; two humans reach {humans['kappa'].iloc[0]:.2f}." if len(humans) else "."
    chosen = next(records(ranked[ranked["status"] == "pass"]), best)
    if both := recalls(chosen):
        where = "" if name_ties else f" on {chosen.dimension}"
        words = f"{chosen.judge} {both[0]}{where}, and {both[1]}. {words}"
    if len(humans) and humans["kappa"].iloc[0] < best.agreement and best.agreement_low <= panel.bar:
        words += f" So noise in the labels holds the judges down: tighten the rubric, or lower {option('bar')}."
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
        caption = f"{dimension}: agreement with 95% intervals. The dashed line is the bar."
        yield plots.intervals(list(judges), series, caption, x="agreement", marks=[panel.bar], span=span, narrow=True)
    if len(every_status) and len(panel.judgments.human_ratings):
        table = every_status[["reference", "dimension", "judge", "status", "units", "tied_for_best", "reason"]]
        yield Details("The reason for each finding", [Grid(readable(panel.shown(table)))])
